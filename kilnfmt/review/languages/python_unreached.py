"""Find the code of a tool that no call reaches. A name stands for every function so called.

`PythonCode.is_dormant` answers by lines, and for honest code. This answer can lower a risk, so it must hold
for code that means to hide something.
"""

import ast
from collections.abc import Container, Iterator
from itertools import chain

from kilnfmt.core.graph import grouped, walk
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.signatures import Function
from kilnfmt.review.facts import DEAD, DORMANT
from kilnfmt.review.support import Entry

# These do not call what they are given.
_PLAIN_DECORATORS = {"staticmethod", "classmethod", "property", "abstractmethod", "lru_cache", "cache"}
_PLAIN_BASES = {"object", "ABC", "Protocol", "Exception", "Enum", "BaseModel"}


def unreached_in(code: PythonCode, entry: Entry) -> tuple[list[ast.stmt], str]:
    """The statements, and DORMANT or DEAD. That holds for them all, since one may call another."""
    if not (code.top_level(entry.function) or entry.method or entry.names):
        return [], ""
    waiting = _called_by_name(code, entry)
    held_back = {part for function in chain(*waiting.values()) for part in function.body}
    held_back.update(_main_block(code))

    mentions = grouped((_holder(code, node, held_back), name) for node, name in _mentions(code, waiting))

    def onward(statement: ast.AST) -> Iterator[ast.AST]:
        for name in mentions.get(statement, ()):
            for function in waiting.pop(name, ()):
                yield from function.body

    reached = set(walk(list[ast.AST]([code.module]), onward))
    # A library may call any method of an object that it is handed, and a decorator may be a false one.
    is_open = any(each.decorator_list or code.class_around(each) for each in chain(*waiting.values()))
    return list(held_back - reached), DEAD if entry.is_alone and not is_open else DORMANT


def _called_by_name(code: PythonCode, entry: Entry) -> dict[str, list[Function]]:
    """The functions that run only if the code names them."""
    functions: list[Function] = [*code.nodes(ast.FunctionDef), *code.nodes(ast.AsyncFunctionDef)]
    by_host = entry.function, entry.method
    return grouped((f.name, f) for f in functions if f.name not in by_host and not _is_implicit(code, f))


def _mentions(code: PythonCode, names: Container[str]) -> Iterator[tuple[ast.AST, str]]:
    """A string counts, as for `getattr(self, "name")`, and so does what a module imports from itself."""
    yield from ((node, node.id) for node in code.nodes(ast.Name) if node.id in names)
    yield from ((node, node.attr) for node in code.nodes(ast.Attribute) if node.attr in names)
    yield from ((node, node.name) for node in code.nodes(ast.alias) if node.name in names)
    for node in code.nodes(ast.Constant):
        if isinstance(node.value, str) and node.value in names:
            yield node, node.value


def _holder(code: PythonCode, node: ast.AST, statements: Container[ast.AST]) -> ast.AST:
    """The nearest of `statements` that `node` stands in, or else the module."""
    return next((above for above, _ in code.ancestors(node) if above in statements), code.module)


def _is_implicit(code: PythonCode, function: Function) -> bool:
    """Whether Python, a decorator or a library's base class is likely to call it."""
    if function.name.startswith("__") and function.name.endswith("__"):
        return True
    decorators = {bare_name(getattr(each, "func", each)) for each in function.decorator_list}
    if not decorators <= _PLAIN_DECORATORS:
        return True
    classes = walk([code.scope(function)], lambda cls: _own_bases(code, cls))
    bases = (base for cls in classes for base in getattr(cls, "bases", ()))
    return any(bare_name(base) not in _PLAIN_BASES and not _classes_named(code, base) for base in bases)


def _own_bases(code: PythonCode, cls: ast.AST | None) -> list[ast.ClassDef]:
    return [own for base in getattr(cls, "bases", ()) for own in _classes_named(code, base)]


def _classes_named(code: PythonCode, name: ast.expr) -> list[ast.ClassDef]:
    return [each for each in code.visible_bindings(name) if isinstance(each, ast.ClassDef)]


def _main_block(code: PythonCode) -> Iterator[ast.stmt]:
    for branch in code.module.body if not code.bindings("__name__") else ():
        if isinstance(branch, ast.If) and ast.unparse(branch.test) == "__name__ == '__main__'":
            yield from branch.body
