"""Where a tool's JSON comes from: the arguments of `run`, and the replies of other code tools."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.core.giving_up import cached_with_reasons
from kilnfmt.core.model import Source
from kilnfmt.core.shapes import Shape, Shapes
from kilnfmt.formats.kiln.check.entry_point import find_entry_point, signature
from kilnfmt.formats.kiln.check.tool_calls import Use, uses
from kilnfmt.languages.python.bindings import consumers
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.values.known import KnownValues
from kilnfmt.languages.python.values.tracing import Inputs, Value, default_shapes, either

PROSE = (Shape("string", {"format": "prose"}),)
"""A reply that is certain not to be JSON."""
_JSON_START = re.compile(r'\s*(?:$|[-"\[{\d]|true|false|null|NaN|Infinity)')


def inputs(context: RuleContext) -> Inputs:
    values: dict[ast.AST, Value] = dict(_arguments(context))
    for _, call, shapes in context.derived(parsed_replies):
        if shapes is not PROSE:
            values[call] = Value(shapes, "reply")
    return Inputs(values)


def known_values(context: RuleContext) -> KnownValues:
    return context.values


def parsed_replies(context: RuleContext) -> list[tuple[Use, ast.Call, Shapes]]:
    """Each `json.loads` of a reply whose shape is certain."""
    code, found = context.code, []
    for use in context.derived(uses):
        if use.call is None or len(use.callees) != 1 or (callee := use.callees[0].code) is None:
            continue
        above = code.parent(use.call)
        for user, _ in consumers(code, above if isinstance(above, ast.Await) else use.call):
            is_parsed = isinstance(user, ast.Call) and code.dotted(user.func) == "json.loads"
            if isinstance(user, ast.Call) and is_parsed and not user.keywords and (shapes := _reply(callee)):
                found.append((use, user, shapes))
    return found


def _arguments(context: RuleContext) -> Iterator[tuple[ast.arg, Value]]:
    found = context.derived(signature)
    if found is None:
        return
    entry, passed = found
    for name, parameter in entry.parameters.items():
        if (shapes := passed.properties.get(name)) and not parameter.positional_only:
            may_be_absent = name not in passed.required and parameter.default is not None
            shapes += default_shapes(parameter.default) if may_be_absent else ()
            yield parameter.node, Value(shapes, "schema")
    if (rest := entry.function.args.kwarg) and context.artifact.kind == "code_tool":
        others = {name: shapes for name, shapes in passed.properties.items() if name not in entry.parameters}
        yield rest, Value((passed._replace(properties=others),), "schema")


@cached_with_reasons(256)
def _reply(text: str) -> Shapes:
    """What parsing the reply of the tool with this code gives. Nothing, unless every `return` is plain."""
    code = PythonCode(Source("", "", text), entry_point="run")
    entry = find_entry_point(code, "run")
    if entry is None or not entry.gives_result or code.yields(entry.function):
        return ()
    results = code.returned(entry.function)
    if results and all(map(_is_prose, results)):
        return PROSE
    values, parts = KnownValues(code), []
    for result in results:
        match result:
            case ast.Call(function, [dumped]) if code.dotted(function) == "json.dumps":
                parts.append(_result(values, dumped, None))
            case ast.Constant(None):
                pass  # The caller may well know when there is no answer.
            case _:
                part = _result(values, result, entry.function.returns if len(results) == 1 else None)
                # A string is sent as it is, and may hold any JSON.
                parts.append(None if part and any(s.type == "string" for s in part.shapes) else part)
    whole = either(parts)
    return values.settled(whole.shapes) if whole else ()


def _result(values: KnownValues, node: ast.expr, annotation: ast.expr | None) -> Value | None:
    if value := values.of(node):
        return value
    outer = annotation.value if isinstance(annotation, ast.Subscript) else annotation
    name = (outer and values.code.dotted(outer)) or ""
    type = {"list": "array", "dict": "object"}.get(name.removeprefix("typing.").lower())
    return Value((Shape(type, items=(Shape("any"),), extra=(Shape("any"),)),)) if type else None


def _is_prose(node: ast.expr) -> bool:
    start = string_in(node.values[0] if isinstance(node, ast.JoinedStr) and node.values else node)
    return start is not None and len(start) > 2 and not _JSON_START.match(start)
