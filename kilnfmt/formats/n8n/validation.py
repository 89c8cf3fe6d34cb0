"""What n8n holds a call's arguments to: a part of JSON Schema, and the `format` of a string."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any
from urllib.parse import urlsplit

from kilnfmt.core.schema import BRANCHING, Schema, branches, json_type, map_children, properties_of, types_of
from kilnfmt.formats.n8n.schema import defaults_of

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
# The keywords that n8n enforces for each type.
_KEYWORDS = {
    "object": ("properties", "additionalProperties", "patternProperties", *BRANCHING),
    "array": ("items", "prefixItems", "minItems", "maxItems"),
    "string": ("format", "pattern", "minLength", "maxLength"),
    "number": _BOUNDS,
    "integer": _BOUNDS,
}
# Unless it is an object or an array, the first of these that a schema has is all that counts.
_BEFORE_THE_TYPE = ("anyOf", "allOf", "oneOf", "not", "enum", "const")
_FOLLOWED = ("properties", "additionalProperties", "items", "prefixItems", "not", *BRANCHING)
_TIME = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?"
_AMOUNT = r"[-+]?\d+([.,]\d+)?"


def enforced(schema: Any) -> Any:
    """A valid, modernised schema without the keywords that n8n passes over, such as `$ref`."""
    if not isinstance(schema, dict):
        return schema
    kept = {keyword: schema[keyword] for keyword in _enforced_keywords(schema) if keyword in schema}
    if schema.get("type") == "object":
        kept = map_children(kept, _as_object, BRANCHING)
    kept = map_children(kept, enforced, _FOLLOWED)
    if listed := properties_of(kept):
        defaults = defaults_of(schema)
        kept["required"] = [
            key for key in schema.get("required", ()) if key in listed and key not in defaults
        ]
    return kept


def _enforced_keywords(schema: Schema) -> list[str]:
    if schema.get("type") not in ("object", "array"):
        for keyword in _BEFORE_THE_TYPE:
            if keyword in schema:
                return [keyword]
    return ["type", *(keyword for kind in types_of(schema) for keyword in _KEYWORDS.get(kind, ()))]


def _as_object(branch: Any) -> Any:
    """A branch of an object that lists properties need not repeat the type."""
    return {"type": "object"} | branch if properties_of(branch) else branch


def format_faults(schema: Any, value: Any) -> Iterator[str]:
    """Each string in `value` that lacks its format. The value must fit an `enforced` schema in all else."""
    if not isinstance(schema, dict):
        return
    if isinstance(value, str):
        if (name := schema.get("format")) in FORMATS and not _has_format(value, name):
            yield f"{value!r:.100} does not have the format `{name}`"
    elif isinstance(value, list):
        for item in value:
            yield from format_faults(schema.get("items"), item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from format_faults(properties_of(schema).get(key, schema.get("additionalProperties")), item)
    yield from _faults_in_branches(schema, value)


def _faults_in_branches(schema: Schema, value: Any) -> Iterator[str]:
    for condition in branches(schema, "allOf"):
        yield from format_faults(condition, value)
    options = branches(schema, "anyOf") or branches(schema, "oneOf")
    faults = [next(format_faults(option, value), "") for option in options if _may_hold(option, value)]
    # A union is met by any one option that has no fault.
    if faults and all(faults):
        yield faults[0]


def _may_hold(schema: Any, value: Any) -> bool:
    return not types_of(schema) or json_type(value) in types_of(schema)


def _has_format(text: str, name: str) -> bool:
    test = FORMATS[name]
    with suppress(ValueError):
        return bool(re.fullmatch(test, text, re.ASCII) if isinstance(test, str) else test(text))
    return False


def _date_followed_by(rest: str) -> Callable[[str], object]:
    return lambda text: re.fullmatch(rf"\d{{4}}-\d\d-\d\d{rest}", text) and date.fromisoformat(text[:10])


def _is_url(text: str) -> bool:
    """Only the web's own schemes need a host, and there the slashes before it may be left out."""
    scheme, _, rest = text.strip().partition(":")
    if scheme.lower() not in ("http", "https", "ftp", "ws", "wss"):
        return re.match(r"[a-zA-Z][a-zA-Z0-9+.-]*:", text.strip()) is not None
    parts = urlsplit(f"//{rest.lstrip('/')}")
    return parts.port != -1 and re.fullmatch(r"[^\s<>^|]+", parts.hostname or "") is not None


FORMATS: dict[str, str | Callable[[str], object]] = {
    "email": r"([\w'+-]+\.)*[\w'+-]+(?<!')@([a-zA-Z0-9][a-zA-Z0-9-]*\.)+[a-zA-Z]{2,}",
    "uri": _is_url,
    "uuid": r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "date": _date_followed_by(""),
    "time": _TIME,
    "date-time": _date_followed_by(rf"T{_TIME}(Z|[+-]\d\d:?\d\d)"),
    "duration": rf"[-+]?P(?=.)({_AMOUNT}[YMWD])*(T({_AMOUNT}[HMS])+)?",
    "ip": ip_address,
    "ipv4": IPv4Address,
    "ipv6": IPv6Address,
    "binary": lambda text: len(text) % 4 == 0 and re.fullmatch("[a-zA-Z0-9+/]*={0,2}", text),
}
"""A pattern or a test for each format that n8n enforces."""
