# MOVED
# ruff: noqa
from kilnfmt.report.status import NO_ITEMS as NO_ITEMS
from kilnfmt.report.status import not_read_line as not_read_line
