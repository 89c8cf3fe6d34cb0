"""What an n8n Code Tool returns."""

import ast
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.wording import a
from kilnfmt.formats.n8n.check import python_results
from kilnfmt.formats.n8n.check.code import KINDS, at, in_sandbox, query_uses, script_of
from kilnfmt.formats.n8n.check.query import Part
from kilnfmt.formats.n8n.rules import examples
from kilnfmt.formats.n8n.schema import type_of
from kilnfmt.languages.javascript.flow import Equals, falls_off_end
from kilnfmt.languages.javascript.nodes import Node
from kilnfmt.languages.javascript.script import Script
from kilnfmt.languages.javascript.values import Kinds, alternatives

_WRONG_TYPE = 'the agent gets "Wrong output type returned"'
_ENUM_VALUES = 200
"""Each value costs a pass over the script."""


@rule(
    "error",
    KINDS,
    before=examples.code("if (query) {\n  return 'yes';\n}"),
    after=examples.code("if (query) {\n  return 'yes';\n}\nreturn 'no';"),
    typed=True,
)
def n8n_missing_return(context: RuleContext) -> Iterator[Finding]:
    """A path through a Code Tool ends without returning a value.

    The code is a function's body, so the value of its last expression is not its result. Branches that cover
    every value of a required `enum` count as complete.
    """
    empty: Sequence[Node | ast.AST] = ()
    last: Node | ast.AST | None = None
    returns_any = is_doubtful = False
    if script := script_of(context):
        empty, returns_any = [node for node in script.returns() if not node.children], bool(script.returns())
        if falls_off_end(script) and not _covers_an_enum(script, _parts(context)):
            statements = (
                node for node in reversed(script.root.children) if node.type != "function_declaration"
            )
            last = next(statements, script.root)
    elif context.shadows:
        code = context.code
        returns = code.returns(None)
        empty, returns_any = [node for node in returns if node.value is None], bool(returns)
        if python_results.reaches_end(context.shadows[0]):
            last = code.module.body[-1] if code.module.body else code.module
            # mypy does not know the schema, and so cannot tell that the branches cover an enum.
            is_doubtful = returns_any and '"enum"' in json.dumps(context.artifact.schema)
    for statement in empty:
        hint = "return a string, starting on the same line as `return`"
        yield at(context, statement, "this `return` has no value", hint, _WRONG_TYPE)
    if last:
        message = (
            "a path reaches the end with no `return`" if returns_any else "the code never returns a value"
        )
        finding = at(context, last, message, "end every path with `return` and a string", _WRONG_TYPE)
        yield finding.as_warning(is_doubtful)


@rule(
    "error",
    KINDS,
    before=examples.code("return { length: query.length };"),
    after=examples.code("return JSON.stringify({ length: query.length });"),
    typed=True,
)
def n8n_returned_object(context: RuleContext) -> Iterator[Finding]:
    """A Code Tool returns something other than a string or a number.

    Stock n8n gives the agent an error in place of an object, an array, a boolean or null. A JavaScript date
    passes, as text. So does a Python value that JSON cannot hold, such as a set, in n8n 2 only: that gives a
    warning. The `sandbox` profile turns objects into JSON, so there only `undefined` and functions count.
    """
    parts = _parts(context)
    for node, name in python_results.refused_results(context.shadows[0], parts) if context.shadows else ():
        message = f"the tool returns {a(name)}, and n8n takes only a string or a number"
        finding = at(context, node, message, "convert it, as with str(...)", _WRONG_TYPE)
        if name.endswith(("dict", "Dict", "Counter", "list", "tuple", "bool", "None")):
            yield finding
        else:
            message = f"the tool returns {a(name)}, which n8n 1 refuses and n8n 2 passes through str()"
            yield at(context, node, message, "make the text yourself").as_warning()
    if (script := script_of(context)) is None:
        return
    kinds = Kinds(script, lambda node: type_of(parts[node].schema) if node in parts else None)
    refused = {"undefined", "function"} | (
        set() if in_sandbox(context) else {"object", "array", "boolean", "null"}
    )
    writes_itself = "toJSON" in script.root.text
    values = (each for node in script.returns() for child in node.children for each in alternatives(child))
    for value, kind in ((each, kind) for each in values if (kind := kinds.of(each) or "") in refused):
        hint = "return a string" if kind in ("undefined", "function") else "wrap it in JSON.stringify(...)"
        message = f"the tool returns {a(kind)}, and n8n takes only a string or a number"
        is_doubtful = _is_sniffed(script, value) or (kind == "object" and writes_itself)
        yield at(context, value, message, hint, _WRONG_TYPE).as_warning(is_doubtful)


def _parts(context: RuleContext) -> Mapping[Any, Part]:
    uses = context.derived(query_uses)
    return uses.parts if uses else {}


def _is_sniffed(script: Script, value: Node) -> bool:
    """Whether the code asks for the type of this variable, and so may return it only as a string."""
    reads = script.scopes.variable(value).reads if script.scopes.is_name(value) else []
    return any(read.parent.has("typeof") for read in reads)


def _covers_an_enum(script: Script, parts: Mapping[Node, Part]) -> bool:
    room = _ENUM_VALUES
    for part in {part.path: part for part in parts.values()}.values():
        values = part.schema.get("enum") if isinstance(part.schema, dict) else None
        if not isinstance(values, list) or part.optional_in or (room := room - len(values)) < 0:
            continue
        if not any(falls_off_end(script, _assuming(script, parts, part, value)) for value in values):
            return True
    return False


def _assuming(script: Script, parts: Mapping[Node, Part], part: Part, value: Any) -> Equals:
    def equals(left: Node, right: Node) -> bool | None:
        for one, other in ((left.bare, right.bare), (right.bare, left.bare)):
            if one in parts and parts[one].path == part.path:
                written = other.text if other.type == "number" else script.string(other)
                return None if written is None else written == str(value)
        return None

    return equals
