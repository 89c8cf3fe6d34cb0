"""Hold the values that a call writes out to the callee's schema, where mypy's types are too coarse."""

import ast
import operator
from collections.abc import Callable, Iterator
from typing import Any

from kilnfmt.core.schema import json_type
from kilnfmt.core.shapes import Shape, Shapes, describe
from kilnfmt.languages.python.code import PythonCode

_Bounds = dict[str, tuple[Callable[[Any, Any], Any], str]]
_NUMBER_BOUNDS: _Bounds = {
    "minimum": (operator.ge, "be at least {}"),
    "maximum": (operator.le, "be at most {}"),
    "exclusiveMinimum": (operator.gt, "be more than {}"),
    "exclusiveMaximum": (operator.lt, "be less than {}"),
}
_LENGTH_BOUNDS: _Bounds = {
    "minLength": (operator.ge, "have at least {} characters"),
    "maxLength": (operator.le, "have at most {} characters"),
}
Violation = tuple[ast.expr, str]


def keyword_values(code: PythonCode, call: ast.Call) -> tuple[dict[str, tuple[ast.AST, ast.expr]], bool]:
    """Each keyword's place and value, also from a `**{...}` that is written out, and whether that is all."""
    given: dict[str, tuple[ast.AST, ast.expr]] = {}
    is_complete = True
    for keyword in call.keywords:
        if keyword.arg is not None:
            given[keyword.arg] = keyword, keyword.value
        elif (members := _members(_written_out(code, keyword.value))) is not None:
            given |= members
        else:
            is_complete = False
    return given, is_complete


def violations(code: PythonCode, node: ast.expr, shapes: Shapes) -> Iterator[Violation]:
    """Where `node` is certain to fail every one of `shapes`, and what it must be instead."""
    value = _written_out(code, node)
    is_bytes = isinstance(value, ast.Constant) and isinstance(value.value, bytes)
    if is_bytes or isinstance(value, ast.Set | ast.SetComp | ast.GeneratorExp):
        yield node, "cannot be turned into JSON"
    elif isinstance(value, ast.IfExp):
        yield from violations(code, value.body, shapes)
        yield from violations(code, value.orelse, shapes)
    elif (kind := _kind(value)) and not any(shape.type == "any" for shape in shapes):
        for place, fault in _against_all(code, value, kind, shapes):
            yield node if place is value else place, fault


def _against_all(code: PythonCode, value: ast.expr, kind: str, shapes: Shapes) -> list[Violation]:
    """Nothing if one shape may accept a literal. Otherwise, what the first of its type has against it."""
    fitting = [shape for shape in shapes if shape.type == kind or (kind, shape.type) == ("integer", "number")]
    if not fitting:
        return [(value, f"must be {describe(shapes)}, not {describe((Shape(kind),))}")]
    faults = [list(_against(code, value, shape)) for shape in fitting]
    return faults[0] if all(faults) else []


def _against(code: PythonCode, node: ast.expr, shape: Shape) -> Iterator[Violation]:
    if isinstance(node, ast.List | ast.Tuple):
        for item in node.elts:
            for place, fault in violations(code, item, shape.items):
                yield place, f"holds an item that {fault}"
    elif isinstance(node, ast.Constant | ast.UnaryOp):
        for fault in _constant_faults(ast.literal_eval(node), shape):
            yield node, fault
    else:
        yield from _dict_faults(code, node, shape)


def _dict_faults(code: PythonCode, node: ast.expr, shape: Shape) -> Iterator[Violation]:
    if (members := _members(node)) is None:
        return
    for name in sorted(shape.required - members.keys()):
        yield node, f"lacks the key {name!r}"
    for name, (_, value) in members.items():
        if name not in shape.properties and shape.is_closed:
            yield value, f"must not have the key {name!r}"
        for place, fault in violations(code, value, shape.properties.get(name, shape.extra)):
            yield place, f"has a {name!r} that {fault}"


def _constant_faults(constant: Any, shape: Shape) -> Iterator[str]:
    if shape.values is not None and constant not in shape.values:
        yield f"must be {describe((shape,))}, not {constant!r:.60}"
    if shape.type == "string":
        yield from _bound_faults(len(constant), shape, _LENGTH_BOUNDS)
    elif shape.type in ("integer", "number"):
        yield from _bound_faults(constant, shape, _NUMBER_BOUNDS)


def _bound_faults(number: float, shape: Shape, bounds: _Bounds) -> Iterator[str]:
    for keyword, (holds, demand) in bounds.items():
        bound = shape.keywords.get(keyword)
        if type(bound) in (int, float) and not holds(number, bound):
            yield f"must {demand.format(bound)}"


def _kind(node: ast.expr) -> str | None:
    match node:
        case (
            ast.Constant(value=value)
            | ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value))
        ):
            # For JSON Schema, 2.0 is an integer.
            kind = "integer" if isinstance(value, float) and value.is_integer() else json_type(value)
            return None if kind == "any" else kind
        case ast.List() | ast.Tuple():
            return "array"
    return "object" if isinstance(node, ast.Dict) else None


def _written_out(code: PythonCode, node: ast.expr) -> ast.expr:
    """What a variable was set to, if it cannot have changed since."""
    value = code.assigned_value(node)
    if value is None or not isinstance(node, ast.Name):
        return node
    return value if isinstance(value, ast.Constant) or len(code.uses(node.id)) == 1 else node


def _members(node: ast.expr) -> dict[str, tuple[ast.AST, ast.expr]] | None:
    if not isinstance(node, ast.Dict):
        return None
    pairs = zip(node.keys, node.values, strict=True)
    members: dict[str, tuple[ast.AST, ast.expr]] = {
        key.value: (key, value)
        for key, value in pairs
        if isinstance(key, ast.Constant) and isinstance(key.value, str)
    }
    return members if len(members) == len(node.keys) else None
