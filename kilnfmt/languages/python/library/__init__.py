"""What Python's standard library and well-known packages do: the table, and the ways to ask it."""
