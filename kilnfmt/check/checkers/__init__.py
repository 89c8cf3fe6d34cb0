"""Drive ruff and mypy over private copies of the code."""
