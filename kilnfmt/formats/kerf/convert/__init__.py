"""Import and export Kerf tools."""
