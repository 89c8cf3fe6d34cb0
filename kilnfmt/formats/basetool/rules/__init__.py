"""The rules for BaseTool, one topic a module."""
