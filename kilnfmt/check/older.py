# MOVED
# ruff: noqa
from kilnfmt.check.baseline import Predecessors as Predecessors
