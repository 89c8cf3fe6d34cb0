# MOVED
# ruff: noqa
from kilnfmt.trees.history import uncommitted as uncommitted
