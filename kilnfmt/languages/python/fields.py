# MOVED
# ruff: noqa
from kilnfmt.languages.python.models import field_call as field_call
from kilnfmt.languages.python.models import without_default as without_default
