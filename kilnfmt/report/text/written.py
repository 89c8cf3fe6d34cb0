# MOVED
# ruff: noqa
from kilnfmt.report.text.run import pinned_text as pinned_text
from kilnfmt.report.text.migrate import imported_text as imported_text
from kilnfmt.report.text.migrate import exported_text as exported_text
from kilnfmt.report.text.write import outcome_text as outcome_text
from kilnfmt.report.text.write import unapproved_text as unapproved_text
from kilnfmt.report.text.write import written_text as written_text
