"""A Code Tool's code as a rule sees it."""

import ast
from collections.abc import Iterable
from typing import TypeVar

from kilnfmt.check.context import RuleContext
from kilnfmt.core.finding import Finding
from kilnfmt.core.graph import grouped
from kilnfmt.core.places import at_code
from kilnfmt.formats.n8n.check.query import whole_query
from kilnfmt.formats.n8n.check.query_javascript import QueryUses
from kilnfmt.formats.n8n.check.query_python import PythonQuery
from kilnfmt.formats.n8n.names import KIND, PROFILE
from kilnfmt.formats.n8n.node import CodeTool
from kilnfmt.languages.javascript.nodes import Node
from kilnfmt.languages.javascript.script import Script

KINDS = (KIND,)

_N = TypeVar("_N")


def tool_of(context: RuleContext) -> CodeTool | None:
    """None for a file that could not be read."""
    return context.artifact.parsed(CodeTool)


def parsed(context: RuleContext) -> Script | None:
    """Its JavaScript, whether or not that compiles. Ask for it through `context.derived`."""
    sources = context.artifact.sources
    return Script(sources[0].text) if sources and sources[0].language == "javascript" else None


def script_of(context: RuleContext) -> Script | None:
    """Its JavaScript, if that compiles."""
    script = context.derived(parsed)
    return script if script and script.fault is None else None


def in_sandbox(context: RuleContext) -> bool:
    return context.settings.option(PROFILE) == "sandbox"


def at(context: RuleContext, node: Node | ast.AST, message: str, hint: str = "", label: str = "") -> Finding:
    """A finding at a node of its code, in either language."""
    if isinstance(node, ast.AST):
        return context.at(node, message, hint, label)
    script = context.derived(parsed)
    assert script is not None
    return at_code(context.artifact, context.artifact.sources[0], script.place(node), message, hint, label)


def first_of_each(found: Iterable[tuple[_N, str]]) -> list[tuple[_N, str]]:
    """One place for each thing that was found."""
    return [(nodes[0], what) for what, nodes in grouped((what, node) for node, what in found).items()]


def query_uses(context: RuleContext) -> QueryUses | PythonQuery | None:
    """None if its code does not compile. Ask for it through `context.derived`."""
    if (tool := tool_of(context)) is None:
        return None
    if script := script_of(context):
        return QueryUses(script, whole_query(tool))
    return context.derived(PythonQuery) if context.compiles else None
