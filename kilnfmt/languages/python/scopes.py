"""Which variable each name in Python code stands for."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar, get_args

from kilnfmt.core.graph import grouped
from kilnfmt.languages.python.signatures import Function

Definitions = Mapping[str, ast.AST | None]
"""Each name's definition or assigned expression, or None if it takes running the code to tell."""


_N = TypeVar("_N", bound=ast.AST)
Scope = Function | ast.Lambda | ast.ClassDef
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Named = Function | ast.ClassDef | ast.ExceptHandler | ast.MatchAs | ast.MatchStar
_SCOPES = frozenset(get_args(Scope))
_COMPREHENSIONS = frozenset(get_args(Comprehension))


class _Index(NamedTuple):
    """Each has outer nodes first."""

    by_class: dict[type, list[ast.AST]]
    parents: dict[ast.AST, ast.AST]
    scopes: dict[ast.AST, ast.AST]


class Scopes:
    """A syntax tree, and its variables as Python resolves them. Each table is made on first use."""

    def __init__(self, module: ast.Module) -> None:
        self.module = module
        self._visible: dict[ast.Name, list[ast.AST]] = {}
        self._variables: dict[str, dict[ast.AST, list[ast.AST]]] = {}

    def nodes(self, kind: type[_N]) -> list[_N]:
        """Every node of exactly this class."""
        return self._index.by_class.get(kind, [])  # type: ignore[return-value]

    def parent(self, node: ast.AST) -> ast.AST | None:
        return self._index.parents.get(node)

    def inner_first(self) -> Iterator[ast.AST]:
        """Every node but the module, each before those above it."""
        return reversed(self._index.parents)

    def ancestors(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Each node above `node`, nearest first, with its child that leads down to `node`."""
        parents = self._index.parents
        while (above := parents.get(node)) is not None:
            yield above, node
            node = above

    def bindings(self, name: str) -> list[ast.AST]:
        """Every node, in any scope, that binds or deletes `name`."""
        return self._bindings.get(name, [])

    def uses(self, name: str) -> list[ast.Name]:
        return self._uses.get(name, [])

    def evaluated_in(self, node: ast.AST) -> ast.AST:
        """The module, class, function or comprehension in which `node` is evaluated."""
        return self._index.scopes.get(node, self.module)

    def scope(self, node: ast.AST) -> Scope | None:
        """The function or class whose body holds `node`, or None at the top level."""
        while isinstance(node := self.evaluated_in(node), Comprehension):
            pass
        return node if isinstance(node, Scope) else None

    def function_around(self, node: ast.AST) -> Function | None:
        """The function that `node` stands in, even within a class or a lambda there."""
        scope = self.scope(node)
        while isinstance(scope, ast.Lambda | ast.ClassDef):
            scope = self.scope(scope)
        return scope

    def class_around(self, node: ast.AST) -> ast.ClassDef | None:
        """The nearest class that `node` stands in, even within a method there."""
        return next((above for above, _ in self.ancestors(node) if isinstance(above, ast.ClassDef)), None)

    def home(self, binding: ast.AST, name: str) -> ast.AST:
        """The scope of the variable that `binding` sets."""
        scope = self._written_in(binding)
        while self._declared.get((scope, name)) is ast.Nonlocal:
            scope = self.evaluated_in(scope)
            while scope is not self.module and (scope, name) not in self._locals:
                scope = self.evaluated_in(scope)
        return self.module if self._declared.get((scope, name)) is ast.Global else scope

    def variables(self, name: str) -> dict[ast.AST, list[ast.AST]]:
        """The bindings of `name`, by the scope of the variable that each sets."""
        if name not in self._variables:
            self._variables[name] = grouped((self.home(node, name), node) for node in self.bindings(name))
        return self._variables[name]

    def top_level(self, name: str) -> list[ast.AST]:
        """The bindings of the module's own variable of this name."""
        return self.variables(name).get(self.module, [])

    def owner(self, use: ast.Name) -> ast.AST:
        """The nearest scope that has a variable of this name and that `use` can see, or else the module."""
        variables = self.variables(use.id)
        if not variables:
            return self.module
        start = scope = self.evaluated_in(use)
        while scope is not self.module and self._declared.get((scope, use.id)) is not ast.Global:
            if scope in variables and (scope is start or not isinstance(scope, ast.ClassDef)):
                return scope
            scope = self.evaluated_in(scope)
        return self.module

    def visible_bindings(self, use: ast.AST | None) -> list[ast.AST]:
        """The bindings of the variable that a name stands for. Any other node has none."""
        if not isinstance(use, ast.Name) or use.id not in self._bindings:
            return []
        if use not in self._visible:
            self._visible[use] = self.variables(use.id).get(self.owner(use), [])
        return self._visible[use]

    def uses_of(self, binding: ast.AST) -> list[ast.Name]:
        """Where the variable that `binding` sets is read."""
        return [use for use in self.uses(bound_name(binding) or "") if binding in self.visible_bindings(use)]

    def _written_in(self, binding: ast.AST) -> ast.AST:
        """The scope of the variable that `binding` sets, were there no `global` and no `nonlocal`."""
        above = self.parent(binding)
        scope = self.evaluated_in(binding)
        if isinstance(binding, ast.arg) and above:
            return self.parent(above) or scope
        while isinstance(above, ast.NamedExpr) and isinstance(scope, Comprehension):
            scope = self.evaluated_in(scope)
        return scope

    @cached_property
    def _declared(self) -> dict[tuple[ast.AST, str], type]:
        statements: list[ast.Global | ast.Nonlocal] = [*self.nodes(ast.Global), *self.nodes(ast.Nonlocal)]
        nested = ((scope, node) for node in statements if (scope := self.scope(node)))
        return {(scope, name): type(node) for scope, node in nested for name in node.names}

    @cached_property
    def _locals(self) -> set[tuple[ast.AST, str]]:
        """The variables of functions that a `nonlocal` could mean."""
        names = {name for node in self.nodes(ast.Nonlocal) for name in node.names}
        written = {(self._written_in(node), name) for name in names for node in self.bindings(name)}
        return {variable for variable in written if isinstance(variable[0], Function)}

    @cached_property
    def _bindings(self) -> dict[str, list[ast.AST]]:
        nodes: list[ast.AST] = [name for name in self.nodes(ast.Name) if type(name.ctx) is not ast.Load]
        for kind in (ast.arg, ast.alias, ast.MatchMapping, *get_args(_Named)):
            nodes += self.nodes(kind)
        return grouped((name, node) for node in nodes if (name := bound_name(node)))

    @cached_property
    def _index(self) -> _Index:
        """The one walk over the tree. It visits every node of every source, so it calls no helper."""
        by_class, parents, scopes = index = _Index({}, {}, {})
        pending: list[ast.AST] = [self.module]
        for node in pending:
            kind = type(node)
            by_class.setdefault(kind, []).append(node)
            if kind is ast.Name or kind is ast.Constant:
                continue
            outer = scopes.get(node, self.module)
            for field in node._fields:
                if field == "ctx" or not (value := getattr(node, field, None)):
                    continue
                scope = node if kind in _COMPREHENSIONS or (field == "body" and kind in _SCOPES) else outer
                # The first iterable is evaluated before the comprehension has a scope.
                if (
                    field == "iter"
                    and kind is ast.comprehension
                    and node is getattr(outer, "generators", [])[0]
                ):
                    scope = scopes[outer]
                for child in value if type(value) is list else (value,):
                    if isinstance(child, ast.AST):
                        parents[child] = node
                        scopes[child] = scope
                        pending.append(child)
        return index

    @cached_property
    def _uses(self) -> dict[str, list[ast.Name]]:
        return grouped((node.id, node) for node in self.nodes(ast.Name) if isinstance(node.ctx, ast.Load))


def bare_name(node: ast.AST) -> str:
    """Such as "join" for `join` and for `os.path.join`. Empty for any other kind of node."""
    return getattr(node, "attr", None) or getattr(node, "id", "")


def bound_name(node: ast.AST) -> str | None:
    """The name that a node binds or deletes, if any. A star import binds "*"."""
    match node:
        case ast.Name():
            return None if isinstance(node.ctx, ast.Load) else node.id
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
        case ast.arg(arg=name) | ast.MatchMapping(rest=name):
            return name
    return node.name if isinstance(node, _Named) else None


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
        if not isinstance(node, Scope):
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
        if name := bound_name(node):
            yield name
        elif isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.value, ast.Name):
            yield from assigned & {node.value.id}
