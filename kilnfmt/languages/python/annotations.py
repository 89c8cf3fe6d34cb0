"""The JSON Schema that a Python annotation stands for. The annotation is read, never evaluated."""

import ast
import json
from functools import cached_property
from types import EllipsisType
from typing import Any

from kilnfmt.core.schema import (
    JSON_TYPES,
    Schema,
    json_type,
    options_of,
    type_keyword,
    types_of,
    union_of,
    union_types,
    validator,
)
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import NotConstant, constant, string_in
from kilnfmt.languages.python.models import constraints_of, default_of, field_call, model_of, names_own
from kilnfmt.languages.python.parsing import syntax_tree
from kilnfmt.languages.python.scopes import Definitions, names_in

# Aliases that each use the one before twice would double the schema at every step.
ANNOTATION_NODES = 5_000
NESTED_DEFINITIONS = 20

ARRAYS = frozenset({"list", "List", "Sequence", "MutableSequence", "Iterable", "Collection"})
OBJECTS = frozenset({"dict", "Dict", "Mapping", "MutableMapping"})
TYPE_MODULES = ("", "builtins", "typing", "typing_extensions", "collections.abc")
SETS = frozenset({"set", "Set", "frozenset", "FrozenSet"})
_ENUMS = ("enum.Enum", "enum.StrEnum", "enum.IntEnum")
_ALIASES = ("alias", "validation_alias")
_UNREAD_MARKS = ("annotated_types.Predicate", "annotated_types.Len")
_NOT_REBUILT = "has fields whose types could not be looked up at run time, as those of a pydantic model can"
CONSTRAINED = {"conint": "integer", "confloat": "number", "constr": "string"}
NUMBERS: dict[str, Schema] = {
    "pydantic.PositiveInt": {"type": "integer", "exclusiveMinimum": 0},
    "pydantic.NonNegativeInt": {"type": "integer", "minimum": 0},
    "pydantic.PositiveFloat": {"type": "number", "exclusiveMinimum": 0},
    "pydantic.NonNegativeFloat": {"type": "number", "minimum": 0},
}
# What pydantic makes from a string, with the format of that string.
FROM_TEXT = {
    "datetime.date": "date",
    "datetime.datetime": "date-time",
    "datetime.time": "time",
    "decimal.Decimal": "",
    "pathlib.Path": "",
    "pydantic.AnyHttpUrl": "uri",
    "pydantic.AnyUrl": "uri",
    "pydantic.EmailStr": "email",
    "pydantic.HttpUrl": "uri",
    "uuid.UUID": "uuid",
}


class NoSchema(Exception):
    """The argument would arrive as plain JSON, which is not what the annotation promises."""

    def __init__(self, node: ast.expr, why: str = "is not a type that JSON can supply") -> None:
        super().__init__(f"`{ast.unparse(node)}` {why}")


class Annotations:
    """With `converts`, it also takes the types that pydantic can make from JSON, such as models and enums."""

    def __init__(self, code: PythonCode, *, converts: bool = False) -> None:
        self._code = code
        self._converts = converts
        self.is_plain = True
        """Whether all that it has read so far arrives from JSON as it is annotated."""
        self.unread: list[str] = []
        """What a `Field` says that the schemas do not."""
        self.definitions: dict[str, Schema] = {}
        """The models that contain themselves, for the `$defs` at the top of the whole schema."""
        self._expanding: list[ast.AST] = []
        self._visited = 0

    def schema(self, node: ast.expr) -> Schema:
        self._visited += 1
        if self._visited > ANNOTATION_NODES or len(self._expanding) > NESTED_DEFINITIONS:
            raise NoSchema(node, "is too large to write out as a schema")
        match node:
            case ast.Constant(value=None):
                return {"type": "null"}
            case ast.Constant(value=str(text)):
                try:
                    return self.schema(expression_in(text.strip()))
                except (SyntaxError, ValueError):
                    raise NoSchema(node) from None
            case ast.BinOp(op=ast.BitOr()):
                return _union([self.schema(node.left), self.schema(node.right)])
            case ast.Name() if definition := self._definition(node):
                return self._defined(node, definition)
            case ast.Subscript(slice=ast.Tuple(elts=arguments)):
                return self._generic(node, self._name(node.value), arguments)
            case ast.Subscript():
                return self._generic(node, self._name(node.value), [node.slice])
        return self._library_type(node) or self._generic(node, self._name(node), [])

    def declared(self, schema: Schema, given: ast.expr | None) -> Schema:
        """`schema`, with what follows the `=` of its parameter or field: a default, or a `Field`."""
        if call := field_call(self._code, given):
            schema = self._constrained(schema, call)
        value = self.value_of(default_of(self._code, given))
        if value is not None and validator(schema | {"$defs": self.definitions}).is_valid(value):
            return schema | {"default": value}
        return schema

    def default(self, annotation: ast.expr | None, given: ast.expr | None) -> ast.expr | None:
        """None if a value is required. A `Field` may also give the default from within `Annotated`."""
        candidates = [given]
        match annotation:
            case ast.Subscript(generic, ast.Tuple(marks)) if self._name(generic) == "Annotated":
                candidates += [field_call(self._code, mark) for mark in marks]
        for candidate in candidates:
            if default := default_of(self._code, candidate):
                return default
        return None

    def value_of(self, node: ast.expr | None) -> Any:
        """The JSON that a constant or an enum's member stands for, or None."""
        match node:
            case ast.Attribute(ast.Name() as owner, member) | ast.Attribute(
                ast.Attribute(ast.Name() as owner, member), "value"
            ) if isinstance(definition := self._definition(owner), ast.ClassDef):
                return self.enum_members(definition).get(member)
        try:
            return json.loads(json.dumps(constant(node, self._names), allow_nan=False))
        except (NotConstant, ValueError):
            return None

    @cached_property
    def _names(self) -> Definitions:
        return names_in(self._code.module.body)

    def _library_type(self, node: ast.expr) -> Schema | None:
        """For pydantic's constrained types, and the classes that it makes from a string."""
        if isinstance(node, ast.Call):
            kind = CONSTRAINED.get(self._dotted(node.func).removeprefix("pydantic."))
            if kind:
                return self._constrained({"type": kind}, node)
        name = self._dotted(node)
        if name in NUMBERS:
            return dict(NUMBERS[name])
        if name not in FROM_TEXT:
            return None
        schema = {"type": "string"}
        if FROM_TEXT[name]:
            schema["format"] = FROM_TEXT[name]
        return self._converted(node, schema)

    def _constrained(self, schema: Schema, call: ast.Call) -> Schema:
        """`schema`, with what a `Field(...)` or the like says."""
        keywords, unread = constraints_of(self._code, call, union_types(schema), self._names)
        self.unread += unread
        return schema | keywords

    def _converted(self, node: ast.expr, schema: Schema) -> Schema:
        """`schema`, for a type that pydantic must first make from the JSON."""
        if not self._converts:
            raise NoSchema(node)
        self.is_plain = False
        return schema

    def _generic(self, node: ast.expr, name: str, arguments: list[ast.expr]) -> Schema:
        """For a type that is built in or from `typing`, with the `arguments` of its subscript."""
        match name, arguments:
            case "Any" | "object", []:
                return {}
            case "str" | "int" | "float" | "bool", []:
                return {"type": JSON_TYPES[name]}
            case "Optional", [inner]:
                return _union([self.schema(inner), {"type": "null"}])
            case "Union", [_, *_]:
                return _union([self.schema(argument) for argument in arguments])
            case "Literal", [_, *_]:
                return _literal(node, arguments)
            case "Required" | "NotRequired" | "ReadOnly", [inner]:
                return self.schema(inner)
            case "Annotated", [inner, *extras]:
                return self._annotated(self.schema(inner), extras)
        if name in OBJECTS:
            return self._mapping(node, arguments)
        return self._collection(node, name, arguments)

    def _mapping(self, node: ast.expr, arguments: list[ast.expr]) -> Schema:
        schema: Schema = {"type": "object"}
        if not arguments:
            return schema
        if len(arguments) != 2:
            raise NoSchema(node)
        keys = self.schema(arguments[0])
        if keys.get("type", "string") == "string":
            if values := self.schema(arguments[1]):
                schema["additionalProperties"] = values
            return schema
        if keys != {"type": "integer"}:
            raise NoSchema(node)
        schema["additionalProperties"] = self.schema(arguments[1])
        schema["propertyNames"] = {"pattern": r"^-?\d+$"}
        return self._converted(node, schema)

    def _collection(self, node: ast.expr, name: str, arguments: list[ast.expr]) -> Schema:
        match name, arguments:
            case _, [] | [_] if name in ARRAYS:
                return self._array(arguments)
            case _, [] | [_] if name in SETS:
                return self._converted(node, self._array(arguments) | {"uniqueItems": True})
            case "tuple" | "Tuple", [] | [_, ast.Constant(EllipsisType())]:
                return self._converted(node, self._array(arguments))
            case "tuple" | "Tuple", _:
                items = _union([self.schema(argument) for argument in arguments])
                length = {"minItems": len(arguments), "maxItems": len(arguments)}
                return self._converted(node, {"type": "array", "items": items, **length})
        raise NoSchema(node)

    def _array(self, arguments: list[ast.expr]) -> Schema:
        return {"type": "array", "items": self.schema(arguments[0]) if arguments else {}}

    def _annotated(self, schema: Schema, extras: list[ast.expr]) -> Schema:
        for extra in extras:
            mark = self._names.get(extra.id) if isinstance(extra, ast.Name) else extra
            if (text := string_in(mark)) is not None:
                schema = schema | {"description": text}
            elif isinstance(mark, ast.Call) and self._dotted(mark.func).endswith("Validator"):
                schema = self._converted(extra, schema)
            elif isinstance(mark, ast.Call) and field_call(self._code, mark):
                schema = self.declared(schema, mark)
            elif isinstance(mark, ast.Call):
                schema = self._constrained(schema, mark)
                if self._dotted(mark.func) in _UNREAD_MARKS:
                    self.unread.append(f"{ast.unparse(mark):.40}")
        return schema

    def _dotted(self, node: ast.expr) -> str:
        return self._code.dotted(node) or ""

    def _name(self, node: ast.expr) -> str:
        """The bare name of a type that is built in or from `typing`, and "" for any other."""
        module, _, name = (self._code.dotted(node) or "?.").rpartition(".")
        return name if module in TYPE_MODULES else ""

    def _definition(self, name: ast.Name) -> ast.AST | None:
        """The class or the aliased annotation that a name of this file stands for."""
        found = [node for node in self._code.top_level(name.id) if isinstance(node, ast.ClassDef | ast.Name)]
        if len(found) != 1:
            return None
        if isinstance(found[0], ast.ClassDef):
            return found[0]
        return getattr(self._code.parent(found[0]), "value", None)

    def _defined(self, name: ast.expr, definition: ast.AST) -> Schema:
        if definition in self._expanding:
            return self._reference(name, definition)
        self._expanding.append(definition)
        try:
            if isinstance(definition, ast.ClassDef):
                schema = self._class(name, definition)
                if definition.name in self.definitions:
                    self.definitions[definition.name] = schema
                return schema
            return self.schema(definition) if isinstance(definition, ast.expr) else {}
        finally:
            self._expanding.pop()

    def _reference(self, name: ast.expr, definition: ast.AST) -> Schema:
        """To a model from within itself. Its definition is filled in once it has been read to the end."""
        if not (isinstance(definition, ast.ClassDef) and model_of(self._code, definition)):
            raise NoSchema(name, "contains itself")
        self.definitions.setdefault(definition.name, {})
        return {"$ref": f"#/$defs/{definition.name}"}

    def _class(self, name: ast.expr, definition: ast.ClassDef) -> Schema:
        if members := self.enum_members(definition):
            if None in members.values():
                raise NoSchema(name, "has a member whose value is not a constant")
            return self._converted(name, _choices(name, list(dict.fromkeys(members.values()))))
        if model := model_of(self._code, definition):
            return self._converted(name, self._record(model.fields))
        if "dataclasses.dataclass" in self._code.decorators(definition) and not definition.bases:
            return self._dataclass(name, definition)
        # A TypedDict arrives as the plain dict that it is, so none of its fields may need converting.
        was_plain = self.is_plain
        self.is_plain = True
        schema = self._typed_dict(name, definition)
        if not self.is_plain:
            raise NoSchema(name, _NOT_REBUILT)
        self.is_plain = was_plain
        return schema

    def _dataclass(self, name: ast.expr, definition: ast.ClassDef) -> Schema:
        fields = {ast.unparse(f.target): f for f in definition.body if isinstance(f, ast.AnnAssign)}
        schema = self._converted(name, self._record(fields))
        if any(names_own(self._code, field.annotation) for field in fields.values()):
            raise NoSchema(name, _NOT_REBUILT)
        return schema

    def enum_members(self, definition: ast.ClassDef) -> dict[str, Any]:
        """Each one's value, or None where that is not known. Empty if the class is no enum."""
        bases = {self._dotted(base) for base in definition.bases}
        if bases.isdisjoint(_ENUMS):
            return {}
        members: dict[str, Any] = {}
        for name, node in names_in(definition.body).items():
            if isinstance(node, ast.Call) and self._dotted(node.func) == "enum.auto":
                members[name] = _auto_value(name, bases, members)
            elif isinstance(node, ast.expr) and not name.startswith("_"):
                value = None if isinstance(node, ast.Attribute) else self.value_of(node)
                members[name] = None if isinstance(value, list | dict) else value
        return members

    def _record(self, fields: dict[str, ast.AnnAssign]) -> Schema:
        """For the fields of a pydantic model or a dataclass."""
        properties = {}
        required = []
        for name, field in fields.items():
            key = _alias(field_call(self._code, field.value)) or name
            properties[key] = self.declared(self.schema(field.annotation), field.value)
            if not self.default(field.annotation, field.value):
                required.append(key)
        return {"type": "object", "properties": properties, "required": required}

    def _typed_dict(self, name: ast.expr, definition: ast.ClassDef) -> Schema:
        properties = {}
        required = []
        for base in self._typed_dict_bases(name, definition):
            properties.update(base["properties"])
            required += base["required"]
        is_total = all(ast.unparse(keyword) != "total=False" for keyword in definition.keywords)
        for field in definition.body:
            if isinstance(field, ast.AnnAssign) and isinstance(field.target, ast.Name):
                properties[field.target.id] = self.schema(field.annotation)
                if self._is_required_key(field.annotation, is_total):
                    required.append(field.target.id)
        return {
            "type": "object",
            "properties": properties,
            "required": list(dict.fromkeys(required)),
            "additionalProperties": False,
        }

    def _typed_dict_bases(self, name: ast.expr, definition: ast.ClassDef) -> list[Schema]:
        """The schemas of the TypedDicts that it extends. Raises if the class is no TypedDict."""
        parents = [base for base in definition.bases if self._name(base) != "TypedDict"]
        bases = [self.schema(b) if isinstance(b, ast.Name) and self._definition(b) else {} for b in parents]
        if not definition.bases or any("properties" not in base for base in bases):
            raise NoSchema(name, "is a class that cannot be made from JSON")
        return bases

    def _is_required_key(self, annotation: ast.expr, is_total: bool) -> bool:
        marks = {self._name(node.value) for node in ast.walk(annotation) if isinstance(node, ast.Subscript)}
        return "Required" in marks or (is_total and "NotRequired" not in marks)


def _auto_value(name: str, bases: set[str], earlier: dict[str, Any]) -> Any:
    """What `enum.auto()` gives a member, or None if that is not known."""
    if "enum.StrEnum" in bases:
        return name.lower()
    if "str" in bases:
        return None
    return max((value for value in earlier.values() if isinstance(value, int)), default=0) + 1


def _alias(field: ast.Call | None) -> str | None:
    """The key under which a `Field` has its value given, if that is not the field's name."""
    if field is None:
        return None
    for keyword in field.keywords:
        if keyword.arg in _ALIASES and (alias := string_in(keyword.value)):
            return alias
    return None


def _literal(node: ast.expr, arguments: list[ast.expr]) -> Schema:
    try:
        values = [ast.literal_eval(argument) for argument in arguments]
    except (ValueError, TypeError):
        raise NoSchema(node) from None
    return _choices(node, values)


def _choices(node: ast.expr, values: list[Any]) -> Schema:
    types = list(dict.fromkeys(map(json_type, values)))
    if not {"any", "array", "object"}.isdisjoint(types):
        raise NoSchema(node)
    return {"type": type_keyword(types), "enum": values}


def _union(members: list[Schema]) -> Schema:
    options: list[Schema] = []
    for member in members:
        # A union with a keyword beside it, such as a description, stays whole.
        for option in options_of(member) if len(member) == 1 else [member]:
            if option not in options:
                options.append(option)
    if {} in options:
        return {}
    if len(options) != 1 and all(list(option) == ["type"] for option in options):
        return {"type": list(dict.fromkeys(name for option in options for name in types_of(option)))}
    return dict(union_of(options))


def expression_in(text: str) -> ast.expr:
    match syntax_tree(text).body:
        case [ast.Expr(value)]:
            return value
    raise ValueError(text)
