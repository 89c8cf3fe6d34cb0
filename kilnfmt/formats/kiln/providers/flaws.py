"""Find the rows of the table in a tool's schema. Each part is looked at once, however it is referred to."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from kilnfmt.core.graph import postorder
from kilnfmt.core.model import Pointer
from kilnfmt.core.schema import resolve, subschemas, types_of
from kilnfmt.core.wording import a
from kilnfmt.formats.kiln.providers import table
from kilnfmt.formats.kiln.providers.table import Flaw

TOP_CONDITIONS = ("anyOf", "oneOf", "allOf", "not", "enum")
DEFINITIONS = ("$defs", "definitions")
_KEPT_FOR_ANTHROPIC = ("properties", "additionalProperties", "$defs")
_PARAMETER_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_SCALARS = ("string", "integer", "number", "boolean")
_UNUSUAL = frozenset({"$ref", "anyOf", "oneOf", "allOf", "not", "const", "prefixItems"})


class Spot(NamedTuple):
    """A flaw, and where it is."""

    flaw: Flaw
    pointer: Pointer
    subject: str

    def told(self, victims: str = "") -> str:
        """What is wrong, and with which providers. `victims` follows the news that requests fail."""
        flaw = self.flaw
        effects = [f"requests to {' and '.join(flaw.refused)} fail{victims}"] * bool(flaw.refused)
        effects += [f"requests to {' and '.join(flaw.doubted)} probably fail"] * bool(flaw.doubted)
        effects += [f"{table.GEMINI} is shown {flaw.shown}"] * bool(flaw.shown)
        return f"{flaw.problem.format(self.subject)}: {'; '.join(effects)}"


class _Part(NamedTuple):
    pointer: Pointer
    schema: Any


def schema_flaws(schema: Any) -> list[Spot]:
    """Takes any JSON value: what is no valid schema is another rule's to report."""
    if not isinstance(schema, dict):
        return []
    spots = list(_at_top(schema))
    if _is_plain(schema):
        return spots
    shown = list(postorder([_Part((), schema)], lambda part: _below(schema, part), lambda part: part.pointer))
    order = {part.pointer: index for index, part in enumerate(shown)}
    for part in shown:
        spots += (Spot(flaw, part.pointer, named(part.pointer)) for flaw in _in_part(schema, part, order))
        spots += _in_object(part)
    dropped: dict[str, Spot] = {}
    for pointer, inner in subschemas(schema):
        if pointer not in order and lacks_items(inner):
            spots.append(Spot(table.NO_ITEMS_ELSEWHERE, pointer, named(pointer)))
        steps = _steps(inner.get("$ref"))
        is_lost = steps and steps[0] in schema and steps[0] not in _KEPT_FOR_ANTHROPIC
        if is_lost and pointer and pointer[0] in _KEPT_FOR_ANTHROPIC:
            dropped.setdefault(steps[0], Spot(table.DROPPED_TARGET, (*pointer, "$ref"), f"`{steps[0]}`"))
    return [*spots, *dropped.values()]


def description_flaws(description: str) -> list[Spot]:
    is_long = len(description) > table.DESCRIPTION_LENGTH
    return [Spot(table.LONG_DESCRIPTION, (), f"{len(description):,}")] if is_long else []


def is_untyped(schema: dict[str, Any]) -> bool:
    """LiteLLM takes such a schema for an object's, which is right only if it speaks of properties."""
    return schema.keys().isdisjoint(("type", "anyOf", "$ref", "properties", "additionalProperties"))


def named(pointer: Pointer) -> str:
    """Such as `order.lines[]`."""
    name, steps = "", iter(pointer)
    for step in steps:
        if step in ("properties", *DEFINITIONS):
            name += f".{next(steps, '')}"
        elif step in ("items", "prefixItems", "additionalProperties"):
            name += ".*" if step == "additionalProperties" else "[]"
    return f"`{name[1:200]}`" if name.startswith(".") else "the schema"


def _is_plain(schema: Any) -> bool:
    """Clear the usual schema at sight, since a project may hold 20,000. False means only: look closer."""
    if not isinstance(schema, dict) or not _UNUSUAL.isdisjoint(schema):
        return False
    kind = schema.get("type")
    if "enum" in schema and not (
        kind == "string" and isinstance(schema["enum"], list) and all(schema["enum"])
    ):
        return False
    if kind != "object":
        is_typed = (
            _is_plain(schema.get("items")) if kind == "array" else kind in _SCALARS and "items" not in schema
        )
        return is_typed and "properties" not in schema
    properties, required = _properties(schema), schema.get("required", [])
    return (
        isinstance(required, list)
        and "strict" not in properties
        and not isinstance(schema.get("additionalProperties"), dict)
        and all(isinstance(name, str) and name in properties for name in required)
        and all(map(_is_plain, properties.values()))
    )


def _at_top(schema: dict[str, Any]) -> Iterator[Spot]:
    if isinstance(kind := schema.get("type"), str) and kind not in ("", "object"):
        yield Spot(table.NOT_AN_OBJECT, ("type",), a(kind))
    for keyword in filter(schema.__contains__, TOP_CONDITIONS):
        yield Spot(
            table.TOP_ANY_OF if keyword == "anyOf" else table.TOP_CONDITION, (keyword,), f"`{keyword}`"
        )
    for name in _properties(schema):
        if not _PARAMETER_NAME.fullmatch(name):
            yield Spot(table.PARAMETER_NAME, ("properties", name), f"`{name[:200]}`")


def _below(root: dict[str, Any], part: _Part) -> Iterator[_Part]:
    """What LiteLLM passes on to Gemini. It puts a definition in the place of all that refers to it."""
    pointer, schema = part
    if not isinstance(schema, dict):
        return
    if target := _definition(root, part):
        yield target
        return
    for name, child in _properties(schema).items():
        if name != "strict":  # It is removed before all else.
            yield _Part((*pointer, "properties", name), child)
    if "items" in schema:
        yield _Part((*pointer, "items"), schema["items"])
    if isinstance(schema.get("anyOf"), list) and not _has_own_parts(schema):
        yield from (_Part((*pointer, "anyOf", index), child) for index, child in enumerate(schema["anyOf"]))


def _in_part(root: dict[str, Any], part: _Part, order: dict[Pointer, int]) -> Iterator[Flaw]:
    pointer, schema = part
    if not isinstance(schema, dict):
        # LiteLLM examines the options of an `anyOf` only if that is inside no other.
        is_examined = pointer[-2:-1] != ("anyOf",) or "anyOf" not in pointer[:-2]
        yield from [table.BOOLEAN_SCHEMA] * (isinstance(schema, bool) and is_examined)
        return
    target, options = _definition(root, part), schema.get("anyOf")
    if target or schema.get("$ref") == "#":
        # Only in a circle does the walk finish with a part before it finishes with what that refers to.
        yield from [table.RECURSIVE] * (not target or order[target.pointer] >= order[pointer])
    elif "$ref" in schema and "type" not in schema:
        is_local = isinstance(schema["$ref"], str) and resolve(root, schema["$ref"]) is not None
        yield from [table.UNFOLLOWED_REFERENCE] * is_local
    elif lacks_items(schema):
        yield table.ONLY_PREFIX_ITEMS if "prefixItems" in schema else table.NO_ITEMS
    elif not pointer:
        return
    elif isinstance(options, list):
        is_null = len(options) == 1 and isinstance(options[0], dict) and options[0].get("type") == "null"
        yield from [table.ONLY_NULL] * (is_null and "anyOf" not in pointer)
        yield from [table.BESIDE_ANY_OF] * _has_own_parts(schema)
    elif is_untyped(schema) and ("oneOf" in schema or "allOf" in schema):
        yield table.UNTYPED_COMBINATION
    elif is_untyped(schema):
        yield table.UNTYPED_VALUES if "enum" in schema or "const" in schema else table.UNTYPED
    elif isinstance(values := schema.get("enum"), list):
        yield from (
            [table.EMPTY_VALUE] * ("" in values) if types_of(schema) == ["string"] else [table.LOST_VALUES]
        )
    elif "const" in schema:
        yield table.LOST_VALUES


def _in_object(part: _Part) -> Iterator[Spot]:
    pointer, schema = part
    if not isinstance(schema, dict) or "$ref" in schema or "anyOf" in schema:
        return
    properties, required = _properties(schema), schema.get("required")
    # Where no property is left, LiteLLM leaves out `required` too.
    is_sent = isinstance(required, list) and ("properties" not in schema or properties.keys() - {"strict"})
    names = schema["required"] if is_sent and types_of(schema) in ([], ["object"], ["object", "null"]) else []
    if "strict" in properties:
        place = (*pointer, "properties", "strict")
        yield Spot(table.REQUIRED_STRICT if "strict" in names else table.CALLED_STRICT, place, named(place))
    # At the top of a closed schema, it is an error with any provider and is reported as such.
    if pointer or schema.get("additionalProperties") is not False:
        for index, name in enumerate(names):
            if isinstance(name, str) and name not in properties:
                subject = named((*pointer, "properties", name))
                yield Spot(table.UNDEFINED_REQUIRED, (*pointer, "required", index), subject)


def _definition(root: dict[str, Any], part: _Part) -> _Part | None:
    """What a `$ref` leads to, if LiteLLM finds it: an entry of a `$defs` at the top or above the `$ref`."""
    reference = part.schema.get("$ref")
    steps = _steps(reference)
    if len(steps) < 2 or steps[-2] not in DEFINITIONS or part.pointer[: len(steps) - 2] != steps[:-2]:
        return None
    target = resolve(root, reference)
    return None if target is None or not reference.endswith(f"/{steps[-1]}") else _Part(steps, target)


def _steps(reference: Any) -> tuple[str, ...]:
    is_local = isinstance(reference, str) and reference.startswith("#/")
    steps = unquote(reference).split("/")[1:] if is_local else []
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in steps)


def lacks_items(schema: dict[str, Any]) -> bool:
    return "array" in types_of(schema) and "items" not in schema


def _has_own_parts(schema: dict[str, Any]) -> bool:
    return "properties" in schema or "items" in schema


def _properties(schema: dict[str, Any]) -> dict[str, Any]:
    return schema["properties"] if isinstance(schema.get("properties"), dict) else {}
