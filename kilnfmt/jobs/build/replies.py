# MOVED
# ruff: noqa
from kilnfmt.jobs.build.dialogue import draft_in as draft_in
