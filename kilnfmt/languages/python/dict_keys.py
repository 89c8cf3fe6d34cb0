# MOVED
# ruff: noqa
from kilnfmt.languages.python.values.returned_keys import Keys as Keys, returned_keys as returned_keys
