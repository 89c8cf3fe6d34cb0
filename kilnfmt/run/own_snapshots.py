# MOVED
# ruff: noqa
from kilnfmt.run.snapshots import ForeignSnapshot as ForeignSnapshot
from kilnfmt.run.snapshots import NOT_RECORDED_HERE as NOT_RECORDED_HERE
