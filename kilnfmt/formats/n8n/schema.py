"""How n8n reads a tool's schema. It turns the schema into a zod parser, which is not quite JSON Schema."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from kilnfmt.core.model import Pointer
from kilnfmt.core.schema import json_type

_COMBINERS = frozenset({"anyOf", "oneOf", "allOf", "not", "if", "$ref"})


def modernised(schema: Any) -> Any:
    """The schema in Draft 2020-12, where it uses the older forms and the dialects that n8n accepts."""
    if isinstance(schema, list):
        return list(map(modernised, schema))
    if not isinstance(schema, dict):
        return schema
    new = {key: value for key, value in schema.items() if key != "$schema"}
    if isinstance(new.get("required"), bool):
        del new["required"]
    if isinstance(new.get("items"), list):
        new["prefixItems"] = new.pop("items")
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(new.get(exclusive), bool) and new.pop(exclusive) and bound in new:
            new[exclusive] = new.pop(bound)
    if "required" not in new and (marked := [key for key in properties_of(new) if _is_marked(new, key)]):
        new["required"] = marked
    for key in new.keys() & {"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"}:
        new[key] = modernised(new[key])
    if properties_of(new):
        new["properties"] = {key: modernised(value) for key, value in new["properties"].items()}
    if isinstance(new.get("pattern"), str):  # JavaScript's way to name a group.
        new["pattern"] = re.sub(r"(?<!\\)\(\?<(?=\w)", "(?P<", new["pattern"])
    return _or_null(new) if new.pop("nullable", None) is True else new


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    """OpenAPI's `nullable`, as JSON Schema says it."""
    if schema.keys() & (_COMBINERS | {"const"}):
        notes = {key: schema.pop(key) for key in ("description", "default") if key in schema}
        return {"anyOf": [schema, {"type": "null"}]} | notes
    for key, null in (("type", "null"), ("enum", None)):
        listed = [schema[key]] if key == "type" and isinstance(schema.get(key), str) else schema.get(key)
        if isinstance(listed, list) and null not in listed:
            schema[key] = [*listed, null]
    return schema


def parts_of(schema: Any, at: Pointer = ()) -> Iterator[tuple[Pointer, dict[str, Any]]]:
    """The schema and all that n8n reads inside it, each with its place."""
    if not isinstance(schema, dict):
        return
    yield at, schema
    for key, own in properties_of(schema).items():
        yield from parts_of(own, (*at, "properties", key))
    for key in ("items", "additionalProperties"):
        yield from parts_of(schema.get(key), (*at, key))
    for key in ("anyOf", "oneOf", "allOf"):
        for index, option in enumerate(schema[key] if isinstance(schema.get(key), list) else ()):
            yield from parts_of(option, (*at, key, index))


def properties_of(schema: Any) -> dict[str, Any]:
    found = schema.get("properties") if isinstance(schema, dict) else None
    return found if isinstance(found, dict) else {}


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
    if not isinstance(value, dict) or type_of(schema) != "object":
        return value
    known, drops = properties_of(schema), drops_other_keys(schema)
    value = value | {key: default for key, default in defaults_of(schema).items() if key not in value}
    return {key: as_parsed(known.get(key), item) for key, item in value.items() if key in known or not drops}


def defaults_of(schema: Any) -> dict[str, Any]:
    properties = properties_of(schema).items()
    return {key: own["default"] for key, own in properties if isinstance(own, dict) and "default" in own}


def _is_marked(schema: Any, key: str) -> bool:
    own = schema["properties"][key]
    return isinstance(own, dict) and own.get("required") is True
