# MOVED
# ruff: noqa
from kilnfmt.languages.python.reachability import dormant_lines as dormant_lines
