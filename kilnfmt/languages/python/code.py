"""One Python source, parsed once, with the look-ups that rules need."""

import ast
from collections.abc import Iterable, Iterator
from copy import copy
from functools import cached_property
from typing import TypeVar
from weakref import WeakValueDictionary

from kilnfmt import limits
from kilnfmt.core.decoding import split_lines
from kilnfmt.core.giving_up import give_up
from kilnfmt.core.graph import grouped
from kilnfmt.core.model import Source
from kilnfmt.languages.python.parsing import SyntaxFault, parse_python
from kilnfmt.languages.python.reachability import dormant_lines
from kilnfmt.languages.python.scopes import Scopes
from kilnfmt.languages.python.signatures import Function

_N = TypeVar("_N", bound=ast.AST | None)
_EXITS: tuple[type[ast.stmt], ...] = (ast.Return, ast.Raise, ast.Assert, ast.Break, ast.Continue)
_HANDLERS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}

_ALIAS_HOPS = 100

_IN_USE: "WeakValueDictionary[str, PythonCode]" = WeakValueDictionary()
"""By their texts. A review takes its trees from the check that is under way."""


def _parsed(text: str, header: str | None, compiles: bool) -> ast.Module | SyntaxFault:
    if len(text) > limits.CODE_BYTES:
        return SyntaxFault("too large")
    return parse_python(text, as_body=header, compiles=compiles)


class PythonCode(Scopes):
    """If `header` is given, the source is only the body of the function with that `def` line.

    If `entry_point` is given, that function is all that the host calls. See `parse_python` for `compiles`.
    """

    def __init__(
        self, source: Source, header: str | None = None, entry_point: str | None = None, compiles: bool = True
    ) -> None:
        self.entry_point = entry_point
        self.is_script = False
        self.source = source
        self.header = header
        self._dotted: dict[ast.AST, str | None] = {}
        self.lines = split_lines(source.text)
        self.is_too_large = len(source.text) > limits.CODE_BYTES
        twin = None if compiles else _IN_USE.get(source.text)
        parsed = twin.module if twin else _parsed(source.text, header, compiles)
        self.fault = parsed if isinstance(parsed, SyntaxFault) else None
        """With one, `module` is empty. Its positions are always those of `source.text`."""
        super().__init__(ast.Module([], []) if isinstance(parsed, SyntaxFault) else parsed)
        if twin:
            self._index = twin._index
        elif not self.fault:
            _IN_USE[source.text] = self

    def as_script(self) -> "PythonCode":
        """The same tree, run as a program: its `if __name__ == "__main__":` is not dormant."""
        script = copy(self)
        script.is_script = True
        vars(script).pop("_dormant", None)
        return script

    def assigned_value(self, name: ast.AST | None) -> ast.expr | None:
        """The expression that a name stands for, if it is bound once, by a plain assignment."""
        bindings = self.visible_bindings(name)
        statement = self.parent(bindings[0]) if len(bindings) == 1 else None
        return statement.value if isinstance(statement, ast.Assign | ast.AnnAssign) else None

    def resolved(self, node: _N) -> _N | ast.expr:
        """The `assigned_value` of a name that has one, or else the node itself."""
        return self.assigned_value(node) or node

    def decorators(self, definition: Function | ast.ClassDef) -> list[str]:
        """The dotted name of each, with or without its arguments, or "" if that is not known."""
        return [self.dotted(getattr(mark, "func", mark)) or "" for mark in definition.decorator_list]

    def dotted(self, node: ast.AST) -> str | None:
        """What an expression names, such as "os.path.join", through imports and plain aliases.

        A name that is bound nowhere is taken for a built-in, such as "open".
        """
        if node not in self._dotted:
            self._dotted[node] = self._follow(node, ())
        return self._dotted[node]

    def _follow(self, node: ast.AST, way: tuple[ast.AST, ...]) -> str | None:
        if node in way:
            return None  # As in `name = name`.
        if len(way) > _ALIAS_HOPS:
            give_up(f"a name leads through more than {_ALIAS_HOPS} aliases and attributes")
            return None
        if isinstance(node, ast.Attribute):
            base = self._follow(node.value, (*way, node))
            return base and f"{base}.{node.attr}"
        if not isinstance(node, ast.Name):
            return None
        bindings = self.visible_bindings(node)
        if not bindings:
            return node.id
        imported = {self.imported(alias) if isinstance(alias, ast.alias) else None for alias in bindings}
        if len(imported) == 1 and None not in imported:
            return imported.pop()
        value = self.assigned_value(node)
        return None if value is None else self._follow(value, (*way, node))

    def caught(self, node: ast.AST) -> set[str]:
        """The exceptions, by their last name, that are caught around `node` within its function."""
        names: set[str] = set()
        for above, child in self.ancestors(node):
            if isinstance(above, Function | ast.Lambda):
                break
            if isinstance(above, ast.Try | ast.TryStar | ast.With) and child in above.body:
                for listed in self._handled_by(above):
                    names |= self._last_names(listed)
        return names

    def _handled_by(self, statement: ast.Try | ast.TryStar | ast.With) -> list[ast.expr]:
        """What its `except` clauses list, or what it gives to `suppress`."""
        if not isinstance(statement, ast.With):
            return [handler.type or ast.Name("BaseException") for handler in statement.handlers]
        listed = []
        for item in statement.items:
            manager = item.context_expr
            if isinstance(manager, ast.Call) and self.dotted(manager.func) == "contextlib.suppress":
                listed += manager.args
        return listed

    def _last_names(self, expression: ast.expr) -> set[str]:
        parts = [part for part in ast.walk(expression) if isinstance(part, ast.Name | ast.Attribute)]
        return {(self.dotted(part) or ast.unparse(part)).rpartition(".")[2] for part in parts}

    def returns(self, function: Function | None) -> list[ast.Return]:
        """A function's own `return` statements, or with None those of a source that is only a body."""
        return self._returns.get(function, [])

    def returned(self, function: Function | None) -> list[ast.expr]:
        return [node.value for node in self.returns(function) if node.value]

    def yields(self, function: Function) -> list[ast.expr]:
        every: list[ast.expr] = [*self.nodes(ast.Yield), *self.nodes(ast.YieldFrom)]
        return [node for node in every if self.scope(node) is function]

    def keyed(self, use: ast.AST) -> tuple[ast.Subscript | ast.Call, str] | None:
        """If `use` is read as `use["key"]` or `use.get("key")`: that look-up, and its key."""
        above = self.parent(use)
        match above, above and self.parent(above):
            case ast.Subscript(slice=ast.Constant(str() as key), ctx=ast.Load()) as node, _:
                return node, key
            case ast.Attribute(attr="get"), ast.Call(args=[ast.Constant(str() as key), *_]) as call:
                return call, key
        return None

    def is_dormant(self, line: int) -> bool:
        """Whether a line never runs, as under `if __name__ == "__main__":` or in a function never called."""
        return line in self._dormant

    def is_entry_point(self, node: ast.AST | None) -> bool:
        """A method of that name counts only if the module has no such function."""
        if not isinstance(node, Function) or node.name != self.entry_point:
            return False
        return self.scope(node) is None or not self.top_level(node.name)

    def attributes(self, name: str) -> list[ast.Attribute]:
        """Every `x.name`, whatever x is."""
        return self._attributes.get(name, [])

    def attribute_stores(self, name: str) -> list[ast.Attribute]:
        """Those that are assigned to."""
        return [node for node in self.attributes(name) if isinstance(node.ctx, ast.Store)]

    def calls(self, *names: str) -> list[ast.Call]:
        """The calls of what has one of these dotted names."""
        return [call for name in names for call in self._calls.get(name, ())]

    def first_exit(self, function: Function | None) -> tuple[int, int] | None:
        """Where the first statement ends that may leave a function, or a round of one of its loops, early."""
        return self._first_exits.get(function)

    def is_annotation(self, node: ast.AST) -> bool:
        return any(
            child is getattr(above, "annotation", None) or child is getattr(above, "returns", None)
            for above, child in self.ancestors(node)
        )

    def annotates_a_local(self, node: ast.AST) -> bool:
        statement = next(above for above, _ in self.ancestors(node) if isinstance(above, ast.stmt))
        return isinstance(statement, ast.AnnAssign) and isinstance(self.scope(statement), Function)

    @property
    def has_postponed_annotations(self) -> bool:
        return any(isinstance(binding, ast.alias) for binding in self.top_level("annotations"))

    def node_at(self, line: int, column: int) -> ast.AST | None:
        """The innermost expression or statement at a place. `column` is in characters, from 1."""
        text = self.lines[line - 1] if 0 < line <= len(self.lines) else ""
        place = (line, len(text[: column - 1].encode("utf-8", "surrogatepass")))
        found = None
        for node in self._by_line.get(line, ()):
            end = (node.end_lineno or 0, node.end_col_offset or 0)
            if (node.lineno, node.col_offset) <= place < end:
                found = node
        return found

    @cached_property
    def _by_line(self) -> dict[int, list[ast.expr | ast.stmt]]:
        """The expressions and statements that cover each line, outer ones first."""
        found: dict[int, list[ast.expr | ast.stmt]] = {}
        for node in self._index.parents:
            if isinstance(node, ast.expr | ast.stmt):
                for line in range(node.lineno, (node.end_lineno or 0) + 1):
                    found.setdefault(line, []).append(node)
        return found

    @cached_property
    def _dormant(self) -> set[int]:
        return dormant_lines(self, self.entry_point, self.is_script)

    @cached_property
    def _returns(self) -> dict[ast.AST | None, list[ast.Return]]:
        return grouped((self.scope(node), node) for node in self.nodes(ast.Return))

    @cached_property
    def _calls(self) -> dict[str | None, list[ast.Call]]:
        return grouped((self.dotted(call.func), call) for call in self.nodes(ast.Call))

    @cached_property
    def _first_exits(self) -> dict[ast.AST | None, tuple[int, int]]:
        first: dict[ast.AST | None, tuple[int, int]] = {}
        for kind in _EXITS:
            for node in self.nodes(kind):
                scope = self.scope(node)
                end = (node.end_lineno or 0, node.end_col_offset or 0)
                first[scope] = min(end, first.get(scope, end))
        return first

    @cached_property
    def _attributes(self) -> dict[str, list[ast.Attribute]]:
        return grouped((node.attr, node) for node in self.nodes(ast.Attribute))

    def imported(self, alias: ast.alias) -> str:
        """What an import binds to its name. A relative one starts with a dot."""
        statement = self.parent(alias)
        if isinstance(statement, ast.ImportFrom):
            return f"{'.' * statement.level}{statement.module or ''}.{alias.name}"
        return alias.name if alias.asname else alias.name.partition(".")[0]


def imports_among(nodes: Iterable[ast.AST]) -> Iterator[tuple[ast.stmt, str]]:
    """Each of these that is an import, once for each module, as that is written."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((node, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node, "." * node.level + (node.module or "")


def _imports(code: PythonCode) -> Iterator[tuple[ast.stmt, str]]:
    return imports_among([*code.nodes(ast.Import), *code.nodes(ast.ImportFrom)])


def needed_imports(code: PythonCode) -> Iterator[tuple[ast.AST, str]]:
    """Each import that runs and whose failure is not caught, with its module as it is written."""
    found: list[tuple[ast.stmt | ast.expr, str]] = [*_imports(code)]
    for call in code.calls("importlib.import_module"):
        match call.args:
            case [ast.Constant(str() as name), *_]:
                found.append((call, name))
    for node, module in found:
        if not code.is_dormant(node.lineno) and not code.caught(node) & _HANDLERS:
            yield node, module


def imported_modules(code: PythonCode) -> set[str]:
    """The top-level packages that the code imports, anywhere in it."""
    return {name.partition(".")[0] or "." for _, name in _imports(code)}
