# MOVED
# ruff: noqa
from kilnfmt.review.capabilities import FlowStep as FlowStep
from kilnfmt.review.capabilities import ValueFlow as ValueFlow
