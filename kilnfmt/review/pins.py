# MOVED
# ruff: noqa
from kilnfmt.review.changes import ChangedPin as ChangedPin
from kilnfmt.review.changes import changed_pins as changed_pins
