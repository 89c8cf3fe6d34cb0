# MOVED
# ruff: noqa
from kilnfmt.jobs.write.new import add_unapproved as add_unapproved
from kilnfmt.jobs.write.new import kiln_tool as kiln_tool
