"""Parse JavaScript with tree-sitter and reason about it, without running it."""
