"""Which of ruff's likely bugs nobody would act on, going by real tools."""

import ast
import re
from collections.abc import Callable

from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import call_of, statement_of
from kilnfmt.languages.python.signatures import Function, parameters_of
from kilnfmt.languages.python.values.usage import usage_of

_RESULT = re.compile(r"r|res|resp|process|\w*(?:result|response|task)s?")


def is_harmless(rule: str, code: PythonCode, line: int, column: int) -> bool:
    node = code.node_at(line, column) if rule in _HARMLESS else None
    return node is not None and _HARMLESS[rule](code, node)


def _is_only_tried(code: PythonCode, node: ast.AST) -> bool:
    """An import that only shows whether a package is there."""
    return not code.caught(node).isdisjoint(("ImportError", "ModuleNotFoundError"))


def _is_an_import(code: PythonCode, node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _loses_nothing(code: PythonCode, node: ast.AST) -> bool:
    """A caught exception, a constant, or the result of a call that is made for its effect."""
    match node, getattr(code.parent(node), "value", None):
        case ast.Name(name), ast.Call() | ast.Await():
            return _RESULT.fullmatch(name) is not None
        case ast.Name(), value:
            return isinstance(value, ast.Constant) and len(code.visible_bindings(node)) == 1
    return True


def _is_never_changed(code: PythonCode, default: ast.AST) -> bool:
    function = statement_of(code, default)
    if not isinstance(function, Function):
        return False
    names = [name for name, each in parameters_of(function).items() if each.default is default]
    uses = (use for name in names for use in code.uses(name) if code.owner(use) is function)
    return not any(usage_of(code, use).changes and not code.is_dormant(use.lineno) for use in uses)


def _runs_within_its_round(code: PythonCode, node: ast.AST) -> bool:
    """A closure that is only called, or handed to a call that is awaited."""
    closure = code.scope(node)
    if closure is None or getattr(closure, "decorator_list", None):
        return False
    places = [closure] if isinstance(closure, ast.Lambda) else code.uses_of(closure)
    return all(call_of(code, each) or _is_in_an_await(code, each) for each in places)


def _is_in_an_await(code: PythonCode, node: ast.AST) -> bool:
    return any(isinstance(above, ast.Await) for above, _ in code.ancestors(node))


_HARMLESS: dict[str, Callable[[PythonCode, ast.AST], bool]] = {
    "F401": _is_only_tried,
    "F811": _is_an_import,
    "F841": _loses_nothing,
    "B006": _is_never_changed,
    "B023": _runs_within_its_round,
}
