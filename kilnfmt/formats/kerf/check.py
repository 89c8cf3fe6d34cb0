"""Kerf's part in `check`."""

from kilnfmt.check.rule import CheckSupport, rules_in
from kilnfmt.formats.kerf.rules import files, workflows

CHECK = CheckSupport(rules_in(files, workflows))
