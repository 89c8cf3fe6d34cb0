"""What an n8n Code Tool returns."""

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.check.shadow import ShadowFile
from kilnfmt.core.finding import Finding
from kilnfmt.core.graph import walk
from kilnfmt.core.schema import PYTHON_TYPES
from kilnfmt.core.wording import a
from kilnfmt.formats.n8n.check.code import KINDS, at, in_sandbox, query_uses, script_of
from kilnfmt.formats.n8n.check.query import Part
from kilnfmt.formats.n8n.check.query_javascript import QueryUses
from kilnfmt.formats.n8n.check.query_python import PythonQuery, QueryParts
from kilnfmt.formats.n8n.rules import examples
from kilnfmt.formats.n8n.schema import type_of
from kilnfmt.languages.javascript.control_flow import Equals, falls_off_end
from kilnfmt.languages.javascript.nodes import Node
from kilnfmt.languages.javascript.script import Script
from kilnfmt.languages.javascript.values import Kinds, alternatives
from kilnfmt.languages.python.code import PythonCode

_WRONG_TYPE = 'the agent gets "Wrong output type returned"'
_ENUM_VALUES = 200
"""Each value costs a pass over the script."""
_END = "the end of the code"
_REFUSED = re.compile(
    r"(dict|list|tuple|set|frozenset|bytes|bool|None|datetime\.\w+|collections\.\w+)(\[.*\])?"
)


class _Ends(NamedTuple):
    """How code can end with no result."""

    returns: bool
    """Whether it has a `return` at all."""
    empty_returns: Sequence[Node | ast.AST]
    last: Node | ast.AST | None = None
    """Its last statement, if a path gets past that."""
    is_doubtful: bool = False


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
    if script := script_of(context):
        ends = _javascript_ends(context, script)
    elif context.shadows:
        ends = _python_ends(context)
    else:
        return
    for statement in ends.empty_returns:
        hint = "return a string, starting on the same line as `return`"
        yield at(context, statement, "this `return` has no value", hint, _WRONG_TYPE)
    if ends.last:
        message = (
            "a path reaches the end with no `return`" if ends.returns else "the code never returns a value"
        )
        finding = at(context, ends.last, message, "end every path with `return` and a string", _WRONG_TYPE)
        yield finding.as_warning(ends.is_doubtful)


def _javascript_ends(context: RuleContext, script: Script) -> _Ends:
    returns = script.returns()
    ends = _Ends(bool(returns), [node for node in returns if not node.children])
    if not falls_off_end(script) or _covers_an_enum(script, _parts(context)):
        return ends
    statements = [node for node in script.root.children if node.type != "function_declaration"]
    return ends._replace(last=statements[-1] if statements else script.root)


def _python_ends(context: RuleContext) -> _Ends:
    module, returns = context.code.module, context.code.returns(None)
    ends = _Ends(bool(returns), [node for node in returns if node.value is None])
    if not _reaches_end(context.shadows[0]):
        return ends
    # mypy does not know an enum's values, and so cannot tell that the branches cover them.
    is_doubtful = bool(returns) and '"enum"' in json.dumps(context.artifact.schema)
    return ends._replace(last=module.body[-1] if module.body else module, is_doubtful=is_doubtful)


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
    if script := script_of(context):
        yield from _javascript_results(context, script)
    elif context.shadows:
        yield from _python_results(context)


def _python_results(context: RuleContext) -> Iterator[Finding]:
    for node, name in _refused_results(context.shadows[0], context.derived(PythonQuery).parts):
        if name.endswith(("dict", "Dict", "Counter", "list", "tuple", "bool", "None")):
            message = f"the tool returns {a(name)}, and n8n takes only a string or a number"
            yield at(context, node, message, "convert it, as with str(...)", _WRONG_TYPE)
        else:
            message = f"the tool returns {a(name)}, which n8n 1 refuses and n8n 2 passes through str()"
            yield at(context, node, message, "make the text yourself").as_warning()


def _javascript_results(context: RuleContext, script: Script) -> Iterator[Finding]:
    parts = _parts(context)
    kinds = Kinds(script, lambda node: type_of(parts[node].schema) if node in parts else None)
    writes_itself = "toJSON" in script.root.text
    for value in _returned_values(script):
        kind = kinds.of(value) or ""
        if kind in ("undefined", "function"):
            hint = "return a string"
        elif kind in ("object", "array", "boolean", "null") and not in_sandbox(context):
            hint = "wrap it in JSON.stringify(...)"
        else:
            continue
        message = f"the tool returns {a(kind)}, and n8n takes only a string or a number"
        is_doubtful = _is_type_tested(script, value) or (kind == "object" and writes_itself)
        yield at(context, value, message, hint, _WRONG_TYPE).as_warning(is_doubtful)


def _returned_values(script: Script) -> Iterator[Node]:
    for statement in script.returns():
        for child in statement.children:
            yield from alternatives(child)


def _parts(context: RuleContext) -> Mapping[Node, Part]:
    uses = context.derived(query_uses)
    return uses.parts if isinstance(uses, QueryUses) else {}


def _is_type_tested(script: Script, value: Node) -> bool:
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


def ask_mypy(shadow: ShadowFile) -> None:
    for value in _results(shadow.code):
        shadow.reveal(value)
    # mypy objects to this line only if it can be reached.
    shadow.append('    0 + ""', _END)


def _reaches_end(shadow: ShadowFile) -> bool:
    return _END in shadow.rejected or not shadow.code.module.body


def _refused_results(shadow: ShadowFile, parts: QueryParts) -> Iterator[tuple[ast.expr, str]]:
    """Each result that is sure to be neither a string nor a number, with its type."""
    for value in _results(shadow.code):
        name = shadow.revealed.get(value, "").replace("builtins.", "")
        if part := parts.at(value):
            name = PYTHON_TYPES.get(type_of(part.schema) or "", "")
        if (match := _REFUSED.fullmatch(name)) and "] | " not in name:
            yield value, match[1]


def _results(code: PythonCode) -> list[ast.expr]:
    """Each returned expression, with a conditional one taken apart into its branches."""
    every = walk(code.returned(None), _branches)
    return [value for value in every if not _branches(value)]


def _branches(value: ast.expr) -> list[ast.expr]:
    return [value.body, value.orelse] if isinstance(value, ast.IfExp) else []
