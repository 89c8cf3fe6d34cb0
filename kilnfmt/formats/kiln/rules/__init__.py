"""The rules for Kiln, one topic a module."""
