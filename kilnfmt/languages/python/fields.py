"""What pydantic's `Field(...)` and its like say of a value, in the words of JSON Schema."""

import ast
from typing import Any, NamedTuple

from kilnfmt.core.schema import Schema
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import NotConstant, constant
from kilnfmt.languages.python.scopes import Definitions

_BOUNDS = {
    "ge": "minimum",
    "le": "maximum",
    "gt": "exclusiveMinimum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
}
_LENGTHS = {"min_length": "min", "max_length": "max", "min_items": "min", "max_items": "max"}
_COUNTED = {"string": "Length", "array": "Items", "object": "Properties"}
# Those of annotated_types, which take their one value by position.
_MARKS = {
    "Ge": "ge",
    "Le": "le",
    "Gt": "gt",
    "Lt": "lt",
    "MultipleOf": "multiple_of",
    "MinLen": "min_length",
    "MaxLen": "max_length",
}
_DEFAULTS = ("default", "default_factory")
_NOT_IN_SCHEMA = (
    "title",
    "alias",
    "validation_alias",
    "serialization_alias",
    "repr",
    "init",
    "frozen",
    "strict",
)


class Constraints(NamedTuple):
    keywords: Schema
    unread: list[str]
    """The arguments that a schema cannot say, or that it takes running the code to know."""


def field_call(code: PythonCode, node: ast.AST | None) -> ast.Call | None:
    """The `Field(...)` that `node` is, or is a name for."""
    node = code.resolved(node)
    if not isinstance(node, ast.Call):
        return None
    name = code.dotted(node.func) or ""
    is_field = name == "dataclasses.field" or ("pydantic" in name and name.endswith(".Field"))
    return node if is_field else None


def default_of(code: PythonCode, given: ast.expr | None) -> ast.expr | None:
    """What stands in for an absent value, or None if one is required. `given` follows the `=`."""
    if (call := field_call(code, given)) is None:
        return given
    named = {keyword.arg: keyword.value for keyword in call.keywords}
    if factory := named.get("default_factory"):
        return _made_by(factory)
    value = call.args[0] if call.args else named.get("default")
    return None if isinstance(value, ast.Constant) and value.value is ... else value


def _made_by(factory: ast.expr) -> ast.expr:
    match factory:
        case ast.Name("list"):
            return ast.List([])
        case ast.Name("dict"):
            return ast.Dict([], [])
        case ast.Lambda():
            return factory.body
    return ast.Call(factory, [], [])


def without_default(call: ast.Call) -> ast.Call:
    return ast.Call(call.func, [], [keyword for keyword in call.keywords if keyword.arg not in _DEFAULTS])


def constraints_of(code: PythonCode, call: ast.Call, types: list[str], names: Definitions) -> Constraints:
    """What a `Field(...)` or the like says of a value, whose JSON `types` tell what a length is of."""
    constraints = Constraints({}, [])
    for name, node in _arguments(code, call):
        if name in _DEFAULTS or name in _NOT_IN_SCHEMA:
            continue
        try:
            value = constant(node, names)
        except NotConstant:
            keywords = None
        else:
            keywords = {} if value is None else _as_keywords(name, value, types)
        if keywords is None:
            constraints.unread.append(f"{name}={ast.unparse(node):.40}")
        else:
            constraints.keywords.update(keywords)
    return constraints


def _arguments(code: PythonCode, call: ast.Call) -> list[tuple[str, ast.expr]]:
    """Each by the name that `Field` has for it."""
    arguments = [(keyword.arg or "", keyword.value) for keyword in call.keywords]
    mark = _MARKS.get((code.dotted(call.func) or "").removeprefix("annotated_types."))
    if mark and call.args:
        arguments.append((mark, call.args[0]))
    return arguments


def _as_keywords(name: str, value: Any, types: list[str]) -> Schema | None:
    """One argument of `Field` in the words of JSON Schema, or None if that has none for it."""
    match value:
        case bool():
            return None
        case int() | float() if name in _BOUNDS:
            return {_BOUNDS[name]: value}
        case int() if name in _LENGTHS:
            return {_LENGTHS[name] + _COUNTED[kind]: value for kind in types if kind in _COUNTED}
        case str() if name == "description":
            return {name: value.strip()}
        case str() if name in ("pattern", "regex"):
            return {"pattern": value}
        case list() if name == "examples":
            return {name: value}
        case dict() if name == "json_schema_extra":
            return value
    return None
