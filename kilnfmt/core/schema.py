"""JSON Schema: its types, the walk of its subschemas, and validation. A remote `$ref` is never fetched.

This is the one module that knows which keywords hold subschemas. The walk takes any JSON value, and passes
over what is malformed. Code that models a host which reads only some keywords gives those as `keywords`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from kilnfmt.core.model import Pointer

if TYPE_CHECKING:
    from jsonschema import Draft202012Validator

Schema = dict[str, Any]

PYTHON_TYPES = {
    "string": "str",
    "integer": "int",
    "number": "float",
    "boolean": "bool",
    "array": "list",
    "object": "dict",
    "null": "None",
}
"""Each JSON type, and the name of what Python parses it into."""
JSON_TYPES = {python: json for json, python in PYTHON_TYPES.items()}

UNIONS = ("anyOf", "oneOf")
BRANCHING = (*UNIONS, "allOf")
"""Each holds a list of schemas for the same value: its branches."""
CONDITIONAL = ("if", "then", "else")
DEFINITIONS = ("$defs", "definitions")

# The keywords that hold subschemas: in an object, in a list, or just one.
_BY_NAME = frozenset({"properties", "patternProperties", "dependentSchemas", *DEFINITIONS})
_BY_INDEX = frozenset({"prefixItems", *BRANCHING})
_SINGLE = frozenset({"items", "additionalProperties", "contains", "not", *CONDITIONAL})

_ALWAYS_MET = frozenset({"description", "title", "format", "default", "examples", "$defs"})


def json_type(value: object) -> str:
    """The JSON type of a parsed value, or "any" for what JSON cannot hold."""
    return JSON_TYPES.get("None" if value is None else type(value).__name__, "any")


def types_of(schema: Any) -> list[str]:
    """Those of its own `type`, which may be one or a list."""
    types = schema.get("type") if isinstance(schema, dict) else None
    return [kind for kind in (types if isinstance(types, list) else [types]) if isinstance(kind, str)]


def type_keyword(types: list[str]) -> str | list[str]:
    """The value of `type` that allows these: one name alone, or a list of several."""
    return types[0] if len(types) == 1 else types


def properties_of(schema: Any) -> dict[str, Any]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    return properties if isinstance(properties, dict) else {}


def children(schema: Any, keywords: Iterable[str] | None = None) -> list[tuple[Pointer, Any]]:
    """The schemas directly inside `schema`, booleans too, each with the steps that lead to it.

    They come in the order of `keywords`, or else in that of the schema.
    """
    found: list[tuple[Pointer, Any]] = []
    if not isinstance(schema, dict):
        return found
    for keyword in schema if keywords is None else keywords:
        if keyword in _BY_NAME and isinstance(schema.get(keyword), dict):
            found += [((keyword, name), child) for name, child in schema[keyword].items()]
        elif keyword in _BY_INDEX and isinstance(schema.get(keyword), list):
            found += [((keyword, index), child) for index, child in enumerate(schema[keyword])]
        elif keyword in _SINGLE and keyword in schema:
            found.append(((keyword,), schema[keyword]))
    return found


def subschemas(
    schema: Any, keywords: tuple[str, ...] | None = None, pointer: Pointer = ()
) -> Iterator[tuple[Pointer, Schema]]:
    """The schema and every schema inside it, parents first. Data, such as a `default`, is not searched."""
    if isinstance(schema, dict):
        yield pointer, schema
        for steps, child in children(schema, keywords):
            yield from subschemas(child, keywords, pointer + steps)


def map_children(schema: Schema, change: Callable[[Any], Any], keywords: Iterable[str]) -> Schema:
    """A copy of `schema` in which each child under `keywords` is replaced by `change(child)`."""
    changed = dict(schema)
    for keyword in keywords:
        held = schema.get(keyword)
        if keyword in _BY_NAME and isinstance(held, dict):
            changed[keyword] = {name: change(child) for name, child in held.items()}
        elif keyword in _BY_INDEX and isinstance(held, list):
            changed[keyword] = [change(child) for child in held]
        elif keyword in _SINGLE and keyword in schema:
            changed[keyword] = change(held)
    return changed


def branches(schema: Schema, *keywords: str) -> list[Any]:
    """The branches under these of the `BRANCHING` keywords."""
    found = []
    for keyword in keywords:
        if isinstance(held := schema.get(keyword), list):
            found += held
    return found


def union_of(options: list[Any]) -> Any:
    """A schema that allows what any of `options` does."""
    return options[0] if len(options) == 1 else {"anyOf": options}


def options_of(schema: Schema) -> list[Any]:
    """The reverse of `union_of`: the branches of its `anyOf`, or else the schema alone."""
    return branches(schema, "anyOf") or [schema]


def union_types(schema: Schema) -> list[str]:
    """The types of all its `options_of`, each once."""
    return list(dict.fromkeys(kind for option in options_of(schema) for kind in types_of(option)))


def reference_steps(reference: Any) -> tuple[str, ...]:
    """The keys that a `#/...` reference names. Any other value has none."""
    if not isinstance(reference, str) or not reference.startswith("#/"):
        return ()
    if "%" in reference:
        from urllib.parse import unquote

        reference = unquote(reference)
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in reference.split("/")[1:])


def resolve(root: Any, reference: Any) -> Any:
    """What the value of a `$ref` points at within `root`, or None."""
    steps = reference_steps(reference)
    if not steps:
        return root if reference == "#" else None
    target = root
    for step in steps:
        if isinstance(target, list) and step.isdecimal() and len(step) < 9 and int(step) < len(target):
            target = target[int(step)]
        elif isinstance(target, dict):
            target = target.get(step)
        else:
            return None
    return target


class SchemaFault(NamedTuple):
    message: str
    hint: str
    pointer: Pointer


def schema_fault(schema: Any) -> SchemaFault | None:
    """Why `schema` is not valid under Draft 2020-12, if it is not."""
    if _is_plainly_valid(schema):
        return None
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        pointer = tuple(error.absolute_path)
        message = error.message
        hint = "correct the schema at this place"
        if pointer[-1:] == ("type",) and isinstance(error.instance, str):
            message = f"{error.instance!r} is not a JSON type"
            meant = JSON_TYPES.get(error.instance)
            hint = f'write "{meant}"' if meant else f"use one of {', '.join(sorted(PYTHON_TYPES))}"
        return SchemaFault(message if len(message) < 200 else f"...{message[-197:]}", hint, pointer)
    except (RecursionError, OverflowError):
        return SchemaFault("it is too complex to validate", "flatten it with $ref", ())
    return None


def validator(schema: Any) -> Draft202012Validator:
    """A validator that knows only `schema` itself: jsonschema's default one would fetch a remote `$ref`."""
    from jsonschema import Draft202012Validator
    from referencing import Registry

    return Draft202012Validator(schema, registry=Registry())


def plainly_accepts(schema: Any, value: Any) -> bool:
    """Whether `value` fits `schema` at sight. False means only that jsonschema must decide."""
    return schema is True or (_is_plainly_valid(schema) and _fits(schema, value))


def _fits(schema: Any, value: Any) -> bool:
    if isinstance(schema, bool):
        return schema
    return all(_fits_keyword(schema, keyword, value) for keyword in schema)


def _fits_keyword(schema: Schema, keyword: str, value: Any) -> bool:
    if keyword in _ALWAYS_MET:
        return True
    kind = json_type(value)
    if keyword == "type":
        types = types_of(schema)
        return kind in types or (kind == "integer" and "number" in types)
    if keyword == "anyOf":
        return any(_fits(option, value) for option in schema[keyword])
    if kind == "object":
        return _object_fits_keyword(schema, keyword, value)
    if keyword == "items" and kind == "array":
        return all(_fits(schema[keyword], item) for item in value)
    return _is_within(keyword, schema[keyword], kind, value)


def _object_fits_keyword(schema: Schema, keyword: str, value: dict[str, Any]) -> bool:
    listed = schema.get("properties", {})
    match keyword:
        case "properties":
            return all(_fits(listed[name], item) for name, item in value.items() if name in listed)
        case "additionalProperties":
            return all(_fits(schema[keyword], item) for name, item in value.items() if name not in listed)
        case "required":
            return all(name in value for name in schema[keyword])
    return False


def _is_within(keyword: str, bound: Any, kind: str, value: Any) -> bool:
    match keyword, kind:
        case "enum", "string":
            return value in bound
        case "minimum", "integer" | "number":
            return bool(value >= bound)
        case "maximum", "integer" | "number":
            return bool(value <= bound)
        case ("minLength", "string") | ("minItems", "array"):
            return bool(len(value) >= bound)
        case ("maxLength", "string") | ("maxItems", "array"):
            return bool(len(value) <= bound)
    return False


def _is_plainly_valid(schema: Any) -> bool:
    """Accept the common keywords at sight: jsonschema takes 0.1 s to import and 2 ms for each schema.

    False means only that jsonschema must decide.
    """
    return isinstance(schema, dict) and all(_is_plain(key, value) for key, value in schema.items())


def _is_plain(keyword: str, value: Any) -> bool:
    match keyword:
        case "type":
            names = [value] if isinstance(value, str) else value
            return _is_string_set(names) and bool(names) and PYTHON_TYPES.keys() >= set(names)
        case "description" | "title" | "format":
            return isinstance(value, str)
        case "properties" | "$defs":
            return isinstance(value, dict) and all(map(_is_plainly_valid, value.values()))
        case "items" | "additionalProperties":
            return isinstance(value, bool) or _is_plainly_valid(value)
        case "anyOf" | "oneOf" | "allOf":
            return isinstance(value, list) and bool(value) and all(map(_is_plainly_valid, value))
        case "required":
            return _is_string_set(value)
        case "enum" | "examples":
            return isinstance(value, list)
        case "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum":
            return type(value) in (int, float)
        case "minLength" | "maxLength" | "minItems" | "maxItems":
            return type(value) is int and value >= 0
    return keyword in ("default", "const")


def _is_string_set(value: Any) -> bool:
    return (
        isinstance(value, list) and all(isinstance(v, str) for v in value) and len(set(value)) == len(value)
    )
