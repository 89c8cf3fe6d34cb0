"""Change a Kiln project: create, rename, merge and remove its tools."""
