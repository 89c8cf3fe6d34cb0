# MOVED
# ruff: noqa
from kilnfmt.report.text.migrate import plan_text as plan_text
from kilnfmt.report.text.migrate import would_change as would_change
from kilnfmt.report.text.migrate import migration_text as migration_text
from kilnfmt.report.text.migrate import update_text as update_text
from kilnfmt.report.text.migrate import updated_text as updated_text
