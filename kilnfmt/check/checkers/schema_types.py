"""Say a schema's shapes in Python, for mypy: as an annotation, and as sample values."""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from kilnfmt.check.shadow import HELPERS
from kilnfmt.core.giving_up import at_most
from kilnfmt.core.schema import PYTHON_TYPES
from kilnfmt.core.shapes import Shape, Shapes, describe

_ANY = f"{HELPERS}.Any"
# Through the helper module, because a tool may well call a variable `list` or `str`.
_SCALARS = {json: f"{HELPERS}.{name.title()}" for json, name in PYTHON_TYPES.items()} | {"null": "None"}
ANY_DICT = f"{HELPERS}.Dict[{_ANY}, {_ANY}]"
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
        return (
            f"{HELPERS}.Mapping[{_ANY}, {_ANY}]" if shape.type == "object" else _SCALARS.get(shape.type, _ANY)
        )

    return _union(map(one, shapes))


def samples(shapes: Shapes, every_value: bool) -> list[Sample]:
    """Values that between them take every alternative in the schema.

    Assigning each to an annotation lets mypy compare the two. Comparing types would not do: a
    `list[int]` is no `list[float]`, and a `dict` is no TypedDict, yet the values fit.
    Unless `every_value`, the first of an enum stands for all of its type.
    """
    reason = f"an argument can take more than {_MOST_SAMPLES:,} forms"
    return list(at_most(_samples(shapes, every_value), _MOST_SAMPLES, reason))


def _samples(shapes: Shapes, every_value: bool) -> Iterator[Sample]:
    for shape in shapes:
        if shape.values is not None:
            for value in shape.values if every_value else shape.values[:1]:
                yield Sample(_literal(value), json.dumps(value))
        elif shape.type == "array":
            for item in samples(shape.items, every_value) or [Sample("", "nothing")]:
                yield Sample(f"[{item.expression}]", f"an array that holds {item.meaning}")
        elif shape.type == "object":
            yield from _object_samples(shape, every_value)
        else:
            expression = {"null": "None", "any": f"{HELPERS}.anything"}.get(
                shape.type, f"{HELPERS}.{shape.type}"
            )
            yield Sample(expression, describe((shape,)))


def _object_samples(shape: Shape, every_value: bool) -> Iterator[Sample]:
    if not shape.properties:
        typed = [] if any(extra.type == "any" for extra in shape.extra) else samples(shape.extra, every_value)
        for value in typed:
            yield Sample(f"{{{HELPERS}.string: {value.expression}}}", f"an object that holds {value.meaning}")
        if not typed:
            yield Sample(f"{{**{HELPERS}.anything}}", "an object")
        return
    options = {
        name: found for name, shapes in shape.properties.items() if (found := samples(shapes, every_value))
    }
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
