# MOVED
# ruff: noqa
from kilnfmt.formats.kiln.check.results import unserialisable as unserialisable
