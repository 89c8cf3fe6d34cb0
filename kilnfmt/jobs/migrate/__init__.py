"""Bring tools into a Kiln project: from another one, or (in `convert`) from another format."""
