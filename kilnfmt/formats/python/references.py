"""Moved to `languages/python/references.py`."""

from kilnfmt.languages.python.references import attribute_values, functions_meant, outside_maker, parts_of

__all__ = ["attribute_values", "functions_meant", "outside_maker", "parts_of"]
