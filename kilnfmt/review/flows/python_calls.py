# MOVED
# ruff: noqa
from kilnfmt.languages.python.library.table import PYTHON_ENVIRONMENTS as PYTHON_ENVIRONMENTS
from kilnfmt.languages.python.library.table import PYTHON_ROWS as PYTHON_CALLS

__all__ = ["PYTHON_CALLS", "PYTHON_ENVIRONMENTS"]
