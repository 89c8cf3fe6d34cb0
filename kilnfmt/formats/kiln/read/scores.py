# MOVED
# ruff: noqa
from kilnfmt.formats.kiln.read.evals import score_key as score_key
from kilnfmt.formats.kiln.read.evals import score_keys as score_keys
