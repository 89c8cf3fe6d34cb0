"""Reports for a person at a terminal, in files that are named after the jobs or their commands."""
