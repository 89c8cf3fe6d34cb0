"""n8n runs a Python node as the body of a function."""

from __future__ import annotations

import re

from kilnfmt.check.checkers.schema_types import note_unchecked_arguments, type_values
from kilnfmt.check.context import Dialect, RuleContext
from kilnfmt.check.rule import CheckSupport, rules_in
from kilnfmt.check.shadow import HELPERS, ShadowFile
from kilnfmt.formats.n8n.check.code import tool_of
from kilnfmt.formats.n8n.check.query_python import PythonQuery, inputs
from kilnfmt.formats.n8n.facts import PYTHON_GLOBALS
from kilnfmt.formats.n8n.names import KIND, NODE_KIND
from kilnfmt.formats.n8n.node import PYTHON_INPUTS
from kilnfmt.formats.n8n.rules import code, descriptions, nodes, results, runner, sandbox, schemas
from kilnfmt.formats.n8n.rules.results import ask_mypy
from kilnfmt.languages.python.values.tracing import Value

_BODY = "<body>"
"""As the entry point: n8n runs the code itself, and calls none of its functions."""


def _header(context: RuleContext) -> str:
    """With a schema the input is a dict or a proxy, by n8n's version, so only its parts get types."""
    text = "".join(source.text for source in context.artifact.sources)
    tool = tool_of(context)
    is_text = not (tool and tool.has_schema) and not re.search(r"\b_?query\s*:?=[^=]", text)
    words = set(re.findall(r"\w+", text))
    # n8n's are globals. As parameters they get a type, but a parameter cannot be declared `global`.
    shared = re.findall(r"\w+", " ".join(re.findall(r"(?m)^[ \t]*global\b.*", text)))
    parameters = [f"{name}: {'str' if is_text else 'Any'}" for name in PYTHON_INPUTS if name not in shared]
    parameters += [f"{name}: Any" for name in sorted(PYTHON_GLOBALS & words)]
    return f"async def tool({', '.join(parameters)}) -> Any:"


def _annotate(context: RuleContext, shadow: ShadowFile) -> None:
    ask_mypy(shadow)
    if not context.values.inputs.values:
        return
    for node in context.derived(PythonQuery).beyond_mypy():
        shadow.cast(node, f"{HELPERS}.Any")
    note_unchecked_arguments(shadow, context.values)
    type_values(shadow, context.values)


def _is_part_of_query(context: RuleContext, value: Value) -> bool:
    return context.derived(PythonQuery).parts.of(value) is not None


CHECK = CheckSupport(
    rules_in(code, descriptions, nodes, results, runner, sandbox, schemas),
    Dialect(
        kinds=(KIND,),
        body_of=_header,
        inputs=inputs,
        has_key_rules=_is_part_of_query,
        annotate=_annotate,
        entry_points={KIND: _BODY},
        unknown_kinds=(NODE_KIND,),
    ),
)
