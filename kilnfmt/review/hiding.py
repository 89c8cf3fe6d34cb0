# MOVED
# ruff: noqa
from kilnfmt.review.masking import WITHHELD as WITHHELD
