"""The rules for what fails where Python tools are hosted, a topic to a module."""

from kilnfmt.check.rule import rules_in
from kilnfmt.formats.python.rules import (
    descriptions,
    parameters,
    providers,
    read_only,
    signatures,
    stdout,
    tool_names,
)

RULES = rules_in(signatures, parameters, tool_names, stdout, descriptions, read_only, providers)
