"""n8n runs a Python node as the body of a function."""

from __future__ import annotations

import re

from kilnfmt.check.context import Dialect, RuleContext
from kilnfmt.check.rule import CheckSupport, rules_in
from kilnfmt.formats.n8n.check.code import tool_of
from kilnfmt.formats.n8n.check.python_results import ask_mypy
from kilnfmt.formats.n8n.facts import PYTHON_GLOBALS
from kilnfmt.formats.n8n.names import KIND, NODE_KIND
from kilnfmt.formats.n8n.node import PYTHON_INPUTS
from kilnfmt.formats.n8n.rules import code, descriptions, nodes, results, runner, sandbox, schemas


def _header(context: RuleContext) -> str:
    """With a schema the input is a dict or a proxy, by n8n's version, so `n8n-query-mismatch` judges it."""
    text = "".join(source.text for source in context.artifact.sources)
    is_text = not ((tool := tool_of(context)) and tool.has_schema)
    is_text = is_text and not re.search(r"\b_?query\s*:?=[^=]", text)
    words = set(re.findall(r"\w+", text))
    # n8n's are globals. As parameters they get a type, but a parameter cannot be declared `global`.
    shared = re.findall(r"\w+", " ".join(re.findall(r"(?m)^[ \t]*global\b.*", text)))
    inputs = [f"{name}: {'str' if is_text else 'Any'}" for name in PYTHON_INPUTS if name not in shared]
    inputs += [f"{name}: Any" for name in sorted(PYTHON_GLOBALS & words)]
    return f"async def tool({', '.join(inputs)}) -> Any:"


CHECK = CheckSupport(
    rules_in(code, descriptions, nodes, results, runner, sandbox, schemas),
    Dialect(
        kinds=(KIND,),
        body_of=_header,
        annotate=lambda _, shadow: ask_mypy(shadow),
        unknown_kinds=(NODE_KIND,),
    ),
)
