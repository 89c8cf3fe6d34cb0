"""`check`, `fmt` and `explain`, and the check of a commit."""
