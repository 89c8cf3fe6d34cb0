# MOVED
# ruff: noqa
from kilnfmt.report.text.run import suite_text as suite_text
from kilnfmt.report.text.run import summary_text as summary_text
