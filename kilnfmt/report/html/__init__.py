"""A review as a web page."""
