"""The pydantic models that a file defines, and what a `Field(...)` says in the words of JSON Schema."""

import ast
import re
from typing import Any, NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.core.schema import Schema
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import NotConstant, constant
from kilnfmt.languages.python.control_flow import followed
from kilnfmt.languages.python.scopes import Definitions, bare_name
from kilnfmt.languages.python.signatures import Function

# The bases and the decorator that make a class a model.
_MODEL_MARKS = (
    "pydantic.BaseModel",
    "pydantic.main.BaseModel",
    "pydantic.RootModel",
    "pydantic.dataclasses.dataclass",
)

_BOUNDS = {
    "ge": "minimum",
    "le": "maximum",
    "gt": "exclusiveMinimum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
}
_LENGTHS = {"min_length": "min", "max_length": "max", "min_items": "min", "max_items": "max"}
_COUNTED = {"string": "Length", "array": "Items", "object": "Properties"}
# Each takes its one value by position, and stands for this argument of `Field`.
_ANNOTATED_TYPES = {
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


class Model(NamedTuple):
    classes: list[ast.ClassDef]
    """Its own definition, then those of its bases in this file."""
    fields: dict[str, ast.AnnAssign]

    def requires(self, name: str) -> bool:
        """Whether the field has no default, and nothing could fill it in."""
        has_no_default = name in self.fields and self.fields[name].value is None
        return has_no_default and not any(map(_may_fill_in, self.classes))


def model_of(code: PythonCode, name: ast.AST) -> Model | None:
    """The model that a class definition makes, or that a name stands for."""
    definition = name if isinstance(name, ast.ClassDef) else _class_of(code, name)
    if definition is None:
        return None
    classes = list(followed(walk([definition], lambda each: _own_bases(code, each))))
    if not any(_is_marked_as_model(code, each) for each in classes):
        return None
    fields = {}
    for each in reversed(classes):
        fields.update(fields_in(each))
    return Model(classes, fields)


def may_be_a_model(definition: ast.ClassDef) -> bool:
    """Whatever its bases are: whether it leaves `__init__` to them, and declares fields or nothing at all."""
    methods = [statement.name for statement in definition.body if isinstance(statement, Function)]
    if not definition.bases or definition.decorator_list or "__init__" in methods:
        return False
    is_tuple = "NamedTuple" in map(bare_name, definition.bases)
    return not is_tuple and bool(fields_in(definition) or not methods)


def _own_bases(code: PythonCode, definition: ast.ClassDef) -> list[ast.ClassDef]:
    """Those that this file defines."""
    return [found for base in definition.bases if (found := _class_of(code, base))]


def _is_marked_as_model(code: PythonCode, definition: ast.ClassDef) -> bool:
    for mark in (*definition.bases, *definition.decorator_list):
        if code.dotted(mark.func if isinstance(mark, ast.Call) else mark) in _MODEL_MARKS:
            return True
    return False


def fields_in(definition: ast.ClassDef) -> dict[str, ast.AnnAssign]:
    fields = {}
    for field in definition.body:
        if isinstance(field, ast.AnnAssign) and isinstance(field.target, ast.Name):
            name = field.target.id
            if not name.startswith(("_", "model_config")) and "ClassVar" not in ast.unparse(field.annotation):
                fields[name] = field
    return fields


def _may_fill_in(definition: ast.ClassDef) -> bool:
    """Whether the class has a validator, settings or an alias, any of which could supply a field."""
    has_validators = any(isinstance(node, Function) and node.decorator_list for node in definition.body)
    return has_validators or bool(definition.keywords) or "alias" in ast.dump(definition)


def names_own(code: PythonCode, annotation: ast.expr) -> bool:
    """Whether it takes the module's names to evaluate it, and not only the built-ins."""
    return any(code.top_level(word) for word in re.findall(r"\w+", ast.unparse(annotation)))


def _class_of(code: PythonCode, name: ast.AST) -> ast.ClassDef | None:
    bindings = code.visible_bindings(name)
    return bindings[0] if len(bindings) == 1 and isinstance(bindings[0], ast.ClassDef) else None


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
    for name, node in field_arguments(code, call):
        if name in _DEFAULTS or name in _NOT_IN_SCHEMA:
            continue
        try:
            value = constant(node, names)
        except NotConstant:
            keywords = None
        else:
            keywords = {} if value is None else as_keywords(name, value, types)
        if keywords is None:
            constraints.unread.append(f"{name}={ast.unparse(node):.40}")
        else:
            constraints.keywords.update(keywords)
    return constraints


def field_arguments(code: PythonCode, call: ast.Call) -> list[tuple[str, ast.expr]]:
    """Each by the name that `Field` has for it."""
    arguments = [(keyword.arg or "", keyword.value) for keyword in call.keywords]
    mark = _ANNOTATED_TYPES.get((code.dotted(call.func) or "").removeprefix("annotated_types."))
    if mark and call.args:
        arguments.append((mark, call.args[0]))
    return arguments


def as_keywords(name: str, value: Any, types: list[str]) -> Schema | None:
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
