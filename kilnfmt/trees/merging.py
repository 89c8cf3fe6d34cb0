# MOVED
# ruff: noqa
from kilnfmt.trees.repository import MARKER_SIZE as MARKER_SIZE
from kilnfmt.trees.repository import merge_files as merge_files
from kilnfmt.trees.repository import merge_texts as merge_texts
