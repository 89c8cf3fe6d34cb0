"""The values and the plumbing that every job shares. Nothing here knows a format."""
