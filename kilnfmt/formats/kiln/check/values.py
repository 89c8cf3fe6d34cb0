"""Where a tool's JSON comes from: the arguments of `run`, and the replies of other code tools."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.core.giving_up import cached_with_reasons
from kilnfmt.core.model import Source
from kilnfmt.core.shapes import ANY, Shape, Shapes
from kilnfmt.formats.kiln.check.entry_point import find_entry_point, signature
from kilnfmt.formats.kiln.check.tool_calls import Use, uses
from kilnfmt.languages.python.bindings import consumers
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import is_none, string_in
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
    found = []
    for use in context.derived(uses):
        if use.call is None or len(use.callees) != 1 or (callee := use.callees[0].code) is None:
            continue
        for parse in _parses(context.code, use.call):
            if shapes := _reply(callee):
                found.append((use, parse, shapes))
    return found


def _parses(code: PythonCode, call: ast.Call) -> Iterator[ast.Call]:
    """Each plain `json.loads` of what a call gives."""
    above = code.parent(call)
    for user, _ in consumers(code, above if isinstance(above, ast.Await) else call):
        if isinstance(user, ast.Call) and code.dotted(user.func) == "json.loads" and not user.keywords:
            yield user


def _arguments(context: RuleContext) -> Iterator[tuple[ast.arg, Value]]:
    found = context.derived(signature)
    if found is None:
        return
    entry, passed = found
    for name, parameter in entry.parameters.items():
        if (shapes := passed.properties.get(name)) and not parameter.positional_only:
            if name not in passed.required and parameter.default is not None:
                shapes += default_shapes(parameter.default)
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
    values = KnownValues(code)
    annotation = entry.function.returns if len(results) == 1 else None
    # The caller may well know when there is no answer.
    whole = either(_parsed(values, result, annotation) for result in results if not is_none(result))
    return values.settled(whole.shapes) if whole else ()


def _parsed(values: KnownValues, result: ast.expr, annotation: ast.expr | None) -> Value | None:
    """What a caller gets by parsing one result."""
    match result:
        case ast.Call(function, [dumped]) if values.code.dotted(function) == "json.dumps":
            return values.of(dumped)
    value = values.of(result) or _promised(values.code, annotation)
    # A string is sent as it is, and may hold any JSON.
    return None if value and "string" in value.types else value


def _promised(code: PythonCode, annotation: ast.expr | None) -> Value | None:
    """A list or a dict of anything, if the annotation says so."""
    outer = annotation.value if isinstance(annotation, ast.Subscript) else annotation
    name = (outer and code.dotted(outer)) or ""
    type = {"list": "array", "dict": "object"}.get(name.removeprefix("typing.").lower())
    return Value((Shape(type, items=ANY, extra=ANY),)) if type else None


def _is_prose(node: ast.expr) -> bool:
    start = string_in(node.values[0] if isinstance(node, ast.JoinedStr) and node.values else node)
    return start is not None and len(start) > 2 and not _JSON_START.match(start)
