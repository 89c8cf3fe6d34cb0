"""Boil a JSON Schema down to the kinds of value that it lets through.

The schema may be invalid, recursive or hostile. Whatever cannot be worked out becomes ANY, about
which no rule complains.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from kilnfmt import limits
from kilnfmt.core.giving_up import give_up
from kilnfmt.core.schema import (
    BRANCHING,
    PYTHON_TYPES,
    UNIONS,
    Schema,
    branches,
    json_type,
    properties_of,
    resolve,
    subschemas,
    types_of,
)
from kilnfmt.core.wording import a

_MAX_DEPTH = 16
_RECURSIVE_DEPTH = 6
"""A schema that refers to itself has no last level, so this many stand for it."""
_EVERY_TYPE = frozenset(PYTHON_TYPES) - {"integer"}
_COMBINING = frozenset({*BRANCHING, "$ref"})


class TooComplex(Exception):
    """Expanding the schema's references and unions takes more than `limits.SCHEMA_NODES` steps."""


class Shape(NamedTuple):
    type: str
    """A JSON type, or "any"."""
    keywords: Mapping[str, Any] = {}
    """The schema's own keywords, with its `$ref` and `allOf` merged in."""
    values: tuple[Any, ...] | None = None
    """The only values allowed, if it lists them."""
    items: tuple["Shape", ...] = ()
    properties: Mapping[str, tuple["Shape", ...]] = {}
    required: frozenset[str] = frozenset()
    extra: tuple["Shape", ...] = ()
    """What properties that are not listed may hold."""

    @property
    def is_closed(self) -> bool:
        shut = False in (
            self.keywords.get("additionalProperties"),
            self.keywords.get("unevaluatedProperties"),
        )
        return shut and not self.keywords.get("patternProperties")

    @property
    def invites_extras(self) -> bool:
        """Whether it says that there may be other properties, rather than only failing to forbid them."""
        return (
            bool(self.keywords.get("patternProperties"))
            or self.keywords.get("additionalProperties", False) is not False
        )


Shapes = tuple[Shape, ...]
"""Alternatives. With none, no value is allowed."""
ANY: Shapes = (Shape("any"),)


def shapes_of(schema: Any) -> Shapes:
    return _Expansion(schema).shapes(schema, 0)


def arguments_of(schema: Any) -> Shape | None:
    """A tool's arguments as one object: every property of any alternative, required if all require it."""
    if not isinstance(schema, dict):
        return None
    objects = [shape for shape in shapes_of(schema) if shape.type == "object"]
    if not objects or not isinstance(schema.get("properties"), dict):
        return None
    properties: dict[str, Shapes] = {}
    for shape in objects:
        for name, shapes in shape.properties.items():
            known = properties.get(name, ())
            properties[name] = (*known, *(new for new in shapes if new not in known))
    required = frozenset.intersection(*(shape.required for shape in objects))
    return objects[0]._replace(properties=properties, required=required)


def known_arguments(schema: Any) -> Shape | None:
    """The same, but None also for a schema that is too complex to follow, which `check` reports."""
    try:
        return arguments_of(schema)
    except TooComplex:
        return None


def describe(shapes: Shapes) -> str:
    """Such as "an array of strings or null"."""
    return " or ".join(dict.fromkeys(map(_describe_one, shapes))) or "nothing"


def _describe_one(shape: Shape) -> str:
    if shape.values is not None and shape.type != "null":
        shown = " or ".join(map(repr, shape.values[:6]))
        return f"{shown} ..." if len(shape.values) > 6 else shown
    if shape.type == "array" and len(shape.items) == 1 and shape.items[0].type not in ("any", "null"):
        return f"an array of {shape.items[0].type}s"
    return "anything" if shape.type == "any" else a(shape.type)


_Alternative = tuple[Schema, frozenset[str]]
"""A schema whose branches and `$ref` are merged into it, and the references that this followed."""


class _Expansion:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._steps = 0

    def shapes(self, schema: Any, depth: int, followed: frozenset[str] = frozenset()) -> Shapes:
        if depth > _RECURSIVE_DEPTH and self._is_recursive:
            return ANY
        if depth > _MAX_DEPTH:
            if isinstance(schema, dict) and schema:
                give_up(f"a schema nests more than {_MAX_DEPTH} levels deep")
            return ANY
        alternatives = self._flatten(schema, followed)
        return tuple(shape for flat, seen in alternatives for shape in self._typed(flat, depth, seen))

    @cached_property
    def _is_recursive(self) -> bool:
        from graphlib import CycleError, TopologicalSorter

        def references(schema: Any) -> set[str]:
            return {part["$ref"] for _, part in subschemas(schema) if isinstance(part.get("$ref"), str)}

        graph = {each: references(resolve(self._root, each)) for each in references(self._root)}
        try:
            TopologicalSorter(graph).prepare()
        except CycleError:
            return True
        return False

    def _flatten(self, schema: Any, followed: frozenset[str]) -> list[_Alternative]:
        """One alternative for each way to choose among the schema's unions."""
        self._spend(1)
        if not isinstance(schema, dict):
            return [] if schema is False else [({}, followed)]
        merged = [(schema, followed)]
        if _COMBINING.isdisjoint(schema):
            return merged
        for choices in self._conditions(schema, followed):
            self._spend(len(merged) * len(choices))
            merged = [(_both(left, right), seen | more) for left, seen in merged for right, more in choices]
        return merged

    def _conditions(self, schema: Schema, followed: frozenset[str]) -> list[list[_Alternative]]:
        """What a value must fit beside the schema's own keywords: one alternative from each list."""
        conditions = [self._flatten(branch, followed) for branch in branches(schema, "allOf")]
        for keyword in UNIONS:
            if options := branches(schema, keyword):
                conditions.append([flat for option in options for flat in self._flatten(option, followed)])
        reference = schema.get("$ref")
        if isinstance(reference, str) and reference not in followed:
            if len(followed) < limits.JSON_DEPTH:
                conditions.append(self._flatten(resolve(self._root, reference), followed | {reference}))
            else:
                give_up(f"a schema leads through more than {limits.JSON_DEPTH} references")
        return conditions

    def _typed(self, schema: Schema, depth: int, followed: frozenset[str]) -> Iterator[Shape]:
        """A shape for each type that one alternative allows."""
        types = _types(schema)
        values = [schema["const"]] if "const" in schema else schema.get("enum")
        if isinstance(values, list):
            yield from _enumerated(schema, types, values)
        # Some providers need a type, so "anything" is often spelt as the list of them all.
        elif types is None or _EVERY_TYPE.issubset(types):
            yield Shape("any", schema)
        else:
            for type in types:
                if type == "array":
                    yield self._array(schema, depth, followed)
                elif type == "object":
                    yield self._object(schema, depth, followed)
                else:
                    yield Shape(type if type in PYTHON_TYPES else "any", schema)

    def _array(self, schema: Schema, depth: int, followed: frozenset[str]) -> Shape:
        if _list(schema.get("prefixItems")):
            # The items of a tuple-like array differ by position, which a Shape cannot say.
            return Shape("array", schema, items=ANY)
        return Shape("array", schema, items=self.shapes(schema.get("items", True), depth + 1, followed))

    def _object(self, schema: Schema, depth: int, followed: frozenset[str]) -> Shape:
        listed = properties_of(schema)
        properties = {name: self.shapes(child, depth + 1, followed) for name, child in listed.items()}
        required = frozenset(name for name in _list(schema.get("required")) if isinstance(name, str))
        extra = self.shapes(schema.get("additionalProperties", True), depth + 1, followed)
        if schema.get("patternProperties"):
            extra = ANY
        return Shape("object", schema, properties=properties, required=required, extra=extra)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > limits.SCHEMA_NODES:
            give_up(f"a schema expands to more than {limits.SCHEMA_NODES:,} parts")
            raise TooComplex


def _enumerated(schema: Schema, types: list[str] | None, values: list[Any]) -> Iterator[Shape]:
    """A shape for each type among the `values` of an `enum` that `types` allows."""
    by_type: dict[str, list[Any]] = {}
    for value in values:
        by_type.setdefault(json_type(value), []).append(value)
    for type, group in by_type.items():
        if types is None or type in types or (type == "integer" and "number" in types):
            is_scalar = type not in ("array", "object")
            yield Shape(type, schema, tuple(group)) if is_scalar else Shape("any", schema)


def _both(left: Schema, right: Schema) -> Schema:
    """One schema that asks what both ask, as far as a Shape can tell."""
    merged = right | left
    ours, theirs = _types(left), _types(right)
    if ours is not None and theirs is not None:
        merged["type"] = _common_types(ours, theirs)
    merged["required"] = [*_list(left.get("required")), *_list(right.get("required"))]
    first, second = left.get("properties"), right.get("properties")
    if isinstance(first, dict) and isinstance(second, dict):
        shared = {name: {"allOf": [first[name], second[name]]} for name in first if name in second}
        merged["properties"] = first | second | shared
    return merged


def _common_types(ours: list[str], theirs: list[str]) -> list[str]:
    if common := [type for type in ours if type in theirs]:
        return list(dict.fromkeys(common))
    # Every integer is a number too.
    numeric = {"integer", "number"}
    return ["integer"] if numeric.intersection(ours) and numeric.intersection(theirs) else []


def _types(schema: Schema) -> list[str] | None:
    return types_of(schema) if isinstance(schema.get("type"), str | list) else None


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
