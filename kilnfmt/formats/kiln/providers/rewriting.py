"""Rewrite a schema that kilnfmt is about to write, so that every provider takes it."""

import copy
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kilnfmt.core.model import Pointer
from kilnfmt.core.schema import json_type, resolve, subschemas, types_of
from kilnfmt.core.wording import first_few
from kilnfmt.formats.kiln.providers.flaws import (
    DEFINITIONS,
    TOP_CONDITIONS,
    is_untyped,
    lacks_items,
    named,
    schema_flaws,
)

Schema = dict[str, Any]

_NOT_ARRAYS = ("string", "number", "boolean", "object", "null")
_NESTED_ARRAYS = 3
_CONDITIONAL = ("if", "then", "else")
_ALTERNATIVES = ("anyOf", "oneOf", "allOf")
# With these, to move a part or to add one changes what others mean.
_FRAGILE = ("$id", "$anchor", "$dynamicAnchor", "$dynamicRef", "unevaluatedItems", "unevaluatedProperties")


class Rewritten(NamedTuple):
    schema: Schema
    notes: list[str]
    """Where it now accepts less than it did, or holds a condition that a model may not see."""


def for_all_providers(original: Mapping[str, Any]) -> Rewritten:
    """`original` must be valid. One that no provider minds comes back as it is, and so may a hopeless one."""
    schema, notes = copy.deepcopy(dict(original)), list[str]()
    found = ((at, key) for at, part in subschemas(schema) for key in _FRAGILE if key in part)
    is_fragile = any(at or key != "$id" for at, key in found)
    if is_fragile or all(spot.flaw.is_slight for spot in schema_flaws(schema)):
        return Rewritten(schema, [])
    _gather_definitions(schema)
    notes += _lower_conditions(schema)
    narrowed = [named(pointer) for pointer in _mend(schema, ())]
    for part in [part for _, part in subschemas(schema) if lacks_items(part)]:
        part["items"] = {}  # What is left lies where Gemini does not look.
    if narrowed:
        notes.append(
            f"Providers need a type for everything, so all types are now listed for "
            f"{first_few(list(dict.fromkeys(narrowed)))}. Arrays nested more than {_NESTED_ARRAYS} deep "
            "no longer fit there. Narrow the types if you can."
        )
    return Rewritten(schema, notes)


def _gather_definitions(schema: Schema) -> None:
    """Make each reference lead to an entry of `$defs`, the one kind that LiteLLM passes on or follows."""
    definitions, names = dict(schema.get("$defs", {})), dict[str, str]()
    referrers = [part for _, part in subschemas(schema) if part.get("$ref", "").startswith("#/")]
    targets = [resolve(schema, part["$ref"]) for part in referrers]
    for part, target in zip(referrers, targets, strict=True):
        if target is None or re.fullmatch(r"#/\$defs/[^/%~]+", reference := part["$ref"]):
            continue
        if reference not in names:
            name = re.sub(r"\W", "_", reference.rpartition("/")[2], flags=re.ASCII)
            names[reference] = f"{name}_{len(definitions)}" if name in definitions or not name else name
            definitions[names[reference]] = target
        part["$ref"] = f"#/$defs/{names[reference]}"
    if names:
        schema.pop("definitions", None)
        schema["$defs"] = {name: copy.deepcopy(definition) for name, definition in definitions.items()}


def _lower_conditions(schema: Schema) -> Iterator[str]:
    """Under an `if` that always holds, a condition means the same, and is no longer at the top level."""
    if not (conditions := [keyword for keyword in TOP_CONDITIONS if keyword in schema]):
        return
    properties, found = schema.setdefault("properties", {}), dict[str, list[Any]]()
    is_open = schema.get("additionalProperties", True) is True and "patternProperties" not in schema
    for branch in (branch for keyword in _ALTERNATIVES if is_open for branch in schema.get(keyword, ())):
        branch = resolve(schema, branch["$ref"]) if isinstance(branch, dict) and "$ref" in branch else branch
        for name, part in branch.get("properties", {}).items() if isinstance(branch, dict) else ():
            if name not in properties and part not in found.setdefault(name, []):
                found[name].append(copy.deepcopy(part))
    properties |= {name: parts[0] if len(parts) == 1 else {"anyOf": parts} for name, parts in found.items()}
    moved = {keyword: schema.pop(keyword) for keyword in (*conditions, *_CONDITIONAL) if keyword in schema}
    schema |= {"if": {"type": "object"}, "then": moved}
    listed = f" {first_few([f'`{name}`' for name in found])} must now fit their schemas in every case."
    yield (
        f"OpenAI refuses `{conditions[0]}` at the top of a schema, so that is now under `then`. Kiln still "
        f"enforces it, but most models are not shown it: state it in the description.{listed * bool(found)}"
    )


def _mend(schema: Schema, pointer: Pointer) -> Iterator[Pointer]:
    """Change it and its parts in place. Gives each place that now takes less than it did."""
    _respell(schema)
    is_shown = "additionalProperties" not in pointer[-1:]
    if pointer and is_shown and is_untyped(schema) and schema.keys().isdisjoint(_ALTERNATIVES):
        schema |= {"type": ["array", *_NOT_ARRAYS]}
    if "array" in types_of(schema) and schema.get("items", True) in (True, {}):
        is_bounded = schema.get("maxItems", float("inf")) <= len(schema.get("prefixItems", ()))
        schema["items"] = _anything(_NESTED_ARRAYS - 1)
        yield from [pointer] * (not is_bounded)
    if schema.get("additionalProperties") is not False and "patternProperties" not in schema:
        missing = [name for name in schema.get("required", ()) if name not in schema.get("properties", ())]
        for name in missing if is_shown and "object" in types_of(schema) else ():
            schema.setdefault("properties", {})[name] = copy.deepcopy(schema.get("additionalProperties", {}))
    for keyword, value in list(schema.items()):
        if keyword in ("properties", *DEFINITIONS, "anyOf", "prefixItems"):
            if keyword == "anyOf" and not schema.keys().isdisjoint(("type", "properties", "items")):
                continue  # These only add conditions to the type beside them.
            for step in list(value) if isinstance(value, dict) else range(len(value)):
                value[step] = {} if value[step] is True else value[step]
                if isinstance(value[step], dict):
                    yield from _mend(value[step], (*pointer, keyword, step))
        elif keyword in ("items", "additionalProperties") and isinstance(value, dict):
            yield from _mend(value, (*pointer, keyword))


def _respell(schema: Schema) -> None:
    """Say the same in keywords that Gemini is shown."""
    if "const" in schema and "enum" not in schema:
        schema["enum"] = [schema.pop("const")]
    if schema.get("enum") and "type" not in schema:
        types = list(dict.fromkeys(map(json_type, schema["enum"])))
        schema["type"] = types[0] if len(types) == 1 else types
    if schema.get("items") is False:
        length = len(schema.get("prefixItems", ()))
        schema |= {"items": {}, "maxItems": min(length, schema.get("maxItems", length))}
    if schema.get("anyOf") == [{"type": "null"}] and "type" not in schema:
        schema |= schema.pop("anyOf")[0]
    if is_untyped(schema) and len(schema.get("allOf", ())) == 1:
        schema["anyOf"] = schema.pop("allOf")
    elif is_untyped(schema) and (options := schema.get("oneOf")):
        kinds = [{"integer": "number"}.get(kind, kind) for option in options for kind in types_of(option)]
        if all(map(types_of, options)) and len(set(kinds)) == len(kinds):
            schema["anyOf"] = schema.pop("oneOf")
        elif sum("oneOf" in part for _, part in subschemas(schema)) == 1:
            # Options that may overlap need the `oneOf`. Copies within copies would double at each level.
            schema["anyOf"] = copy.deepcopy(options)
    elif is_untyped(schema) and (typed := next(filter(types_of, schema.get("allOf", ())), None)):
        schema["type"] = typed["type"]


def _anything(depth: int) -> Schema:
    """Every JSON value, short of deeper arrays: those would take a circle, which Gemini is not shown."""
    if not depth:
        return {"type": list(_NOT_ARRAYS)}
    return {"type": ["array", *_NOT_ARRAYS], "items": _anything(depth - 1)}
