# MOVED
# ruff: noqa
from kilnfmt.report.text.hooks import alarm_text as alarm_text
