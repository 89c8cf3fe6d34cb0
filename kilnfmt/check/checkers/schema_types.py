"""Say a schema's shapes in Python, for mypy: as an annotation, and as sample values."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from kilnfmt.check.shadow import HELPERS
from kilnfmt.core.giving_up import at_most
from kilnfmt.core.schema import PYTHON_TYPES
from kilnfmt.core.shapes import ANY, Shape, Shapes, describe

_ANY = f"{HELPERS}.Any"
# Through the helper module, because a tool may well call a variable `list` or `str`.
_SCALARS = {json: f"{HELPERS}.{name.title()}" for json, name in PYTHON_TYPES.items()} | {"null": "None"}
ANY_DICT = f"{HELPERS}.Dict[{_ANY}, {_ANY}]"
_UNTYPED = {"null": "None", "any": f"{HELPERS}.anything"}
_MOST_SAMPLES = 1_000


class Sample(NamedTuple):
    """An expression whose type is that of one thing which the schema lets a caller send."""

    expression: str
    meaning: str
    """That thing in words, such as `null for "note"`."""


def received_type(
    shapes: Shapes, object_type: Callable[[Shape], str], may_change: Callable[[Shape], bool] = lambda _: False
) -> str:
    """The type of a value that was parsed from JSON and passed the schema."""
    arrays = sum(shape.type == "array" for shape in shapes)

    def one(shape: Shape) -> str:
        if shape.type == "array":
            items = () if arrays > 1 or may_change(shape) else shape.items
            return f"{HELPERS}.List[{received_type(items, object_type, may_change)}]"
        return object_type(shape) if shape.type == "object" else _SCALARS.get(shape.type, _ANY)

    return _union(map(one, shapes))


def accepted_type(shapes: Shapes) -> str:
    """The type of whatever might pass the schema once it has been turned into JSON."""

    def one(shape: Shape) -> str:
        if shape.type == "array":
            return f"{HELPERS}.Array[{accepted_type(shape.items)}]"
        if shape.type == "object":
            return f"{HELPERS}.Mapping[{_ANY}, {_ANY}]"
        return _SCALARS.get(shape.type, _ANY)

    return _union(map(one, shapes))


def samples(shapes: Shapes) -> list[Sample]:
    """Values that between them take every alternative in the schema.

    Assigning each to an annotation lets mypy compare the two. Comparing types would not do: a
    `list[int]` is no `list[float]`, and a `dict` is no TypedDict, yet the values fit.
    """
    reason = f"an argument can take more than {_MOST_SAMPLES:,} forms"
    return list(at_most(_samples(shapes), _MOST_SAMPLES, reason))


def as_far_as_seen(shapes: Shapes, levels: float, sees_values: bool) -> Shapes:
    """Without what an annotation cannot tell apart: all below so many levels, and an enum's other values."""
    if not levels:
        return ANY if shapes else ()

    def below(inner: Shapes) -> Shapes:
        return as_far_as_seen(inner, levels - 1, sees_values)

    return tuple(
        shape._replace(
            values=shape.values if sees_values or shape.values is None else shape.values[:1],
            items=below(shape.items),
            properties={name: below(inner) for name, inner in shape.properties.items()},
            extra=below(shape.extra),
        )
        for shape in shapes
    )


def _samples(shapes: Shapes) -> Iterator[Sample]:
    for shape in shapes:
        if shape.values is not None:
            yield from (Sample(_literal(value), json.dumps(value)) for value in shape.values)
        elif shape.type == "array":
            for item in samples(shape.items) or [Sample("", "nothing")]:
                yield Sample(f"[{item.expression}]", f"an array that holds {item.meaning}")
        elif shape.type == "object":
            yield from _record_samples(shape) if shape.properties else _map_samples(shape.extra)
        else:
            yield Sample(_UNTYPED.get(shape.type, f"{HELPERS}.{shape.type}"), describe((shape,)))


def _map_samples(values: Shapes) -> Iterator[Sample]:
    """For an object that lists no properties."""
    typed = [] if any(shape.type == "any" for shape in values) else samples(values)
    for value in typed:
        yield Sample(f"{{{HELPERS}.string: {value.expression}}}", f"an object that holds {value.meaning}")
    if not typed:
        yield Sample(f"{{**{HELPERS}.anything}}", "an object")


def _record_samples(shape: Shape) -> Iterator[Sample]:
    options = {name: found for name, shapes in shape.properties.items() if (found := samples(shapes))}
    least = dict.fromkeys(sorted(shape.required), f"{HELPERS}.anything")
    absent = ", ".join(json.dumps(name) for name in options if name not in least)
    yield Sample(_display(least), f"an object without {absent}" if absent else "an object")
    for name, found in options.items():
        for value in found:
            meaning = f"an object with {value.meaning} for {json.dumps(name)}"
            yield Sample(_display(least | {name: value.expression}), meaning)


def _display(members: dict[str, str]) -> str:
    return "{" + ", ".join(f"{name!a}: {value}" for name, value in members.items()) + "}"


def _literal(value: Any) -> str:
    return f"{HELPERS}.number" if isinstance(value, float) else ascii(value)


def _union(members: Iterator[str]) -> str:
    distinct = list(dict.fromkeys(members))
    return _ANY if _ANY in distinct or not distinct else " | ".join(distinct)
