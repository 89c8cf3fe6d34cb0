"""Judge what code takes from `query` against the schema. A module for each language finds the uses."""

import ast
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from kilnfmt.core.schema import properties_of
from kilnfmt.core.wording import a, did_you_mean
from kilnfmt.formats.n8n.node import CodeTool
from kilnfmt.formats.n8n.schema import drops_other_keys, is_optional, modernised, type_of
from kilnfmt.languages.javascript.nodes import Node


class Part(NamedTuple):
    """`query`, or a value inside it."""

    path: str
    schema: Any
    optional_in: Any = None
    """The schema of the object that may lack it."""


class Misuse(NamedTuple):
    node: Node | ast.AST
    part: Part
    message: str
    hint: str
    label: str
    is_fatal: bool
    """False where the code has a fallback."""


class Unchecked(NamedTuple):
    """A place where an optional value is used as if it were sure to be there."""

    node: Node | ast.AST
    part: Part
    is_fatal: bool = True


def whole_query(tool: CodeTool) -> Part | None:
    if not tool.has_schema:
        return Part("query", {"type": "string"})
    if tool.schema is None or is_schema_as_example(tool):
        return None
    return Part("query", modernised(tool.schema))


def is_schema_as_example(tool: CodeTool) -> bool:
    example = tool.schema_json if tool.from_example else None
    return bool(properties_of(example)) and tool.schema_json.get("type") == "object"


def inside(part: Part, key: str) -> Part | None:
    """The property of that name, if the schema describes one."""
    if type_of(part.schema) != "object" or key not in properties_of(part.schema):
        return None
    optional_in = part.schema if is_optional(part.schema, key) else None
    return Part(f"{part.path}.{key}", part.schema["properties"][key], optional_in)


def why_absent(part: Part, key: str, members: Mapping[str, Collection[str]]) -> tuple[str, str] | None:
    """A message and a hint, if the part is sure to lack `key`. `members` holds each type's own names."""
    kind = type_of(part.schema)
    if kind is None or key in members[kind] or inside(part, key):
        return None
    if part.path == "query" and kind == "string":
        hint = f"turn on Specify Input Schema and declare `{key}`, or parse the string first"
        return f"`query` is a string, as the node has no input schema, so it has no `{key}`", hint
    if kind != "object":
        message = f"`{part.path}` is {a(kind)} in the schema, so it has no `{key}`"
        return message, "change the code or the schema"
    return _why_dropped(part, key, members) if drops_other_keys(part.schema) else None


def _why_dropped(part: Part, key: str, members: Mapping[str, Collection[str]]) -> tuple[str, str]:
    nearest = did_you_mean(key, properties_of(part.schema))
    if key in members["string"] and not nearest:
        return f"`{part.path}` is an object in the schema, not a string, so it has no `{key}`", take_one(part)
    hint = nearest or f"add `{key}` to the schema"
    return f"the schema gives `{part.path}` no `{key}`, and n8n drops what it does not list", hint


def take_one(part: Part) -> str:
    return f"use one of its properties, such as `{next(iter(properties_of(part.schema)), 'name')}`"
