"""Which variable each name in Python code stands for."""

import ast
from collections.abc import Iterator, Mapping, Sequence

from kilnfmt.languages.python.signatures import Function

Definitions = Mapping[str, ast.AST | None]
"""Each name's definition or assigned expression, or None if it takes running the code to tell."""


def names_in(body: Sequence[ast.stmt]) -> dict[str, ast.AST | None]:
    """What a block leaves each name that it binds standing for. "*" is there if it has a star import."""
    names: dict[str, ast.AST | None] = {}
    assigned: set[str] = set()
    for statement in body:
        if isinstance(statement, Function | ast.ClassDef):
            names[statement.name] = statement
        elif targets := _plain_targets(statement):
            for name in targets:
                # An earlier use may have seen the earlier value.
                names[name] = None if name in assigned else getattr(statement, "value", None)
                assigned.add(name)
        elif not isinstance(statement, ast.AnnAssign) or statement.value:
            for name in _touched(statement, assigned):
                names[name] = None
    return names


def own_nodes(*roots: ast.AST) -> Iterator[ast.AST]:
    """These nodes and all below them, but not the insides of functions and classes."""
    pending = list(roots)
    for node in pending:
        yield node
        if not isinstance(node, Function | ast.Lambda | ast.ClassDef):
            pending += ast.iter_child_nodes(node)


def _plain_targets(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.AnnAssign) and statement.value and isinstance(statement.target, ast.Name):
        return [statement.target.id]
    if isinstance(statement, ast.Assign):
        names = [target.id for target in statement.targets if isinstance(target, ast.Name)]
        return names if len(names) == len(statement.targets) else []
    return []


def _touched(statement: ast.stmt, assigned: set[str]) -> Iterator[str]:
    """The names that a statement binds, and those whose value it may change in place."""
    for node in own_nodes(statement):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.value, ast.Name):
            yield from assigned & {node.value.id}
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, Function | ast.ClassDef):
            yield node.name
