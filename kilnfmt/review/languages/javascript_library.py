# MOVED
# ruff: noqa
from kilnfmt.languages.javascript.library import Library as Library
