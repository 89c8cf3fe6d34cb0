"""One Python source, parsed once, with the look-ups that rules need."""

import ast
from collections.abc import Iterator
from functools import cached_property
from typing import TypeVar

from kilnfmt import limits
from kilnfmt.core.decoding import split_lines
from kilnfmt.core.model import Source
from kilnfmt.languages.python.parsing import SyntaxFault, parse_python
from kilnfmt.languages.python.signatures import Function

_N = TypeVar("_N", bound=ast.AST)
Scope = Function | ast.Lambda | ast.ClassDef


class PythonCode:
    """If `header` is given, the source is only the body of the function with that `def` line."""

    def __init__(self, source: Source, header: str | None = None) -> None:
        self.source = source
        self.header = header
        self.lines = split_lines(source.text)
        self.fault: SyntaxFault | None = None
        self._by_scope: dict[str, dict[ast.AST | None, list[ast.AST]]] = {}
        self.module = ast.Module([], [])
        """Empty if there is a `fault`. Its positions are always those of `source.text`."""
        self.is_too_large = len(source.text) > limits.CODE_BYTES
        parsed = SyntaxFault("too large") if self.is_too_large else parse_python(source.text, as_body=header)
        if isinstance(parsed, SyntaxFault):
            self.fault = parsed
        else:
            self.module = parsed

    def nodes(self, kind: type[_N]) -> list[_N]:
        """Every node of exactly this class."""
        return self._index[0].get(kind, [])  # type: ignore[return-value]

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._index[1].get(node)

    def ancestors(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Each node above `node`, nearest first, with its child that leads down to `node`."""
        while (above := self.parent(node)) is not None:
            yield above, node
            node = above

    def scope(self, node: ast.AST) -> Scope | None:
        """The function or class whose body holds `node`, or None at the top level."""
        parents = self._index[1]
        while (above := parents.get(node)) is not None:
            if isinstance(above, Scope) and (node is above.body or isinstance(node, ast.stmt)):
                return above
            node = above
        return None

    def bindings(self, name: str) -> list[ast.AST]:
        """Every node, in any scope, that binds or deletes `name`."""
        return self._bindings.get(name, [])

    def uses(self, name: str) -> list[ast.Name]:
        return self._uses.get(name, [])

    def visible_bindings(self, name: ast.Name) -> list[ast.AST]:
        """The bindings that this use of a name can see: those of the nearest scope that has any."""
        if name.id not in self._bindings:
            return []
        if name.id not in self._by_scope:
            groups = self._by_scope[name.id] = {}
            for node in self._bindings[name.id]:
                groups.setdefault(self._binding_scope(node, name.id), []).append(node)
        scope = self.scope(name)
        while True:
            found = self._by_scope[name.id].get(scope, [])
            if found or scope is None:
                return found
            scope = self.scope(scope)
            while isinstance(scope, ast.ClassDef):
                scope = self.scope(scope)

    def assigned_value(self, name: ast.Name) -> ast.expr | None:
        """The expression that a name stands for, if it is bound once, by a plain assignment."""
        bindings = self.visible_bindings(name)
        statement = self.parent(bindings[0]) if len(bindings) == 1 else None
        return statement.value if isinstance(statement, ast.Assign | ast.AnnAssign) else None

    def dotted(self, node: ast.AST, _depth: int = 0) -> str | None:
        """What an expression names, such as "os.path.join", through imports and plain aliases.

        A name that is bound nowhere is taken for a built-in, such as "open".
        """
        if _depth > 20:
            return None
        if isinstance(node, ast.Attribute):
            base = self.dotted(node.value, _depth + 1)
            return base and f"{base}.{node.attr}"
        if not isinstance(node, ast.Name):
            return None
        bindings = self.visible_bindings(node)
        if not bindings:
            return node.id
        imported = {self._imported(alias) if isinstance(alias, ast.alias) else None for alias in bindings}
        if len(imported) == 1 and None not in imported:
            return imported.pop()
        value = self.assigned_value(node)
        return None if value is None else self.dotted(value, _depth + 1)

    def caught(self, node: ast.AST) -> set[str]:
        """The exceptions, by their last name, that are caught around `node` within its function."""
        names: set[str] = set()
        for above, child in self.ancestors(node):
            listed: list[ast.expr] = []
            if isinstance(above, ast.Try | ast.TryStar) and child in above.body:
                listed = [handler.type or ast.Name("BaseException") for handler in above.handlers]
            elif isinstance(above, ast.With) and child in above.body:
                calls = (item.context_expr for item in above.items if isinstance(item.context_expr, ast.Call))
                listed = [
                    a for call in calls if self.dotted(call.func) == "contextlib.suppress" for a in call.args
                ]
            elif isinstance(above, Function | ast.Lambda):
                break
            for part in (part for expression in listed for part in ast.walk(expression)):
                if isinstance(part, ast.Name | ast.Attribute):
                    names.add((self.dotted(part) or ast.unparse(part)).rpartition(".")[2])
        return names

    def is_dormant(self, line: int) -> bool:
        """Whether a line is under `if __name__ == "__main__":` or `if TYPE_CHECKING:`, so never runs."""
        return any(line in block for block in self._dormant)

    def is_annotation(self, node: ast.AST) -> bool:
        return any(
            child is getattr(above, "annotation", None) or child is getattr(above, "returns", None)
            for above, child in self.ancestors(node)
        )

    def node_at(self, line: int, column: int) -> ast.AST | None:
        """The innermost expression or statement at a place. `column` is in characters, from 1."""
        text = self.lines[line - 1] if 0 < line <= len(self.lines) else ""
        place = (line, len(text[: column - 1].encode("utf-8", "surrogatepass")))
        found = None
        for node in self._by_line.get(line, ()):
            end = (node.end_lineno or 0, node.end_col_offset or 0)
            found = node if (node.lineno, node.col_offset) <= place < end else found
        return found

    @cached_property
    def _by_line(self) -> dict[int, list[ast.expr | ast.stmt]]:
        """The expressions and statements that cover each line, outer ones first."""
        found: dict[int, list[ast.expr | ast.stmt]] = {}
        for node in self._index[1]:
            if isinstance(node, ast.expr | ast.stmt):
                for line in range(node.lineno, (node.end_lineno or 0) + 1):
                    found.setdefault(line, []).append(node)
        return found

    @cached_property
    def _index(self) -> tuple[dict[type, list[ast.AST]], dict[ast.AST, ast.AST]]:
        """The nodes by class, and each node's parent, both with outer nodes first."""
        by_class: dict[type, list[ast.AST]] = {}
        parents: dict[ast.AST, ast.AST] = {}
        pending: list[ast.AST] = [self.module]
        for node in pending:
            by_class.setdefault(type(node), []).append(node)
            for field in node._fields:
                value = getattr(node, field, None)
                for child in value if type(value) is list else (value,):
                    if isinstance(child, ast.AST) and field != "ctx":
                        parents[child] = node
                        pending.append(child)
        return by_class, parents

    @cached_property
    def _bindings(self) -> dict[str, list[ast.AST]]:
        pairs: list[tuple[str | None, ast.AST]] = [
            *((node.id, node) for node in self.nodes(ast.Name) if not isinstance(node.ctx, ast.Load)),
            *((node.arg, node) for node in self.nodes(ast.arg)),
            *((node.asname or node.name.partition(".")[0], node) for node in self.nodes(ast.alias)),
            *((node.rest, node) for node in self.nodes(ast.MatchMapping)),
        ]
        named = (
            ast.FunctionDef,
            ast.AsyncFunctionDef,
            ast.ClassDef,
            ast.ExceptHandler,
            ast.MatchAs,
            ast.MatchStar,
        )
        pairs += [(getattr(node, "name", None), node) for kind in named for node in self.nodes(kind)]
        found: dict[str, list[ast.AST]] = {}
        for name, node in pairs:
            found.setdefault(name or "", []).append(node)
        return found

    @cached_property
    def _uses(self) -> dict[str, list[ast.Name]]:
        found: dict[str, list[ast.Name]] = {}
        for node in self.nodes(ast.Name):
            if isinstance(node.ctx, ast.Load):
                found.setdefault(node.id, []).append(node)
        return found

    @cached_property
    def _dormant(self) -> list[range]:
        tests = ("__name__ == '__main__'", "'__main__' == __name__", "TYPE_CHECKING", "typing.TYPE_CHECKING")
        return [
            range(node.body[0].lineno, (node.body[-1].end_lineno or 0) + 1)
            for node in self.nodes(ast.If)
            if ("__name__" in self.lines[node.lineno - 1] or "TYPE_CHECKING" in self.lines[node.lineno - 1])
            and ast.unparse(node.test) in tests
        ]

    def _binding_scope(self, node: ast.AST, name: str) -> ast.AST | None:
        if isinstance(node, ast.arg):
            return self.parent(self.parent(node) or node)
        scope = self.scope(node)
        if any(
            name in declared.names and self.scope(declared) is scope for declared in self.nodes(ast.Global)
        ):
            return None
        if any(
            name in declared.names and self.scope(declared) is scope for declared in self.nodes(ast.Nonlocal)
        ):
            return scope and self.scope(scope)
        return scope

    def _imported(self, alias: ast.alias) -> str:
        statement = self.parent(alias)
        if isinstance(statement, ast.ImportFrom):
            return f"{'.' * statement.level}{statement.module or ''}.{alias.name}"
        return alias.name if alias.asname else alias.name.partition(".")[0]
