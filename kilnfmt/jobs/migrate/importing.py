# MOVED
# ruff: noqa
from kilnfmt.jobs.migrate.converting import Imported as Imported
from kilnfmt.jobs.migrate.converting import Import as Import
