"""Python: parsing, scopes, signatures, constants and edits."""
