# MOVED
# ruff: noqa
from kilnfmt.review.reach import gain_in as gain_in
