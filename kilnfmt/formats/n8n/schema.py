"""How n8n reads a tool's schema. It turns the schema into a zod parser, which is not quite JSON Schema."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from kilnfmt.core.model import Pointer
from kilnfmt.core.schema import BRANCHING, Schema, children, json_type, map_children, subschemas, union_of
from kilnfmt.core.schema import properties_of as properties_of  # MOVED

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
