"""The rules about how a project's files fit together."""

from kilnfmt.check.rule import rules_in
from kilnfmt.formats.kiln.rules import evals, project, providers, run_configs

PROJECT_RULES = rules_in(project, run_configs, providers, evals)
