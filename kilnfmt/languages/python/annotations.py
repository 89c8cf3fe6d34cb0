"""The JSON Schema that a Python annotation stands for. The annotation is read, never evaluated."""

import ast
from typing import Any

from kilnfmt.core.schema import JSON_TYPES, json_type
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.parsing import syntax_tree

# Aliases that each use the one before twice would double the schema at every step.
ANNOTATION_NODES = 5_000

Schema = dict[str, Any]

_ARRAYS = frozenset({"list", "List", "Sequence", "MutableSequence", "Iterable", "Collection"})
_OBJECTS = frozenset({"dict", "Dict", "Mapping", "MutableMapping"})
_TYPE_MODULES = ("", "builtins", "typing", "typing_extensions", "collections.abc")


class NoSchema(Exception):
    """The argument would arrive as plain JSON, which is not what the annotation promises."""

    def __init__(self, node: ast.expr, why: str = "is not a type that JSON can supply") -> None:
        super().__init__(f"`{ast.unparse(node)}` {why}")


class Annotations:
    def __init__(self, code: PythonCode) -> None:
        self._code = code
        self._open: list[ast.AST] = []
        self._visited = 0

    def schema(self, node: ast.expr) -> Schema:
        self._visited += 1
        if self._visited > ANNOTATION_NODES or len(self._open) > 20:
            raise NoSchema(node, "is too large to write out as a schema")
        match node:
            case ast.Constant(value=None):
                return {"type": "null"}
            case ast.Constant(value=str(text)):
                try:
                    return self.schema(_expression(text.strip()))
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
        return self._generic(node, self._name(node), [])

    def _generic(self, node: ast.expr, name: str, arguments: list[ast.expr]) -> Schema:
        match name, arguments:
            case "Any" | "object", []:
                return {}
            case _, [] if name in ("str", "int", "float", "bool"):
                return {"type": JSON_TYPES[name]}
            case _, [] | [_] if name in _ARRAYS:
                return {"type": "array", "items": self.schema(arguments[0]) if arguments else {}}
            case _, [] if name in _OBJECTS:
                return {"type": "object"}
            case _, [key, value] if name in _OBJECTS and self.schema(key).get("type", "string") == "string":
                values = self.schema(value)
                return {"type": "object"} | ({"additionalProperties": values} if values else {})
            case "Optional", [inner]:
                return _union([self.schema(inner), {"type": "null"}])
            case "Union", [_, *_]:
                return _union([self.schema(argument) for argument in arguments])
            case "Literal", [_, *_]:
                return _literal(node, arguments)
            case "Required" | "NotRequired" | "ReadOnly", [inner]:
                return self.schema(inner)
            case "Annotated", [inner, *extras]:
                texts = [e.value for e in extras if isinstance(e, ast.Constant) and isinstance(e.value, str)]
                return self.schema(inner) | ({"description": texts[0]} if texts else {})
        raise NoSchema(node)

    def _name(self, node: ast.expr) -> str:
        module, _, name = (self._code.dotted(node) or "?.").rpartition(".")
        return name if module in _TYPE_MODULES else ""

    def _definition(self, name: ast.Name) -> ast.AST | None:
        """The class or the aliased annotation that a name of this file stands for."""
        found = [node for node in self._code.top_level(name.id) if isinstance(node, ast.ClassDef | ast.Name)]
        if len(found) != 1 or isinstance(found[0], ast.ClassDef):
            return found[0] if len(found) == 1 else None
        return getattr(self._code.parent(found[0]), "value", None)

    def _defined(self, name: ast.expr, definition: ast.AST) -> Schema:
        if definition in self._open:
            raise NoSchema(name, "contains itself")
        self._open.append(definition)
        try:
            if isinstance(definition, ast.ClassDef):
                return self._typed_dict(name, definition)
            return self.schema(definition) if isinstance(definition, ast.expr) else {}
        finally:
            self._open.pop()

    def _typed_dict(self, name: ast.expr, definition: ast.ClassDef) -> Schema:
        parents = [base for base in definition.bases if self._name(base) != "TypedDict"]
        bases = [self.schema(b) if isinstance(b, ast.Name) and self._definition(b) else {} for b in parents]
        if not definition.bases or any("properties" not in base for base in bases):
            raise NoSchema(name, "is a class, but arguments arrive as plain JSON; a TypedDict would do")
        properties = {key: value for base in bases for key, value in base["properties"].items()}
        required = [key for base in bases for key in base["required"]]
        is_total = all(ast.unparse(keyword) != "total=False" for keyword in definition.keywords)
        for field in definition.body:
            if isinstance(field, ast.AnnAssign) and isinstance(field.target, ast.Name):
                properties[field.target.id] = self.schema(field.annotation)
                marks = {
                    self._name(n.value) for n in ast.walk(field.annotation) if isinstance(n, ast.Subscript)
                }
                if "Required" in marks or (is_total and "NotRequired" not in marks):
                    required.append(field.target.id)
        required = list(dict.fromkeys(required))
        return {
            "type": "object",
            "properties": properties,
            "required": required,
            "additionalProperties": False,
        }


def _literal(node: ast.expr, arguments: list[ast.expr]) -> Schema:
    try:
        values = [ast.literal_eval(argument) for argument in arguments]
    except (ValueError, TypeError):
        raise NoSchema(node) from None
    types = list(dict.fromkeys(map(json_type, values)))
    if not {"any", "array", "object"}.isdisjoint(types):
        raise NoSchema(node)
    return {"type": types[0] if len(types) == 1 else types, "enum": values}


def _union(members: list[Schema]) -> Schema:
    flat = [
        option
        for member in members
        for option in (member["anyOf"] if list(member) == ["anyOf"] else [member])
    ]
    options = [option for index, option in enumerate(flat) if option not in flat[:index]]
    if {} in options or len(options) == 1:
        return {} if {} in options else options[0]
    if any(list(option) != ["type"] for option in options):
        return {"anyOf": options}
    types = [option["type"] if isinstance(option["type"], list) else [option["type"]] for option in options]
    return {"type": list(dict.fromkeys(name for names in types for name in names))}


def _expression(text: str) -> ast.expr:
    match syntax_tree(text).body:
        case [ast.Expr(value)]:
            return value
    raise ValueError(text)
