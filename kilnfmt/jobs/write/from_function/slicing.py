"""Find the top-level statements that some names need. Kiln would run all the others too, on every call."""

import ast
import builtins
import re
from collections.abc import Collection, Iterator

from kilnfmt.core.graph import grouped, walk
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.scopes import bound_name, own_nodes
from kilnfmt.languages.python.signatures import Function

# Only its name tells a call that prepares something from one that shows the tool off.
_PREPARES = re.compile(
    r"_?(?:config|init|set|use|seed|load|create|ensure|make|register|basicConfig|filter|disable|apply|download"
    r"|add|install|populate|build|prepare|start_?up|connect)"
)
_SHOWS = re.compile(
    r"run|serve|launch|start$|a?invoke|print|chat|kickoff|info$|debug$|warning$|error$|close$"
)
_ALWAYS = "the environment"


class Slicer:
    def __init__(self, code: PythonCode, missing: Collection[str]) -> None:
        """Set-up that rests on a `missing` name, as of a log beside the file, is never taken."""
        self._missing = missing
        self._code = code
        self._statements = [s for s in code.module.body if not _is_script(code, s)]
        self._reads = {statement: set(self._names_read(statement)) for statement in self._statements}
        self._binders = grouped((name, s) for s in self._statements for name in names_bound(code, s))

    def needed_by(self, names: Collection[str]) -> tuple[list[ast.stmt], set[str]]:
        """The statements in their order, and every name that they read."""
        readers = grouped((name, s) for s in self._statements for name in self._reads[s])
        tool: list[ast.stmt] = [
            s for name in names for s in self._binders.get(name, ()) if isinstance(s, Function)
        ]
        tool += [s for name in self._missing for s in readers.get(name, ())]
        users = set(walk(tool, lambda s: (r for n in names_bound(self._code, s) for r in readers.get(n, ()))))
        changers = grouped(
            (name, s) for s in self._statements if s not in users for name in self._changed_by(s)
        )

        def sources(name: str) -> list[ast.stmt]:
            is_unbound = name not in self._binders and name != _ALWAYS and not hasattr(builtins, name)
            return [*self._binders.get("*" if is_unbound else name, ()), *changers.get(name, ())]

        read = set(
            walk([*names, _ALWAYS], lambda name: (n for s in sources(name) for n in self._reads[s]), str)
        )
        kept = {statement for name in read for statement in sources(name)}
        return [s for s in self._statements if s in kept], read - {_ALWAYS}

    def _names_read(self, statement: ast.stmt) -> Iterator[str]:
        code = self._code
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and code.owner(node) is code.module:
                is_changed = isinstance(code.parent(node), ast.AugAssign)
                yield from [node.id] if isinstance(node.ctx, ast.Load) or is_changed else ()
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and code.is_annotation(node):
                is_type = re.fullmatch(r"[\w.|,\[\] ]+", node.value)
                yield from filter(code.top_level, re.findall(r"\w+", node.value) if is_type else ())

    def _changed_by(self, statement: ast.stmt) -> set[str]:
        """The names whose values it prepares, other than by binding them."""
        if isinstance(statement, Function | ast.ClassDef):
            # `@table.register`, or a decorator of this file's that fills a table.
            marks = [getattr(mark, "func", mark) for mark in statement.decorator_list]
            return {name for mark in marks for name in self._changed_by_call(mark, [])}
        return {name for node in own_nodes(statement) for name in self._changed_at(node, is_top=True)}

    def _changed_at(self, node: ast.AST, *, is_top: bool) -> Iterator[str]:
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                is_environment = self._code.dotted(node.value) == "os.environ"
                yield from [_ALWAYS] if is_environment else self._root(node)
            case ast.Name(ctx=ast.Store()) if not is_top and self._code.owner(node) is self._code.module:
                yield node.id
            case ast.Expr(ast.Call(called, arguments)) if is_top or isinstance(called, ast.Attribute):
                yield from self._changed_by_call(called, arguments)

    def _changed_by_call(self, called: ast.expr, arguments: list[ast.expr]) -> Iterator[str]:
        if isinstance(called, ast.Attribute):
            if self._code.dotted(called.value) == "os.environ":
                yield _ALWAYS
            for name in self._root(called):
                if _PREPARES.match(called.attr) if self._is_import(name) else not _SHOWS.match(called.attr):
                    yield name
            return
        for own in (s for s in self._binders.get(getattr(called, "id", ""), ()) if isinstance(s, Function)):
            changed = {name for node in ast.walk(own) for name in self._changed_at(node, is_top=False)}
            if _PREPARES.match(own.name):
                changed |= self._reads[own] | {name for given in arguments for name in self._root(given)}
            yield from (name for name in changed if name == _ALWAYS or not self._is_import(name))

    def _root(self, node: ast.expr) -> list[str]:
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        is_global = isinstance(node, ast.Name) and self._code.owner(node) is self._code.module
        return [node.id] if is_global and isinstance(node, ast.Name) else []

    def _is_import(self, name: str) -> bool:
        return all(isinstance(binding, ast.alias) for binding in self._code.top_level(name))


def names_bound(code: PythonCode, statement: ast.stmt) -> set[str]:
    """Those of the module that a top-level statement binds."""
    named = ((node, bound_name(node)) for node in own_nodes(statement))
    return {name for node, name in named if name and code.home(node, name) is code.module}


def _is_script(code: PythonCode, statement: ast.stmt) -> bool:
    is_test = (
        isinstance(statement, ast.If) and not statement.orelse and "__main__" in ast.unparse(statement.test)
    )
    return is_test or getattr(statement, "module", None) == "__future__"
