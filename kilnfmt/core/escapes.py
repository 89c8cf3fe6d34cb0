# MOVED
# ruff: noqa
from kilnfmt.core.packing import JSON_ESCAPE as JSON_ESCAPE
from kilnfmt.core.packing import ANY_ESCAPE as ANY_ESCAPE
from kilnfmt.core.packing import Unescaped as Unescaped
from kilnfmt.core.packing import unescaped as unescaped
