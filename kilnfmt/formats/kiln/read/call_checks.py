# MOVED
# ruff: noqa
from kilnfmt.formats.kiln.read.evals import CheckedName as CheckedName
from kilnfmt.formats.kiln.read.evals import checked_names as checked_names
from kilnfmt.formats.kiln.read.evals import may_check_calls as may_check_calls
from kilnfmt.formats.kiln.read.evals import names_given_to_helpers as names_given_to_helpers
