"""`check --fix` and `fmt`: work out the new files, and write them."""
