"""What Kiln's rules and mypy need to know about a tool's or a judge's code."""
