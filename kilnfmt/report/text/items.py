# MOVED
# ruff: noqa
from kilnfmt.report.text.graph import tool_text as tool_text
from kilnfmt.report.status import revoked_note as revoked_note
from kilnfmt.report.status import approvers as approvers
from kilnfmt.report.status import stray_note as stray_note
from kilnfmt.report.text.trust import list_text as list_text
