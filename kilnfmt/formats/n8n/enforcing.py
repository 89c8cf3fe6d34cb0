"""What n8n holds a call's arguments to: a part of JSON Schema, and the `format` of a string."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any
from urllib.parse import urlsplit

from kilnfmt.core.schema import json_type
from kilnfmt.formats.n8n.schema import defaults_of, properties_of

_NUMBER = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf"
_KEYWORDS = {
    "object": "properties additionalProperties patternProperties anyOf oneOf allOf",
    "array": "items prefixItems minItems maxItems",
    "string": "format pattern minLength maxLength",
    "number": _NUMBER,
    "integer": _NUMBER,
}
_BEFORE_THE_TYPE = ("anyOf", "allOf", "oneOf", "not", "enum", "const")
_TIME = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?"
_AMOUNT = r"[-+]?\d+([.,]\d+)?"


def enforced(schema: Any) -> Any:
    """A valid, modernised schema without the keywords that n8n passes over, such as `$ref`."""
    if not isinstance(schema, dict):
        return schema
    kinds = _types(schema)
    # Unless it is an object or an array, the first of these that a schema has is all that counts.
    first = [key for key in _BEFORE_THE_TYPE if key in schema][:1]
    if not first or schema.get("type") in ("object", "array"):
        first = ["type", *(key for kind in kinds for key in _KEYWORDS.get(kind, "").split())]
    kept = {key: schema[key] for key in first if key in schema}
    for key in kept.keys() & {"items", "additionalProperties", "not"}:
        kept[key] = enforced(kept[key])
    for key in kept.keys() & {"anyOf", "oneOf", "allOf", "prefixItems"}:
        shared = {"type": "object"} if schema.get("type") == "object" else {}
        kept[key] = [enforced(shared | each if properties_of(each) else each) for each in kept[key]]
    if known := properties_of(kept):
        kept["properties"], filled = {key: enforced(own) for key, own in known.items()}, defaults_of(schema)
        kept["required"] = [key for key in schema.get("required", ()) if key in known and key not in filled]
    return kept


def format_faults(schema: Any, value: Any) -> Iterator[str]:
    """For a value that fits an `enforced` schema in all else."""
    if not isinstance(schema, dict):
        return
    if isinstance(value, str) and (name := schema.get("format")) in FORMATS and not _is(name, value):
        yield f"{value!r:.100} does not have the format `{name}`"
    elif isinstance(value, list):
        yield from (fault for item in value for fault in format_faults(schema.get("items"), item))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from format_faults(properties_of(schema).get(key, schema.get("additionalProperties")), item)
    for part in schema.get("allOf", ()):
        yield from format_faults(part, value)
    options = [o for o in schema.get("anyOf") or schema.get("oneOf") or () if _may_hold(o, value)]
    if all(faults := [next(format_faults(option, value), "") for option in options]):
        yield from faults[:1]


def _types(schema: Any) -> list[str]:
    kind = schema.get("type", []) if isinstance(schema, dict) else []
    return kind if isinstance(kind, list) else [kind]


def _may_hold(schema: Any, value: Any) -> bool:
    return not _types(schema) or json_type(value) in _types(schema)


def _is(name: str, text: str) -> bool:
    test = FORMATS[name]
    with suppress(ValueError):
        return bool(re.fullmatch(test, text, re.ASCII) if isinstance(test, str) else test(text))
    return False


def _day_and(rest: str) -> Callable[[str], object]:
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
    "date": _day_and(""),
    "time": _TIME,
    "date-time": _day_and(rf"T{_TIME}(Z|[+-]\d\d:?\d\d)"),
    "duration": rf"[-+]?P(?=.)({_AMOUNT}[YMWD])*(T({_AMOUNT}[HMS])+)?",
    "ip": ip_address,
    "ipv4": IPv4Address,
    "ipv6": IPv6Address,
    "binary": lambda text: len(text) % 4 == 0 and re.fullmatch("[a-zA-Z0-9+/]*={0,2}", text),
}
"""A pattern or a test for each format that n8n enforces."""
