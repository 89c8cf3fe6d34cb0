"""Boil a JSON Schema down to the kinds of value that it lets through.

The schema may be invalid, recursive or hostile. Whatever cannot be worked out becomes ANY, about
which no rule complains.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import unquote

from kilnfmt import limits
from kilnfmt.core.giving_up import give_up
from kilnfmt.core.model import Pointer
from kilnfmt.core.schema import PYTHON_TYPES, json_type, types_of
from kilnfmt.core.wording import a

_DEPTH = 16
_UNFOLDED = 6
"""A schema that refers to itself has no last level, so this many stand for it."""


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
    objects = (
        [shape for shape in shapes_of(schema) if shape.type == "object"] if isinstance(schema, dict) else []
    )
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

    def one(shape: Shape) -> str:
        if shape.values is not None and shape.type != "null":
            return " or ".join(map(repr, shape.values[:6])) + (" ..." if len(shape.values) > 6 else "")
        if shape.type == "array" and len(shape.items) == 1 and shape.items[0].type not in ("any", "null"):
            return f"an array of {shape.items[0].type}s"
        return "anything" if shape.type == "any" else a(shape.type)

    return " or ".join(dict.fromkeys(map(one, shapes))) or "nothing"


def resolve(root: Any, reference: str) -> Any:
    """What a `#/...` reference points at, or None."""
    target = root
    for step in unquote(reference).split("/")[1:]:
        step = step.replace("~1", "/").replace("~0", "~")
        if isinstance(target, list) and step.isdecimal() and len(step) < 9 and int(step) < len(target):
            target = target[int(step)]
        else:
            target = target.get(step) if isinstance(target, dict) else None
    return target if reference == "#" or reference.startswith("#/") else None


def subschemas(schema: Any, pointer: Pointer = ()) -> Iterator[tuple[Pointer, dict[str, Any]]]:
    """The schema and every schema inside it. Data, such as a `default`, is not searched."""
    if not isinstance(schema, dict):
        return
    yield pointer, schema
    for keyword, value in schema.items():
        if keyword in ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas"):
            for name, child in value.items() if isinstance(value, dict) else ():
                yield from subschemas(child, (*pointer, keyword, name))
        elif keyword in ("allOf", "anyOf", "oneOf", "prefixItems"):
            for index, child in enumerate(value if isinstance(value, list) else ()):
                yield from subschemas(child, (*pointer, keyword, index))
        elif keyword in ("items", "additionalProperties", "contains", "not", "if", "then", "else"):
            yield from subschemas(value, (*pointer, keyword))


class _Expansion:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._steps = 0

    def shapes(self, schema: Any, depth: int, followed: frozenset[str] = frozenset()) -> Shapes:
        if depth > _UNFOLDED and self._is_recursive:
            return ANY
        if depth > _DEPTH:
            if isinstance(schema, dict) and schema:
                give_up(f"a schema nests more than {_DEPTH} levels deep")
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

    def _flatten(self, schema: Any, followed: frozenset[str]) -> list[tuple[dict[str, Any], frozenset[str]]]:
        """Alternatives with no `$ref`, `allOf`, `anyOf` or `oneOf`, each with the references it took."""
        self._spend(1)
        if not isinstance(schema, dict):
            return [] if schema is False else [({}, followed)]
        parts = [self._flatten(part, followed) for part in _list(schema.get("allOf"))]
        for keyword in ("anyOf", "oneOf"):
            if branches := _list(schema.get(keyword)):
                parts.append([flat for branch in branches for flat in self._flatten(branch, followed)])
        reference = schema.get("$ref")
        if isinstance(reference, str) and reference not in followed:
            if len(followed) < limits.JSON_DEPTH:
                parts.append(self._flatten(resolve(self._root, reference), followed | {reference}))
            else:
                give_up(f"a schema leads through more than {limits.JSON_DEPTH} references")
        merged = [(schema, followed)]
        for part in parts:
            self._spend(len(merged) * len(part))
            merged = [(_both(left, right), seen | more) for left, seen in merged for right, more in part]
        return merged

    def _typed(self, schema: dict[str, Any], depth: int, followed: frozenset[str]) -> Iterator[Shape]:
        types, values = _types(schema), [schema["const"]] if "const" in schema else schema.get("enum")
        if isinstance(values, list):
            groups: dict[str, list[Any]] = {}
            for value in values:
                groups.setdefault(json_type(value), []).append(value)
            for type, group in groups.items():
                if types is None or type in types or (type == "integer" and "number" in types):
                    is_scalar = type not in ("array", "object")
                    yield Shape(type, schema, tuple(group)) if is_scalar else Shape("any", schema)
            return
        # Some providers need a type, so "anything" is often spelt as the list of them all.
        is_any = PYTHON_TYPES.keys() - {"integer"} <= set(types or ())
        for type in ["any"] if types is None or is_any else types:
            if type == "array":
                members = [*_list(schema.get("prefixItems")), schema.get("items", True)]
                # The items of a tuple-like array differ by position, which a Shape cannot say.
                items = self.shapes(members[0], depth + 1, followed) if len(members) == 1 else ANY
                yield Shape(type, schema, items=items)
            elif type == "object":
                yield self._object(schema, depth, followed)
            else:
                yield Shape(type if type in PYTHON_TYPES else "any", schema)

    def _object(self, schema: dict[str, Any], depth: int, followed: frozenset[str]) -> Shape:
        listed = schema["properties"] if isinstance(schema.get("properties"), dict) else {}
        properties = {name: self.shapes(child, depth + 1, followed) for name, child in listed.items()}
        required = frozenset(name for name in _list(schema.get("required")) if isinstance(name, str))
        extra = self.shapes(schema.get("additionalProperties", True), depth + 1, followed)
        extra = ANY if schema.get("patternProperties") else extra
        return Shape("object", schema, properties=properties, required=required, extra=extra)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > limits.SCHEMA_NODES:
            give_up(f"a schema expands to more than {limits.SCHEMA_NODES:,} parts")
            raise TooComplex


def _both(left: dict[str, Any], right: dict[str, Any]) -> dict[str, Any]:
    """One schema that asks what both ask, as far as a Shape can tell."""
    merged = right | left
    ours, theirs = _types(left), _types(right)
    if ours is not None and theirs is not None:
        whole = ["integer"] if {"integer", "number"} <= {*ours, *theirs} and _meet(ours, theirs) else []
        merged["type"] = list(dict.fromkeys([type for type in ours if type in theirs] or whole))
    merged["required"] = [*_list(left.get("required")), *_list(right.get("required"))]
    first, second = left.get("properties"), right.get("properties")
    if isinstance(first, dict) and isinstance(second, dict):
        shared = {name: {"allOf": [first[name], second[name]]} for name in first if name in second}
        merged["properties"] = first | second | shared
    return merged


def _meet(ours: list[str], theirs: list[str]) -> bool:
    return all({"integer", "number"}.intersection(types) for types in (ours, theirs))


def _types(schema: dict[str, Any]) -> list[str] | None:
    return types_of(schema) if isinstance(schema.get("type"), str | list) else None


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
