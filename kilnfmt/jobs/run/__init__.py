"""`run`, `snapshot`, `test` and `pin`. They execute only what is approved or sandboxed."""
