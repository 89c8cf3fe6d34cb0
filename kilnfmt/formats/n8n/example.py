"""The schema that n8n makes from a JSON example."""

from collections import Counter
from typing import Any

from kilnfmt.core.graph import grouped
from kilnfmt.core.schema import Schema, json_type, union_of


def schema_of(samples: list[Any], *, all_required: bool) -> Schema:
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
        schema["properties"] = {key: schema_of(values[key], all_required=all_required) for key in values}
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
    schema = schema_of(items, all_required=all_required)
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
