"""Tell mypy a schema's shapes: as annotations, as sample values, and as casts of traced values."""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from kilnfmt.check.shadow import HELPERS, ShadowFile
from kilnfmt.core.giving_up import at_most
from kilnfmt.core.schema import PYTHON_TYPES
from kilnfmt.core.shapes import ANY, Shape, Shapes, describe
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import first_reached
from kilnfmt.languages.python.signatures import Function, parameters_of
from kilnfmt.languages.python.values.helpers import function_of
from kilnfmt.languages.python.values.keys import key_mentions
from kilnfmt.languages.python.values.known import KnownValues
from kilnfmt.languages.python.values.tracing import Value

_ANY = f"{HELPERS}.Any"
# Through the helper module, because a tool may well call a variable `list` or `str`.
_SCALARS = {json: f"{HELPERS}.{name.title()}" for json, name in PYTHON_TYPES.items()} | {"null": "None"}
ANY_DICT = f"{HELPERS}.Dict[{_ANY}, {_ANY}]"
_UNTYPED = {"null": "None", "any": f"{HELPERS}.anything"}
_MOST_SAMPLES = 1_000
_GLUE = {"typing", "Optional", "Union", "None"}
_LOOSE = _GLUE | {"Any", "object", "list", "List", "Sequence", "Iterable", "dict", "Dict", "Mapping"}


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


def type_values(shadow: ShadowFile, values: KnownValues) -> None:
    """Type the look-ups in values from outside, and the parameters of helpers that are given them."""
    _type_lookups(shadow, values)
    for parameter in shadow.code.nodes(ast.arg):
        _type_by_callers(shadow, values, parameter)


def note_unchecked_arguments(shadow: ShadowFile, values: KnownValues) -> None:
    """Where the arguments come in one object: the first use of each that may be of several types."""
    objects = {id(shape): shape for given in values.inputs.values.values() for shape in given.present}
    for arguments in objects.values():
        usages = [usage for _, usage in values.usages(arguments)]
        counts = Counter(usage.key_text for usage in usages)
        if None in counts:
            continue  # Code that has the whole object may have checked anything.
        for usage in usages:
            if isinstance(usage.node, ast.expr) and counts[usage.key_text] == 1:
                value = values.of(usage.node)
                if value and len(value.types) > 1:
                    shadow.unchecked.add(_first_use(shadow.code, usage.node))


def _first_use(code: PythonCode, value: ast.expr) -> ast.expr:
    """The value itself, or else the first use of the variable that it is assigned to."""
    match code.parent(value):
        case ast.Assign([ast.Name(name) as target]):
            uses = [use for use in code.uses(name) if code.visible_bindings(use) == [target]]
            if uses:
                return first_reached(code, uses)
    return value


def type_parameter(shadow: ShadowFile, values: KnownValues, parameter: ast.arg, shapes: Shapes) -> None:
    """Give a parameter the type of these shapes, unless its annotation may say more."""
    if parameter.annotation is None:
        shadow.insert(parameter.lineno, parameter.end_col_offset or 0, f": {python_type(values, shapes)}")
    elif _says_less(parameter.annotation, shapes):
        shadow.surround(parameter.annotation, f"{HELPERS}.Annotated[{python_type(values, shapes)}, ", "]")


def python_type(values: KnownValues, shapes: Shapes) -> str:
    def object_type(shape: Shape) -> str:
        if values.may_change(shape):
            return ANY_DICT
        is_uniform = not shape.properties and len(shape.extra) == 1
        return f"{HELPERS}.Dict[{HELPERS}.Str, {python_type(values, shape.extra if is_uniform else ANY)}]"

    return received_type(shapes, object_type, values.may_change)


def _type_lookups(shadow: ShadowFile, values: KnownValues) -> None:
    code = shadow.code
    candidates: list[ast.expr] = [*code.nodes(ast.Subscript), *code.nodes(ast.Call)]
    if values.inputs.may_be_proxies:
        candidates += code.nodes(ast.Attribute)
    typed = [(node, value) for node in candidates if (value := _from_outside(values, node))]
    if not typed:
        return
    mentions = key_mentions(code)
    if values.inputs.may_be_proxies:
        mentions.update(node.attr for node in code.nodes(ast.Attribute))
    for node, value in typed:
        lookup = values.lookup(node)
        is_only_mention = lookup is not None and value.origin == "schema" and mentions[lookup.key] == 1
        # mypy cannot narrow a cast, so one of several types is named only if nothing else tests the key.
        if len(value.types) == 1 or is_only_mention:
            shadow.cast(node, python_type(values, value.shapes))
        else:
            shadow.cast(node, f"{HELPERS}.Any")


def _from_outside(values: KnownValues, node: ast.expr) -> Value | None:
    """The value of a look-up, a parsed reply or a call of a method, which mypy takes for anything."""
    is_untyped = values.lookup(node) is not None
    if isinstance(node, ast.Call) and not is_untyped:
        is_untyped = node in values.inputs.values or _is_untyped_method(values, node.func)
    value = values.of(node) if is_untyped else None
    return value if value and value.origin != "code" else None


def _is_untyped_method(values: KnownValues, node: ast.expr) -> bool:
    method = values.helpers.function(node) if isinstance(node, ast.Attribute) else None
    return method is not None and method.returns is None


def _type_by_callers(shadow: ShadowFile, values: KnownValues, parameter: ast.arg) -> None:
    function = function_of(shadow.code, parameter)
    if not isinstance(function, Function) or shadow.code.is_entry_point(function):
        return
    given = values.of(parameter)
    if given is None or not _says_less(parameter.annotation, ()):
        return
    is_plain = given.origin != "code" or given.types.isdisjoint(("array", "object", "null"))
    # Of several types, a caller may have ruled some out.
    is_whole = len(given.types) == 1 or shadow.unchecked.issuperset(values.helpers.arguments(parameter))
    if is_plain and is_whole:
        type_parameter(shadow, values, parameter, given.shapes)
        shadow.typed_by_callers.add(function)
        # A default that no caller relies on need not be of that type.
        declared = parameters_of(function).get(parameter.arg)
        if declared and declared.default:
            shadow.wrap(declared.default, f"{HELPERS}.as_any")


def _says_less(annotation: ast.expr | None, shapes: Shapes) -> bool:
    """Whether it names no item type, as `list` or `dict[str, Any]`, or only scalars that cover the shapes."""
    if annotation is None:
        return True
    text = annotation.id if isinstance(annotation, ast.Name) else ast.unparse(annotation)
    words = set(re.findall(r"\w+", text.replace("[str, ", "[")))
    scalars = {PYTHON_TYPES.get(shape.type) for shape in shapes} - {"None"}
    covered = {*words, "int"} if "float" in words else words
    is_wider = words <= _GLUE | {"str", "int", "float", "bool"} and bool(scalars) and scalars <= covered
    return is_wider or (words <= _LOOSE and None not in scalars)
