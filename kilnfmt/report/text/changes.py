# MOVED
# ruff: noqa
from kilnfmt.report.text.diff import change_text as change_text
from kilnfmt.report.text.diff import changes_text as changes_text
from kilnfmt.report.text.diff import refusal_text as refusal_text
from kilnfmt.report.text.diff import summary_text as summary_text
from kilnfmt.report.text.hooks import incoming_text as incoming_text
