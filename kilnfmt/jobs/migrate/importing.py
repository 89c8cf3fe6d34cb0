# MOVED
# ruff: noqa
from kilnfmt.jobs.migrate.converting import Imported as Imported
from kilnfmt.jobs.migrate.converting import Import as Import
from kilnfmt.jobs.migrate.converting import import_into as import_into
