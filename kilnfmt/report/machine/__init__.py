"""Reports for other programs: scripts, CI services and diagram tools."""
