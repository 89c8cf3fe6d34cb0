"""Every job as a function: what it applies to, and what it may do. Nothing here prints."""
