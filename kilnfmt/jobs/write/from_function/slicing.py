"""Find the top-level statements that some names need. Kiln would run all the others too, on every call."""

import ast
import builtins
import re
from collections.abc import Collection, Iterator
from functools import cached_property

from kilnfmt.core.graph import grouped, walk
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import is_none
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
_TYPE = re.compile(r"[\w.|,\[\] ]+")
_FILLS = ("append", "extend", "insert", "add", "update", "setdefault")
_EMPTY = re.compile(r"None|''|\[\]|(?:dict|list|set)\(\)|[\w.]*ContextVar\b.*")
# Stands among the names for `os.environ`. Whatever changes that is always kept.
_ENVIRONMENT = "the environment"


class Slicer:
    def __init__(self, code: PythonCode, missing: Collection[str]) -> None:
        """Set-up that rests on a `missing` name, as of a log beside the file, is never taken."""
        self._missing = missing
        self._code = code
        self._statements = [s for s in code.module.body if not _is_never_needed(s)]
        self._reads = {statement: set(self._names_read(statement)) for statement in self._statements}
        self._binders = grouped((name, s) for s in self._statements for name in names_bound(code, s))

    def needed_by(self, names: Collection[str]) -> tuple[list[ast.stmt], set[str]]:
        """The statements in their order, and every name that they read."""
        users = self._users_of(names)
        set_up = [statement for statement in self._statements if statement not in users]
        changers = grouped((name, statement) for statement in set_up for name in self._changed_by(statement))

        def sources(name: str) -> list[ast.stmt]:
            return [*self._binders_of(name), *changers.get(name, ())]

        def read_for(name: str) -> Iterator[str]:
            for statement in sources(name):
                yield from self._reads[statement]

        read = set(walk([*names, _ENVIRONMENT], read_for, key=str))
        kept = {statement for name in read for statement in sources(name)}
        return [statement for statement in self._statements if statement in kept], read - {_ENVIRONMENT}

    def changers_of(self, name: str) -> list[ast.stmt]:
        """The statements that may change a variable, now or when called, other than by binding it."""
        return self._changers.get(name, [])

    @cached_property
    def _changers(self) -> dict[str, list[ast.stmt]]:
        pairs = []
        for statement in self._code.module.body:
            binds = names_bound(self._code, statement) if statement in self._reads else set()
            changed = {name for node in ast.walk(statement) for name in self._changed_at(node, is_top=False)}
            changed |= {name for node in ast.walk(statement) for name in self._filled_at(node)}
            if statement in self._reads:
                changed |= self._changed_by(statement)
            pairs += [(name, statement) for name in changed - binds]
        return grouped(pairs)

    def _filled_at(self, node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Attribute) and node.attr in _FILLS and (name := self._global_at_root(node)):
            yield name

    def _users_of(self, names: Collection[str]) -> set[ast.stmt]:
        """The wanted functions, and all that rests on them or on a missing name. None of that is set-up."""
        readers = grouped((name, each) for each in self._statements for name in self._reads[each])

        def readers_of(statement: ast.stmt) -> Iterator[ast.stmt]:
            for name in names_bound(self._code, statement):
                yield from readers.get(name, ())

        starts: list[ast.stmt] = []
        for name in names:
            starts += self._functions_named(name)
        for name in self._missing:
            starts += readers.get(name, ())
        return set(walk(starts, readers_of))

    def _binders_of(self, name: str) -> list[ast.stmt]:
        """A name that nothing else explains may come from a star import."""
        if name in self._binders or name == _ENVIRONMENT or hasattr(builtins, name):
            return self._binders.get(name, [])
        return self._binders.get("*", [])

    def _functions_named(self, name: str) -> list[Function]:
        return [statement for statement in self._binders.get(name, ()) if isinstance(statement, Function)]

    def _names_read(self, statement: ast.stmt) -> Iterator[str]:
        code = self._code
        for node in ast.walk(statement):
            match node:
                case ast.Name(name, context) if code.owner(node) is code.module:
                    if isinstance(context, ast.Load) or isinstance(code.parent(node), ast.AugAssign):
                        yield name
                case ast.Constant(str() as text) if code.is_annotation(node) and _TYPE.fullmatch(text):
                    yield from filter(code.top_level, re.findall(r"\w+", text))

    def _changed_by(self, statement: ast.stmt) -> set[str]:
        """The names whose values it prepares, other than by binding them."""
        if isinstance(statement, Function | ast.ClassDef):
            # `@table.register`, or a decorator of this file's that fills a table.
            marks = [getattr(mark, "func", mark) for mark in statement.decorator_list]
            return {name for mark in marks for name in self._changed_by_call(mark, [])}
        changed = {name for node in own_nodes(statement) for name in self._changed_at(node, is_top=True)}
        if isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Raise):
            # `if not KEY: raise ...` kept the original from starting without one.
            changed |= {name for name in self._reads[statement] if not self._is_import(name)}
        return changed

    def _changed_at(self, node: ast.AST, *, is_top: bool) -> Iterator[str]:
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del()):
                if self._code.dotted(node.value) == "os.environ":
                    yield _ENVIRONMENT
                elif name := self._global_at_root(node):
                    yield name
            case ast.Name(ctx=ast.Store()) if not is_top and self._code.owner(node) is self._code.module:
                yield node.id
            case ast.Expr(ast.Await(ast.Call(ast.Attribute() as called, arguments))):
                yield from self._changed_by_call(called, arguments)
            case ast.Expr(ast.Call(called, arguments)) if is_top or isinstance(called, ast.Attribute):
                yield from self._changed_by_call(called, arguments)

    def _changed_by_call(self, called: ast.expr, arguments: list[ast.expr]) -> Iterator[str]:
        if isinstance(called, ast.Attribute):
            yield from self._changed_by_method(called)
        elif isinstance(called, ast.Name):
            for function in self._functions_named(called.id):
                yield from self._changed_by_function(function, arguments)

    def _changed_by_method(self, method: ast.Attribute) -> Iterator[str]:
        """A library's function must look like set-up. An own object's method need only be no demo."""
        if self._code.dotted(method.value) == "os.environ":
            yield _ENVIRONMENT
        name = self._global_at_root(method)
        if name is None:
            return
        if self._is_import(name):
            if _PREPARES.match(method.attr):
                yield name
        elif not _SHOWS.match(method.attr):
            yield name

    def _changed_by_function(self, function: Function, arguments: list[ast.expr]) -> set[str]:
        changed = {name for node in ast.walk(function) for name in self._changed_at(node, is_top=False)}
        if _PREPARES.match(function.name):
            changed |= self._reads[function]
            changed.update(filter(None, map(self._global_at_root, arguments)))
        return {name for name in changed if name == _ENVIRONMENT or not self._is_import(name)}

    def _global_at_root(self, node: ast.expr) -> str | None:
        """The `a` of `a.b[c]`, if that is the module's."""
        while isinstance(node, ast.Attribute | ast.Subscript):
            node = node.value
        if isinstance(node, ast.Name) and self._code.owner(node) is self._code.module:
            return node.id
        return None

    def _is_import(self, name: str) -> bool:
        return all(isinstance(binding, ast.alias) for binding in self._code.top_level(name))


def names_bound(code: PythonCode, statement: ast.stmt) -> set[str]:
    """Those of the module that a top-level statement binds."""
    named = ((node, bound_name(node)) for node in own_nodes(statement))
    return {name for node, name in named if name and code.home(node, name) is code.module}


def is_empty(value: ast.AST | None) -> bool:
    """Whether it only holds the place of what other code will put there."""
    if isinstance(value, ast.Dict):
        return all(map(is_none, value.values))
    return value is not None and bool(_EMPTY.fullmatch(ast.unparse(value)))


def _is_never_needed(statement: ast.stmt) -> bool:
    """The main block, and imports from `__future__`, which are written anew."""
    if isinstance(statement, ast.If):
        return not statement.orelse and "__main__" in ast.unparse(statement.test)
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"
