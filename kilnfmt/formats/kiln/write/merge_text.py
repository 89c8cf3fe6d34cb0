# MOVED
# ruff: noqa
from kilnfmt.formats.kiln.write.merge import merge_metadata as merge_metadata
