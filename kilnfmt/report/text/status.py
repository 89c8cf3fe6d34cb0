# MOVED
# ruff: noqa
from kilnfmt.report.text.trust import status_text as status_text
from kilnfmt.report.text.trust import elsewhere_note as elsewhere_note
from kilnfmt.report.text.trust import revoked_advice as revoked_advice
