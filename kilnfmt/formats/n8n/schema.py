"""How n8n reads a tool's schema, or makes one from a JSON example.

It turns the schema into a zod parser, which is not quite JSON Schema.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from kilnfmt.core.graph import grouped
from kilnfmt.core.model import Pointer
from kilnfmt.core.schema import (
    BRANCHING,
    Schema,
    children,
    json_type,
    map_children,
    properties_of,
    subschemas,
    union_of,
)

# The subschemas that n8n reads. It also takes a list for `items`, which `modernised` makes `prefixItems`.
_READ = ("properties", "items", "additionalProperties", *BRANCHING)
_COMBINERS = frozenset({*BRANCHING, "not", "if", "$ref"})


def modernised(schema: Any) -> Any:
    """The schema in Draft 2020-12, where it uses the older forms and the dialects that n8n accepts."""
    if not isinstance(schema, dict):
        return schema
    new = {key: value for key, value in schema.items() if key != "$schema"}
    if isinstance(new.get("items"), list):
        new["prefixItems"] = new.pop("items")
    _modernise_bounds(new)
    _modernise_required(new)
    new = map_children(new, modernised, (*_READ, "prefixItems"))
    if isinstance(new.get("pattern"), str):  # JavaScript's way to name a group.
        new["pattern"] = re.sub(r"(?<!\\)\(\?<(?=\w)", "(?P<", new["pattern"])
    is_nullable = new.pop("nullable", None) is True
    return _or_null(new) if is_nullable else new


def _modernise_bounds(schema: Schema) -> None:
    """In Draft 4, `exclusiveMinimum` is a flag beside `minimum`."""
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool):
            is_exclusive = schema.pop(exclusive)
            if is_exclusive and bound in schema:
                schema[exclusive] = schema.pop(bound)


def _modernise_required(schema: Schema) -> None:
    """In Draft 3, `required` is a flag on each property."""
    if isinstance(schema.get("required"), bool):
        del schema["required"]
    flagged = [
        name
        for (_, name), child in children(schema, ["properties"])
        if isinstance(child, dict) and child.get("required") is True
    ]
    if flagged:
        schema.setdefault("required", flagged)


def _or_null(schema: Schema) -> Schema:
    """OpenAPI's `nullable`, as JSON Schema says it."""
    if schema.keys() & (_COMBINERS | {"const"}):
        notes = {key: schema.pop(key) for key in ("description", "default") if key in schema}
        return {**union_of([schema, {"type": "null"}]), **notes}
    types = schema.get("type")
    if isinstance(types, str):
        types = [types]
    if isinstance(types, list) and "null" not in types:
        schema["type"] = [*types, "null"]
    if isinstance(values := schema.get("enum"), list) and None not in values:
        schema["enum"] = [*values, None]
    return schema


def parts_of(schema: Any) -> Iterator[tuple[Pointer, Schema]]:
    """The schema and all that n8n reads inside it, each with its place."""
    return subschemas(schema, _READ)


def type_of(schema: Any) -> str | None:
    """The one JSON type that the schema allows, with "integer" as "number"; None if it leaves doubt."""
    if not isinstance(schema, dict) or schema.keys() & _COMBINERS:
        return None
    kind = "number" if schema.get("type") == "integer" else schema.get("type")
    return kind if kind in ("string", "number", "boolean", "array", "object") else None


def drops_other_keys(schema: Any) -> bool:
    """Whether the code is sure to see no keys but those under `properties`."""
    return (
        type_of(schema) == "object"
        and isinstance(schema.get("properties"), dict)
        and schema.get("additionalProperties", False) is False
        and not schema.get("patternProperties")
    )


def is_optional(schema: Any, key: str) -> bool:
    required = schema.get("required")
    return not (key in defaults_of(schema) or (isinstance(required, list) and key in required))


def as_parsed(schema: Any, value: Any) -> Any:
    """A valid value as the code gets it: with defaults filled in, and without keys that are not listed."""
    if isinstance(schema, dict) and isinstance(schema.get("type"), list):
        schema = schema | {"type": json_type(value)}
    if isinstance(value, list) and type_of(schema) == "array":
        return [as_parsed(schema.get("items"), item) for item in value]
    if isinstance(value, dict) and type_of(schema) == "object":
        return _parsed_object(schema, value)
    return value


def _parsed_object(schema: Schema, value: dict[str, Any]) -> dict[str, Any]:
    listed = properties_of(schema)
    filled = value | {key: default for key, default in defaults_of(schema).items() if key not in value}
    if drops_other_keys(schema):
        filled = {key: item for key, item in filled.items() if key in listed}
    return {key: as_parsed(listed.get(key), item) for key, item in filled.items()}


def defaults_of(schema: Any) -> dict[str, Any]:
    properties = properties_of(schema).items()
    return {key: own["default"] for key, own in properties if isinstance(own, dict) and "default" in own}


def schema_from_example(samples: list[Any], *, all_required: bool) -> Schema:
    """The schema that n8n makes of `samples`, the values that stand at one place in a JSON example."""
    kinds = dict.fromkeys(map(kind_of, samples))
    options = [_schema_of_kind(kind, _of_kind(kind, samples), all_required) for kind in kinds]
    return dict(union_of(options))


def _schema_of_kind(kind: str, samples: list[Any], all_required: bool) -> Schema:
    schema: Schema = {"type": kind}
    if kind == "array":
        schema |= _array_keywords([item for items in samples for item in items], all_required)
    elif kind == "object":
        values = grouped(pair for sample in samples for pair in sample.items())
        schema["properties"] = {
            key: schema_from_example(values[key], all_required=all_required) for key in values
        }
        if all_required and values:
            schema["required"] = list(values)
    return schema


def kind_of(value: Any) -> str:
    """Its JSON type as JavaScript sees it, where an integer is a number."""
    return json_type(value).replace("integer", "number")


def _array_keywords(items: list[Any], all_required: bool) -> Schema:
    kinds = set(map(kind_of, items))
    if kinds == {"array"}:
        return {"items": {"type": "array"}}
    if not kinds or "array" in kinds:
        return {"items": {}}
    if len(kinds) > 1:
        return _mixed_array_keywords(items)
    schema = schema_from_example(items, all_required=all_required)
    if kinds == {"object"} and not all_required and (repeated := _repeated_keys(items)):
        schema["required"] = repeated
    return {"items": schema}


def _mixed_array_keywords(items: list[Any]) -> Schema:
    # n8n wants an item to match exactly one entry of a list that has one for each item of the example,
    # and one more for the first unless that is an object. So a type that is listed twice never passes.
    counts = Counter(map(kind_of, items))
    first = kind_of(items[0])
    if first != "object":
        counts[first] += 1
    if choices := [{"type": kind} for kind, count in counts.items() if count == 1]:
        return {"items": union_of(choices)}
    return {"items": {"type": first}, "maxItems": 0}


def _repeated_keys(objects: list[dict[str, Any]]) -> list[str]:
    counts = Counter(key for each in objects for key in each)
    return [key for key, count in counts.items() if count > 1]


def _of_kind(kind: str, values: list[Any]) -> list[Any]:
    return [value for value in values if kind_of(value) == kind]
