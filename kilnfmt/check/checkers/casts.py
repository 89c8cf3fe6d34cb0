"""Tell mypy the types of traced values, where the code's own annotations say less or nothing."""

import ast
import re

from kilnfmt.check.checkers.schema_types import ANY_DICT, received_type
from kilnfmt.check.shadow import HELPERS, ShadowFile
from kilnfmt.core.schema import PYTHON_TYPES
from kilnfmt.core.shapes import ANY, Shape, Shapes
from kilnfmt.languages.python.values.helpers import function_of
from kilnfmt.languages.python.values.keys import key_mentions
from kilnfmt.languages.python.values.known import KnownValues
from kilnfmt.languages.python.values.tracing import Value, lookup_in

_GLUE = {"typing", "Optional", "Union", "None"}
_LOOSE = _GLUE | {"Any", "object", "list", "List", "Sequence", "Iterable", "dict", "Dict", "Mapping"}


def type_values(shadow: ShadowFile, values: KnownValues) -> None:
    """Type the look-ups in values from outside, and the parameters of helpers that are given them."""
    _type_lookups(shadow, values)
    for parameter in shadow.code.nodes(ast.arg):
        _type_by_callers(shadow, values, parameter)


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
    for node, value in typed:
        lookup = lookup_in(node)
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
    if isinstance(function, ast.Lambda) or shadow.code.is_entry_point(function):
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
