# MOVED
# ruff: noqa
from kilnfmt.formats.kiln.check.tool_calls import keyword_values as keyword_values
from kilnfmt.formats.kiln.check.tool_calls import violations as violations
