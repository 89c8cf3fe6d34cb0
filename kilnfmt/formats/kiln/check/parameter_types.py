# MOVED
# ruff: noqa
from kilnfmt.formats.kiln.check.values import Trial as Trial
