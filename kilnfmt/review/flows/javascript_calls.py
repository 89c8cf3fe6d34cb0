# MOVED
# ruff: noqa
from kilnfmt.languages.javascript.library import JAVASCRIPT_ENVIRONMENTS as JAVASCRIPT_ENVIRONMENTS
from kilnfmt.languages.javascript.library import JAVASCRIPT_ROWS as JAVASCRIPT_CALLS

__all__ = ["JAVASCRIPT_CALLS", "JAVASCRIPT_ENVIRONMENTS"]
