"""Follow JSON values through Python code, from a schema or a literal to where they are used."""
