# MOVED
# ruff: noqa
from kilnfmt.review.risk import is_private_file as is_private_file
from kilnfmt.review.risk import is_private_variable as is_private_variable
