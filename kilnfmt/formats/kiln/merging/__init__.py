"""Merge `code_tool.kiln` by key, for git's merge driver."""
