"""The rules for Kerf, one topic a module."""
