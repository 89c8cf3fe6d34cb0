"""`init` and `dev`: set a checkout up, and work in it."""
