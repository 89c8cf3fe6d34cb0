"""Everything that an expression may name, whichever way the code runs.

`PythonCode.dotted` gives an answer only when it is sure, which suits a rule that must raise no false
alarm. A review must miss nothing, so here a name stands for all that is ever bound to it.
"""

import ast
import builtins
from functools import cached_property

from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.signatures import Function
from kilnfmt.review.languages.python_library import HELD_BY_OTHERS, Library

# Each round follows aliases that are assigned further down than they are used. Real code needs two.
_ROUNDS = 10
# The most meanings of one variable, star imports, and bindings of one built-in's name that are followed.
_MOST = 20

_IMPORTERS = {"builtins.__import__", "importlib.__import__", "importlib.import_module"}
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Variable = tuple[ast.AST, str]


def literal(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


class Names:
    def __init__(self, code: PythonCode, library: Library) -> None:
        self._code, self.library = code, library
        self.imports = [
            (alias, self.library.canonical(self._imported(alias))) for alias in code.nodes(ast.alias)
        ]
        self._stars = {name.removesuffix(".*") for alias, name in self.imports if alias.name == "*"}
        self.settled = len(self._stars) <= _MOST
        """False if there are more aliases than were followed."""
        self._stars = set(sorted(self._stars)[:_MOST])
        self._modules = {
            self.library.canonical(alias.name) for node in code.nodes(ast.Import) for alias in node.names
        }
        self._values: dict[_Variable, set[str]] = {}
        self._meanings: dict[ast.AST, set[str]] = {}
        self._variables: dict[str, dict[ast.AST, list[ast.AST]]] = {}
        for alias, name in self.imports:
            bound = alias.asname or alias.name.partition(".")[0]
            whole = alias.asname or isinstance(code.parent(alias), ast.ImportFrom)
            if alias.name != "*":
                self._bind(alias, bound, {name if whole else self.library.canonical(bound)})
        for _ in range(_ROUNDS):
            if not self._follow_aliases() or not self.settled:
                return
        self.settled = False

    def meanings(self, node: ast.AST) -> set[str]:
        """The dotted names that `node` may stand for. A built-in is "builtins.open"."""
        return self._meanings.get(node, set())

    def is_module(self, dotted: str) -> bool:
        return "." not in dotted or dotted in self._modules or dotted in self.library.namespaces

    @cached_property
    def holding_modules(self) -> set[ast.AST]:
        """The scopes that have a module among their variables."""
        return {scope for (scope, _), names in self._values.items() if any(map(self.is_module, names))}

    def scope(self, node: ast.AST) -> ast.AST:
        """The module, class, function or comprehension in which `node` is evaluated."""
        return self._scopes[node]

    def _follow_aliases(self) -> bool:
        """Work out each expression, inner ones first. Returns whether any variable gained a meaning."""
        grown = False
        for node in self._inner_first:
            if found := self._work_out(node):
                self._meanings[node] = found
                # Longer names are reported where they are written, and `a = a.b` would never end.
                kept = {name for name in found if name.count(".") < 4 or self.is_module(name)}
                for target in assigned_names(self._code.parent(node), node):
                    grown |= self._bind(target, target.id, kept)
        return grown

    def _bind(self, binding: ast.AST, name: str, meanings: set[str]) -> bool:
        values = self._values.setdefault((self._home(binding, name), name), set())
        if meanings <= values:
            return False
        if len(values | meanings) > _MOST:
            self.settled = False
        else:
            values |= meanings
        return True

    def _work_out(self, node: ast.AST) -> set[str]:
        match node:
            case ast.Name(ctx=ast.Load()):
                return self._look_up(node)
            case ast.Attribute(value=ast.Attribute(attr=held)) if not self.meanings(node.value):
                # Whatever `thing` is, `thing.os.system` is most likely just that.
                name = self.library.canonical(f"{held.lstrip('_')}.{node.attr}")
                return {name} if held.lstrip("_") in HELD_BY_OTHERS and name in self.library.listed else set()
            case ast.Attribute():
                return self._members(node.value, node.attr)
            case ast.IfExp():
                return self.meanings(node.body) | self.meanings(node.orelse)
            case ast.BoolOp():
                return {name for value in node.values for name in self.meanings(value)}
            case ast.NamedExpr():
                return self.meanings(node.value)
            case ast.Subscript() if "sys.modules" in self.meanings(node.value) and literal(node.slice):
                return {self.library.canonical(literal(node.slice) or "")}
            case ast.Call(args=[owner, name, *_]) if "builtins.getattr" in self.meanings(node.func):
                return self._members(owner, attribute) if (attribute := literal(name)) else set()
            case ast.Call(args=[name, *_]) if _IMPORTERS & self.meanings(node.func) and literal(name):
                module = literal(name) or ""
                is_whole = "importlib.import_module" in self.meanings(node.func)
                return {
                    self.library.canonical(module),
                    self.library.canonical(module if is_whole else module.partition(".")[0]),
                }
        return set()

    def _members(self, owner: ast.AST, attribute: str) -> set[str]:
        return {self.library.member(name, attribute) for name in self.meanings(owner)}

    def _look_up(self, use: ast.Name) -> set[str]:
        name, bound = use.id, self._bindings(use.id)
        found: set[str] = set()
        scope = start = self.scope(use)
        while not isinstance(scope, ast.Module) and self._declared.get((scope, name)) is not ast.Global:
            if scope in bound and (scope is start or not isinstance(scope, ast.ClassDef)):
                found |= self._values.get((scope, name), set())
                # A class falls back on the global name until its own is bound; a function never does.
                if not isinstance(scope, ast.ClassDef) or self._is_bound_by(use, bound[scope], scope):
                    return found
                break
            scope = self.scope(scope)
        module = self._code.module
        found |= self._values.get((module, name), set())
        starred = {self.library.canonical(f"{star}.{name}") for star in self._stars}
        if name == "__builtins__":
            found.add("builtins")
        elif hasattr(builtins, name) or f"builtins.{name}" in self.library.listed:
            if not self._is_bound_by(use, bound.get(module, []), module):
                found.add(f"builtins.{name}")
        elif module not in bound:
            return found | starred
        return found | {name for name in starred if name in self.library.listed}

    def _is_bound_by(self, use: ast.Name, bindings: list[ast.AST], scope: ast.Module | ast.ClassDef) -> bool:
        """Whether one of `bindings` is sure to have run, and to still hold, when `use` is reached."""
        if len(bindings) > _MOST:
            return False
        for node in bindings:
            if isinstance(node, ast.ExceptHandler) or isinstance(getattr(node, "ctx", None), ast.Del):
                return False
        for node in bindings:
            statement = node if isinstance(node, ast.stmt) else self._code.parent(node)
            while isinstance(statement, ast.Tuple | ast.List):
                statement = self._code.parent(statement)
            if isinstance(statement, ast.For | ast.AsyncFor):
                if _start(statement.body[0]) <= _start(use) < _end(statement.body[-1]):
                    return True
            elif isinstance(statement, ast.stmt) and self._code.parent(statement) is scope:
                if isinstance(statement, ast.AugAssign) or getattr(statement, "value", True) is None:
                    continue
                if _end(statement) <= _start(use):
                    return True
                # A function's body waits for a call, and none is made until the name is bound.
                if isinstance(self.scope(use), Function) and _end(statement) < self._first_call:
                    return True
        return False

    def _bindings(self, name: str) -> dict[ast.AST, list[ast.AST]]:
        if name not in self._variables:
            self._variables[name] = {}
            for node in self._code.bindings(name):
                self._variables[name].setdefault(self._home(node, name), []).append(node)
        return self._variables[name]

    def _home(self, binding: ast.AST, name: str) -> ast.AST:
        """The scope of the variable that `binding` sets."""
        scope = self._written_in(binding)
        while self._declared.get((scope, name)) is ast.Nonlocal:
            scope = self.scope(scope)
            while not isinstance(scope, ast.Module) and (scope, name) not in self._locals:
                scope = self.scope(scope)
        return self._code.module if self._declared.get((scope, name)) is ast.Global else scope

    def _written_in(self, binding: ast.AST) -> ast.AST:
        """The scope of the variable that `binding` sets, were there no `global` and no `nonlocal`."""
        above, scope = self._code.parent(binding), self.scope(binding)
        if isinstance(binding, ast.arg) and above:
            return self._code.parent(above) or scope
        while isinstance(above, ast.NamedExpr) and isinstance(scope, _Comprehension):
            scope = self.scope(scope)
        return scope

    def _imported(self, alias: ast.alias) -> str:
        statement = self._code.parent(alias)
        if isinstance(statement, ast.ImportFrom):
            return ".".join(
                filter(None, ["<relative>" * bool(statement.level), statement.module, alias.name])
            )
        return alias.name

    @cached_property
    def _locals(self) -> set[_Variable]:
        """The variables of functions that a `nonlocal` could mean."""
        names = {name for node in self._code.nodes(ast.Nonlocal) for name in node.names}
        written = {(self._written_in(node), name) for name in names for node in self._code.bindings(name)}
        return {variable for variable in written if isinstance(variable[0], Function)}

    @cached_property
    def _declared(self) -> dict[_Variable, type]:
        statements = [*self._code.nodes(ast.Global), *self._code.nodes(ast.Nonlocal)]
        pairs = ((node, name) for node in statements for name in getattr(node, "names", ()))
        return {(self.scope(node), name): type(node) for node, name in pairs if self._is_nested(node)}

    def _is_nested(self, node: ast.AST) -> bool:
        return not isinstance(self.scope(node), ast.Module)

    @cached_property
    def _first_call(self) -> tuple[float, int]:
        """Where the top level first calls anything. A decorator is a call."""
        calls: list[ast.expr] = [*self._code.nodes(ast.Call)]
        calls += [call for node in self._scopes for call in getattr(node, "decorator_list", ())]
        at_once = [call for call in calls if not isinstance(self.scope(call), Function)]
        return min(map(_start, at_once), default=(float("inf"), 0))

    @cached_property
    def _scopes(self) -> dict[ast.AST, ast.AST]:
        """Each node's scope. Outer nodes come first, and later statements before earlier ones."""
        scopes: dict[ast.AST, ast.AST] = {self._code.module: self._code.module}
        pending: list[ast.AST] = list(self._code.module.body)
        while pending:
            node = pending.pop()
            above = self._code.parent(node) or node
            scopes[node] = scopes[above]
            if isinstance(above, Function | ast.ClassDef | ast.Lambda):
                scopes[node] = above if isinstance(node, ast.stmt) or node is above.body else scopes[above]
            elif isinstance(above, _Comprehension):
                scopes[node] = above
            elif isinstance(above, ast.comprehension) and node is above.iter:
                whole = scopes[above]
                if isinstance(whole, _Comprehension) and above is whole.generators[0]:
                    scopes[node] = scopes[whole]
            pending += [child for child in ast.iter_child_nodes(node) if child._fields]
        return scopes

    @cached_property
    def _inner_first(self) -> list[ast.AST]:
        return [node for node in reversed(self._scopes) if isinstance(node, ast.expr)]


def _start(node: ast.stmt | ast.expr) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _end(node: ast.stmt) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def assigned_names(statement: ast.AST | None, value: ast.AST) -> list[ast.Name]:
    """The plain names to which `statement` assigns `value`."""
    if not isinstance(statement, ast.Assign | ast.AnnAssign | ast.NamedExpr) or statement.value is not value:
        return []
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    return [target for target in targets if isinstance(target, ast.Name)]
