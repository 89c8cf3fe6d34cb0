# MOVED
# ruff: noqa
from kilnfmt.report.text.trust import approval_text as approval_text
from kilnfmt.report.text.trust import signer_question as signer_question
from kilnfmt.report.text.trust import taken_over_text as taken_over_text
from kilnfmt.report.text.trust import withdrawn_text as withdrawn_text
from kilnfmt.report.text.trust import revocation_text as revocation_text
