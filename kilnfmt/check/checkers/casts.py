"""Tell mypy the types of traced values, where the code's own annotations say less or nothing."""

import ast
import re
from collections import Counter

from kilnfmt.check.checkers.schema_types import ANY_DICT, received_type
from kilnfmt.check.shadow import HELPERS, ShadowFile
from kilnfmt.core.schema import PYTHON_TYPES
from kilnfmt.core.shapes import ANY, Shape, Shapes
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import arguments_given
from kilnfmt.languages.python.values.known import KnownValues
from kilnfmt.languages.python.values.tracing import Value, lookup_in

_GLUE = {"typing", "Optional", "Union", "None"}
_LOOSE = _GLUE | {"Any", "object", "list", "List", "Sequence", "Iterable", "dict", "Dict", "Mapping"}


def type_values(shadow: ShadowFile, values: KnownValues) -> None:
    """Type the look-ups in values from outside, and the parameters of helpers that are given them."""
    code = shadow.code
    candidates: list[ast.expr] = [*code.nodes(ast.Subscript), *code.nodes(ast.Call)]
    typed = [(node, value) for node in candidates if (value := _from_outside(values, node))]
    repeats = key_mentions(code) if typed else Counter()
    for node, value in typed:
        lookup, is_single = lookup_in(node), len({shape.type for shape in value.shapes}) == 1
        # mypy cannot narrow a cast, so one of several types is named only if nothing else tests the key.
        is_whole = is_single or (lookup and value.origin == "schema" and repeats[lookup.key] == 1)
        shadow.cast(node, python_type(values, value.shapes) if is_whole else f"{HELPERS}.Any")
    for parameter in code.nodes(ast.arg):
        function = code.parent(code.parent(parameter) or parameter)
        if isinstance(function, ast.Lambda) or code.is_entry_point(function):
            continue
        given = values.of(parameter)
        types = {shape.type for shape in given.shapes} if given else set()
        is_plain = given and (given.origin != "code" or types.isdisjoint(("array", "object", "null")))
        # Of several types, a caller may have ruled some out.
        is_whole = len(types) == 1 or shadow.unchecked.issuperset(arguments_given(code, parameter))
        if given and is_plain and is_whole and _says_less(parameter.annotation, ()):
            type_parameter(shadow, values, parameter, given.shapes)
            shadow.typed_by_callers.add(function)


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


def key_mentions(code: PythonCode) -> Counter[str]:
    """How often each string is written, other than as a key of a new dict or one that is stored to."""
    keys = {key for display in code.nodes(ast.Dict) for key in display.keys}
    keys |= {
        node.slice
        for node in code.nodes(ast.Subscript)
        if isinstance(node.ctx, ast.Store) and isinstance(code.parent(node), ast.Assign)
    }
    return Counter(n.value for n in code.nodes(ast.Constant) if isinstance(n.value, str) and n not in keys)


def _from_outside(values: KnownValues, node: ast.expr) -> Value | None:
    is_parsed = isinstance(node, ast.Call) and values.code.dotted(node.func) == "json.loads"
    value = values.of(node) if is_parsed or lookup_in(node) else None
    return value if value and value.origin != "code" else None


def _says_less(annotation: ast.expr | None, shapes: Shapes) -> bool:
    """Whether it names no item type, as `list` or `dict[str, Any]`, or only scalars that cover the shapes."""
    if annotation is None:
        return True
    text = annotation.id if isinstance(annotation, ast.Name) else ast.unparse(annotation)
    words = set(re.findall(r"\w+", text.replace("[str, ", "[")))
    scalars = {PYTHON_TYPES.get(shape.type) for shape in shapes} - {"None"}
    covered = words | ({"int"} if "float" in words else set())
    is_wider = words <= _GLUE | {"str", "int", "float", "bool"} and bool(scalars) and scalars <= covered
    return is_wider or (words <= _LOOSE and None not in scalars)
