"""Read a Kiln project from a tree: all that can run, and who refers to it."""
