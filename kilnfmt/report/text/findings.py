# MOVED
# ruff: noqa
from kilnfmt.report.text.check import findings_text as findings_text
from kilnfmt.report.text.check import summary as summary
from kilnfmt.report.text.check import commit_text as commit_text
