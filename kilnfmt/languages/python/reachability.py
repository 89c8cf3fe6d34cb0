"""Which lines a host never runs, given the one function that it calls."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.core.graph import walk
from kilnfmt.languages.python.scopes import Scopes
from kilnfmt.languages.python.signatures import Function

_NEVER = re.compile(r"__name__ == '__main__'|'__main__' == __name__|(?:\w+\.)?TYPE_CHECKING")
# With any of these, code can get at a function without naming it.
_LOOKUPS = ("globals", "locals", "vars", "eval", "exec")


def dormant_lines(code: Scopes, entry_point: str | None) -> set[int]:
    """The lines that only a script or a type checker would see, and those of functions that nothing names."""
    lines = {line for node in code.nodes(ast.If) if _is_never_true(node.test) for line in _body_lines(node)}
    if entry_point is None or not code.top_level(entry_point):
        return lines
    functions: list[Function] = [*code.nodes(ast.FunctionDef), *code.nodes(ast.AsyncFunctionDef)]
    if len(functions) == 1:
        return lines
    # Names stand for every function so called, which can only err towards "reached".
    onward: dict[str, list[str]] = {"": [entry_point]}
    for node, name in _mentions(code):
        if node.lineno not in lines:
            onward.setdefault(getattr(code.function_around(node), "name", ""), []).append(name)
    for function in functions:
        if _is_called_unseen(code, function):
            onward.setdefault(getattr(code.scope(function), "name", ""), []).append(function.name)
    reached = set(walk([""], lambda name: onward.get(name, ()), key=str))
    if reached.isdisjoint(_LOOKUPS):
        lines.update(line for f in functions if f.name not in reached for line in _body_lines(f))
    return lines


def _is_never_true(test: ast.expr) -> bool:
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return any(map(_is_never_true, test.values))
    first = test.left if isinstance(test, ast.Compare) else test
    word = getattr(first, "id", None) or getattr(first, "attr", None) or getattr(first, "value", None)
    return word in ("__name__", "__main__", "TYPE_CHECKING") and bool(_NEVER.fullmatch(ast.unparse(test)))


def _body_lines(node: ast.If | Function) -> range:
    return range(node.body[0].lineno, (node.body[-1].end_lineno or 0) + 1)


def _mentions(code: Scopes) -> Iterator[tuple[ast.expr, str]]:
    yield from ((node, node.id) for node in code.nodes(ast.Name) if isinstance(node.ctx, ast.Load))
    yield from ((node, node.attr) for node in code.nodes(ast.Attribute))
    # As for `getattr(self, "name")`.
    yield from ((node, node.value) for node in code.nodes(ast.Constant) if isinstance(node.value, str))


def _is_called_unseen(code: Scopes, function: Function) -> bool:
    """Whether Python, a base class, `getattr` or a decorator of this file may call it."""
    holder = code.scope(function)
    if isinstance(holder, ast.ClassDef):
        return bool(holder.bases or function.name.startswith("__") or code.uses("getattr"))
    names = (name for decorator in function.decorator_list for name in ast.walk(decorator))
    bindings = [binding for name in names for binding in code.visible_bindings(name)]
    # So may an object of this file's. A library's, as in `@app.tool`, keeps it for a server of its own.
    made = [getattr(getattr(code.parent(binding), "value", None), "func", None) for binding in bindings]
    bindings += [binding for name in made for binding in code.visible_bindings(name)]
    return any(isinstance(binding, Function | ast.ClassDef) for binding in bindings)
