"""`review`, `show` and `graph`: what tools can do, and whom they call."""
