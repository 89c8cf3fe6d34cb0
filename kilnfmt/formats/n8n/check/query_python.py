"""Where `query` enters a Python node, and what the code makes of it.

This is for a node that has a schema. Without one `query` is a `str`, and mypy's to judge.
"""

import ast
from collections.abc import Iterator
from functools import cached_property

from kilnfmt.check.context import RuleContext
from kilnfmt.core.shapes import ANY, Shape, Shapes, TooComplex, shapes_of
from kilnfmt.formats.n8n.check.query import Misuse, Part, Unchecked, take_one, whole_query, why_absent
from kilnfmt.formats.n8n.node import PYTHON_INPUTS, CodeTool
from kilnfmt.formats.n8n.schema import defaults_of, drops_other_keys, type_of
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import always_runs, is_handled
from kilnfmt.languages.python.values.keys import KeyUse, without_echoes
from kilnfmt.languages.python.values.known import KnownValues
from kilnfmt.languages.python.values.tracing import Inputs, Value

# In n8n 1 an object arrives as a proxy, which has `to_py` and also gives its properties as attributes.
_MEMBERS = {
    "object": {*dir(dict), "to_py"},
    "array": {*dir(list), "to_py", "length"},
    "string": set(dir(str)),
    "number": {*dir(int), *dir(float)},
    "boolean": set(dir(bool)),
}
_NO_MEMBERS: dict[str, set[str]] = {kind: set() for kind in _MEMBERS}
_OF_PROXIES = ("to_py", "length")
_Access = ast.Attribute | ast.Subscript
_WANT_TEXT = ("json.loads", "int", "float")


def query_inputs(code: PythonCode, whole: Part | None, *, from_example: bool = False) -> Inputs:
    """Each read of `query` or `_query`, with the shapes that n8n lets through."""
    if whole is None:
        return Inputs()
    try:
        value = Value(_as_received(shapes_of(whole.schema), from_example), "schema")
    except TooComplex:
        return Inputs()
    reads = [read for name in PYTHON_INPUTS for read in code.uses(name) if not code.visible_bindings(read)]
    return Inputs(dict.fromkeys(reads, value), may_be_proxies=True)


def inputs(context: RuleContext) -> Inputs:
    tool = context.artifact.parsed(CodeTool)
    if tool is None or not tool.has_schema:
        return Inputs()
    return query_inputs(context.code, whole_query(tool), from_example=tool.from_example)


def _as_received(shapes: Shapes, from_example: bool) -> Shapes:
    """The shapes once n8n has filled in the defaults and dropped the keys that are not listed."""
    if any("$ref" in shape.keywords for shape in shapes):
        return ANY  # n8n follows no reference.
    return tuple(_one_as_received(shape, from_example) for shape in shapes)


def _one_as_received(shape: Shape, from_example: bool) -> Shape:
    # An example cannot say that a number is whole, or which keys may be left out. Its author knows.
    if shape.type == "number" and from_example:
        return shape._replace(type="integer")
    if shape.type == "array":
        return shape._replace(items=_as_received(shape.items, from_example))
    if shape.type != "object":
        return shape
    keywords = {**shape.keywords, "type": "object"}
    if drops_other_keys(keywords):
        keywords["additionalProperties"] = False
    properties = {key: _as_received(inner, from_example) for key, inner in shape.properties.items()}
    required = shape.required.union(properties if from_example else defaults_of(keywords))
    extra = _as_received(shape.extra, from_example)
    return Shape("object", keywords, properties=properties, required=required, extra=extra)


class QueryParts:
    """Names the traced values that are `query`, or lie inside it."""

    def __init__(self, values: KnownValues) -> None:
        self._values = values

    def at(self, node: ast.AST) -> Part | None:
        value = self._values.of(node)
        return self.of(value) if value else None

    def of(self, value: Value) -> Part | None:
        """None unless it is one part, and the schema gives that one plain type."""
        parts = [self._parts[id(shape)] for shape in value.present if id(shape) in self._parts]
        is_plain = value.origin == "schema" and len(parts) == 1 and type_of(parts[0].schema) is not None
        return parts[0] if is_plain and len(value.types - {"null"}) == 1 else None

    def proxy_uses(self) -> list[ast.Attribute]:
        """Where the code takes an object for the proxy that n8n 1 gives it, as in `query.city`."""
        code, found = self._values.code, []
        for node in code.nodes(ast.Attribute):
            holder = self._values.of(node.value)
            if holder is None or holder.origin != "schema":
                continue
            is_listed = any(node.attr in shape.properties for shape in holder.shapes)
            if node.attr == "to_py" or (is_listed and self._values.lookup(node) and not code.caught(node)):
                found.append(node)
        return found

    @cached_property
    def _parts(self) -> dict[int, Part]:
        whole = next(iter(self._values.inputs.values.values()), None)
        return dict(_named("query", whole.shapes)) if whole else {}


def _named(path: str, shapes: Shapes) -> Iterator[tuple[int, Part]]:
    """A part for each of these shapes and all inside them, by the shape's identity."""
    for shape in shapes:
        yield id(shape), Part(path, {**shape.keywords, "type": shape.type})
        yield from _named(f"{path}[]", shape.items)
        for key, inner in shape.properties.items():
            yield from _named(f"{path}.{key}", inner)


class PythonQuery:
    """What the rules about `query` report of a Python node."""

    def __init__(self, context: RuleContext) -> None:
        self._context = context
        self._code = context.code
        self.parts = QueryParts(context.values)

    @cached_property
    def misuses(self) -> list[Misuse]:
        if not self._context.values.inputs.values:
            return []
        return [*self._unknown_keys(), *self._members_of_other_types(), *self._objects_as_text()]

    @cached_property
    def unchecked(self) -> list[Unchecked]:
        keys, found = self._context.key_uses, []
        for use in keys.all:
            holder = self.parts.of(use.value)
            if holder is None or not use.raises or not use.is_optional or self._is_caught(use.node):
                continue
            if keys.is_inspected(use) or (keys.is_named_elsewhere(use) and keys.tests(use)):
                continue
            part = Part(f"{holder.path}.{use.key}", holder.schema["properties"][use.key], holder.schema)
            is_sure = keys.is_direct(use) or always_runs(self._code, use.node)
            found.append(Unchecked(use.node, part, is_sure and not use.may_be_implied))
        return found

    def beyond_mypy(self) -> list[ast.expr]:
        """The values that mypy must not judge: it knows of no proxy, and would repeat each misuse."""
        found = [misuse.node.value for misuse in self.misuses if isinstance(misuse.node, _Access)]
        for attribute in self._code.nodes(ast.Attribute):
            if attribute.attr in _OF_PROXIES or self._context.values.lookup(attribute):
                holder = self._context.values.of(attribute.value)
                if holder and holder.origin == "schema" and holder.types & {"object", "array"}:
                    found.append(attribute.value)
        return list(dict.fromkeys(found))

    def _unknown_keys(self) -> Iterator[Misuse]:
        for use in without_echoes([use for use in self._context.key_uses.all if use.is_unknown]):
            members = _MEMBERS if isinstance(use.node, ast.Attribute) else _NO_MEMBERS
            part = self.parts.of(use.value)
            if part and (absent := why_absent(part, use.key, members)):
                yield Misuse(use.node, part, *absent, "this is never there", self._surely_raises(use))

    def _surely_raises(self, use: KeyUse) -> bool:
        keys = self._context.key_uses
        if not use.raises or self._is_caught(use.node):
            return False
        return keys.is_direct(use) or not keys.is_behind_a_test(use)

    def _members_of_other_types(self) -> Iterator[Misuse]:
        """A key or an attribute that is asked of a string, a number, a boolean or an array."""
        accesses: list[_Access] = [*self._code.nodes(ast.Attribute)]
        accesses += [node for node in self._code.nodes(ast.Subscript) if isinstance(node.ctx, ast.Load)]
        for node in accesses:
            part = self.parts.at(node.value)
            if part is None or type_of(part.schema) == "object":
                continue
            if isinstance(node, ast.Attribute):
                absent = why_absent(part, node.attr, _MEMBERS)
            else:
                key = string_in(node.slice)
                absent = None if key is None else why_absent(part, key, _NO_MEMBERS)
            if absent:
                yield Misuse(node, part, *absent, "this is never there", self._surely_fails(node))

    def _objects_as_text(self) -> Iterator[Misuse]:
        for call in self._code.calls(*_WANT_TEXT):
            part = self.parts.at(call.args[0]) if call.args else None
            if part and type_of(part.schema) == "object":
                message = f"`{part.path}` is an object in the schema, but is used as a string"
                yield Misuse(
                    call.args[0], part, message, take_one(part), "this call raises", self._surely_fails(call)
                )

    def _surely_fails(self, node: ast.expr) -> bool:
        """A helper may have a branch for a type that it is never given."""
        if self._is_caught(node):
            return False
        function = self._code.function_around(node)
        return function is None or not function.args.args or always_runs(self._code, node)

    def _is_caught(self, node: ast.expr) -> bool:
        raised = ("KeyError", "LookupError", "AttributeError", "TypeError")
        return bool(self._code.caught(node)) or is_handled(self._code, node, *raised)
