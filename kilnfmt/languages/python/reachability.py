"""Which lines a host never runs, given the one function that it calls."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.core.graph import walk
from kilnfmt.languages.python.scopes import Scopes, bare_name
from kilnfmt.languages.python.signatures import Function

_NEVER_IN_A_SCRIPT = re.compile(r"(?:\w+\.)?TYPE_CHECKING")
_NEVER = re.compile(rf"__name__ == '__main__'|'__main__' == __name__|{_NEVER_IN_A_SCRIPT.pattern}")
# With any of these, code can get at a function without naming it.
_LOOKUPS = ("globals", "locals", "vars", "eval", "exec")
_CALL_NO_METHOD = {"ABC", "object", "Exception", "BaseModel"}
_TOP_LEVEL = ""


def dormant_lines(code: Scopes, entry_point: str | None, is_script: bool = False) -> set[int]:
    """The lines that only a script or a type checker would see, and those of functions that nothing names."""
    lines: set[int] = set()
    for branch in code.nodes(ast.If):
        if _is_never_true(branch.test, _NEVER_IN_A_SCRIPT if is_script else _NEVER):
            lines.update(_body_lines(branch))
    if entry_point is None or not code.top_level(entry_point):
        return lines
    functions: list[Function] = [*code.nodes(ast.FunctionDef), *code.nodes(ast.AsyncFunctionDef)]
    if len(functions) == 1:
        return lines
    reached = _reached_names(code, entry_point, functions, lines)
    if reached.isdisjoint(_LOOKUPS):
        for function in functions:
            if function.name not in reached:
                lines.update(_body_lines(function))
    return lines


def _reached_names(code: Scopes, entry_point: str, functions: list[Function], dormant: set[int]) -> set[str]:
    """The names that the top level and the entry point lead to.

    A name stands for every function so called, which can only err towards "reached".
    """
    named_in: dict[str, list[str]] = {_TOP_LEVEL: [entry_point]}
    for node, name in _mentions(code):
        if node.lineno not in dormant:
            user = getattr(code.function_around(node), "name", _TOP_LEVEL)
            named_in.setdefault(user, []).append(name)
    bases = _outside_bases(code)
    for function in functions:
        if _is_called_implicitly(code, function, bases):
            holder = getattr(code.scope(function), "name", _TOP_LEVEL)
            named_in.setdefault(holder, []).append(function.name)
    return set(walk([_TOP_LEVEL], lambda name: named_in.get(name, ()), key=str))


def _is_never_true(test: ast.expr, never: re.Pattern[str]) -> bool:
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return any(_is_never_true(value, never) for value in test.values)
    first = test.left if isinstance(test, ast.Compare) else test
    word = bare_name(first) or getattr(first, "value", None)
    # Unparsing is slow, so the first word is looked at before it.
    return word in ("__name__", "__main__", "TYPE_CHECKING") and bool(never.fullmatch(ast.unparse(test)))


def _body_lines(node: ast.If | Function) -> range:
    return range(node.body[0].lineno, (node.body[-1].end_lineno or 0) + 1)


def _mentions(code: Scopes) -> Iterator[tuple[ast.expr, str]]:
    yield from ((node, node.id) for node in code.nodes(ast.Name) if isinstance(node.ctx, ast.Load))
    yield from ((node, node.attr) for node in code.nodes(ast.Attribute))
    # As for `getattr(self, "name")`.
    yield from ((node, node.value) for node in code.nodes(ast.Constant) if isinstance(node.value, str))


def _is_called_implicitly(code: Scopes, function: Function, bases: set[str]) -> bool:
    """Whether Python, a base class, `getattr` or a decorator of this file may call it."""
    holder = code.scope(function)
    if isinstance(holder, ast.ClassDef):
        if function.name.startswith("__") or code.uses("getattr"):
            return True
        # A model calls its validators and its hooks, such as `model_post_init`.
        is_hook = function.name.startswith("model_") or bool(function.decorator_list)
        return bool(holder.bases and (bases - _CALL_NO_METHOD or (is_hook and "BaseModel" in bases)))
    parts = (part for decorator in function.decorator_list for part in ast.walk(decorator))
    return any(_comes_from_this_file(code, part) for part in parts)


def _outside_bases(code: Scopes) -> set[str]:
    """The last names of the bases that other files define. A class here may inherit any of them."""
    bases = (base for cls in code.nodes(ast.ClassDef) for base in cls.bases)
    return {bare_name(base) for base in bases if not _comes_from_this_file(code, base)}


def _comes_from_this_file(code: Scopes, name: ast.AST) -> bool:
    """Whether it is a function or a class of this file, or what a call of one gave.

    A library's object, as in `@app.tool`, keeps the function for a server of its own.
    """
    bindings = list(code.visible_bindings(name))
    for binding in code.visible_bindings(name):
        value = getattr(code.parent(binding), "value", None)
        if isinstance(value, ast.Call):
            bindings += code.visible_bindings(value.func)
    return any(isinstance(binding, Function | ast.ClassDef) for binding in bindings)
