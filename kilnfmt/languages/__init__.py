"""Parse, search and edit the code of tools, without running it."""
