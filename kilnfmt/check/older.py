# MOVED
# ruff: noqa
from kilnfmt.check.baseline import Baseline as Predecessors

__all__ = ["Predecessors"]
