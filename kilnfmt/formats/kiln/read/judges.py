# MOVED
# ruff: noqa
from kilnfmt.formats.kiln.read.reader import is_known_to_run_no_code as is_known_to_run_no_code
from kilnfmt.formats.kiln.read.reader import code_inline as code_inline
from kilnfmt.formats.kiln.read.reader import code_beside as code_beside
