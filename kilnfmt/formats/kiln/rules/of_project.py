"""The rules about how a project's files fit together."""

from kilnfmt.check.rule import rules_in
from kilnfmt.formats.kiln.rules import project

PROJECT_RULES = rules_in(project)
