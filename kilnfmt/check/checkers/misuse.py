"""Whether a value that does not fit a helper's annotation would really make that helper fail."""

import ast
import builtins
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from kilnfmt.check.checkers.type_names import members
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import evident_type
from kilnfmt.languages.python.control_flow import is_conditional, own_function
from kilnfmt.languages.python.guards import MOST_PARTS, parts_of
from kilnfmt.languages.python.imports import ALWAYS_STANDARD
from kilnfmt.languages.python.signatures import argument_for

_CLASSES: dict[str, type] = {
    cls.__name__: cls for cls in (str, bytes, int, float, bool, list, dict, tuple, set, Path)
}
_CLASSES["None"] = type(None)
_NUMBERS = ("int", "float", "bool")
# The functions of the standard library that take a number as well as a text.
_LENIENT = re.compile(
    r"str|repr|print|int|float|bool|format|hash|type|id|isinstance|min|max|open|bytes"
    r"|(?:json|logging|decimal|fractions|functools|copy|asyncio|random|socket|smtplib|http|os)\..*"
)

IsArgument = Callable[[ast.AST], bool]
"""Whether a node names one of the tool's own arguments, whose type the host has checked."""


def makes_helper_fail(code: PythonCode, call: ast.Call, argument: ast.AST, given: str, expected: str) -> bool:
    helper = own_function(code, call.func)
    if helper is None or len(members(given)) > 1:
        return False
    for parameter in (*helper.args.posonlyargs, *helper.args.args, *helper.args.kwonlyargs):
        is_rebound = len(code.variables(parameter.arg)[helper]) > 1
        if argument_for(call, helper, parameter.arg) is argument and not is_rebound:
            uses = [
                use for use in code.uses_of(parameter) if not (is_conditional(code, use) or code.caught(use))
            ]
            return any(_fails(code, use, members(given)[0], members(expected)) for use in uses)
    return False


def _fails(code: PythonCode, use: ast.Name, given: str, expected: list[str]) -> bool:
    operation = code.parent(use)
    if isinstance(operation, ast.Attribute):
        return given in _CLASSES and not hasattr(_CLASSES[given], operation.attr)
    if given in _NUMBERS:
        return _needs_more_than_a_scalar(code, use) or _other_operand(code, use) not in (None, *_NUMBERS)
    if given == "None":
        return (
            _needs_more_than_a_scalar(code, use)
            or isinstance(operation, ast.BinOp)
            or _needs_a_number(code, use)
        )
    return given == "str" and not set(expected).isdisjoint(_NUMBERS) and _needs_a_number(code, use)


def _needs_more_than_a_scalar(code: PythonCode, use: ast.Name) -> bool:
    match code.parent(use):
        case ast.Subscript(value=container) | ast.For(iter=container) | ast.comprehension(iter=container):
            return container is use
    return _goes_to_a_strict_function(code, use)


def _needs_a_number(code: PythonCode, use: ast.Name) -> bool:
    match code.parent(use):
        case ast.FormattedValue(format_spec=ast.JoinedStr([*_, ast.Constant(str() as spec)])):
            return spec.endswith(("d", "f", "e", "%", ","))
        case ast.BinOp(op=ast.Sub() | ast.Div() | ast.FloorDiv() | ast.Pow()) | ast.Slice():
            return True
        case ast.BinOp(left, ast.Mult(), right):
            return evident_type(right if left is use else left) in ("str", "list", "float")
    return _goes_to_a_strict_function(code, use) or _other_operand(code, use) in _NUMBERS


def _goes_to_a_strict_function(code: PythonCode, use: ast.Name) -> bool:
    call = code.parent(use)
    if not isinstance(call, ast.Call):
        return False
    return is_standard(code, call.func) and not _LENIENT.fullmatch(code.dotted(call.func) or "")


def _other_operand(code: PythonCode, use: ast.Name) -> str | None:
    """The type of what it is added to or ordered against, if that is evident."""
    match code.parent(use):
        case ast.BinOp(left, ast.Add(), right):
            return evident_type(right if left is use else left)
        case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [right]):
            return evident_type(right if left is use else left)
    return None


def rests_on_no_annotation(code: PythonCode, value: ast.AST, is_argument: IsArgument) -> bool:
    """Whether it comes only from literals, the standard library and the tool's arguments."""
    parts = list(islice(parts_of(code, value), MOST_PARTS))
    names = [part for part in parts if isinstance(part, ast.Name)]
    return len(parts) < MOST_PARTS and all(_is_evident(code, name) or is_argument(name) for name in names)


def _is_evident(code: PythonCode, name: ast.Name) -> bool:
    if code.assigned_value(name):
        return isinstance(code.parent(code.visible_bindings(name)[0]), ast.Assign)
    return is_standard(code, name)


def is_standard(code: PythonCode, node: ast.AST) -> bool:
    """Whether it names a built-in, or something in the standard library."""
    if isinstance(node, ast.Name) and not code.visible_bindings(node):
        return hasattr(builtins, node.id)
    return (code.dotted(node) or "").partition(".")[0] in ALWAYS_STANDARD
