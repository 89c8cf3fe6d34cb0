"""Everything that an expression may name, whichever way the code runs.

`PythonCode.dotted` gives an answer only when it is sure, which suits a rule that must raise no false
alarm. A review must miss nothing, so here a name stands for all that is ever bound to it.
"""

import ast
import builtins
import re
from collections.abc import Collection
from functools import cached_property
from operator import attrgetter
from typing import get_args

from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.library.lookup import Library, library_with
from kilnfmt.languages.python.library.table import OFTEN_OWN_NAMES, REEXPORTED_MODULES
from kilnfmt.languages.python.scopes import bound_name
from kilnfmt.languages.python.signatures import Function
from kilnfmt.review.support import HostNames

# Each round follows aliases that are assigned further down than they are used. Real code needs two.
_ROUNDS = 10
# The most meanings of one variable, star imports, and bindings of one built-in's name that are followed.
_MOST = 20

_IMPORTERS = {"builtins.__import__", "importlib.__import__", "importlib.import_module"}
_MAY_NAME = {ast.Name, ast.Attribute, ast.Call, ast.IfExp, ast.BoolOp, ast.NamedExpr, ast.Subscript}
_Variable = tuple[ast.AST, str]


def library_for(host: HostNames, provided: Collection[str]) -> Library:
    return library_with(host.rows, host.proxies, OFTEN_OWN_NAMES.intersection(provided))


class Names:
    def __init__(self, code: PythonCode, library: Library) -> None:
        self.code = code
        self.library = library
        self.imports = [(alias, library.canonical(_absolute(code, alias))) for alias in code.nodes(ast.alias)]
        stars = {name.removesuffix(".*") for alias, name in self.imports if alias.name == "*"}
        self.settled = len(stars) <= _MOST
        """False if there are more aliases than were followed."""
        self._stars = sorted(stars)[:_MOST]
        self._modules = {
            library.canonical(alias.name) for node in code.nodes(ast.Import) for alias in node.names
        }
        self._values: dict[_Variable, set[str]] = {}
        self._aliases = {"__builtins__"}
        """The names of the variables that have a meaning."""
        self._meanings: dict[ast.AST, set[str]] = {}
        self._bind_imports()
        self._settle()

    def meanings(self, node: ast.AST) -> set[str]:
        """The dotted names that `node` may stand for. A built-in is "builtins.open"."""
        return self._meanings.get(node, set())

    def written(self, alias: ast.alias) -> str:
        """All that an import names, with only its first step in the usual spelling."""
        first, dot, rest = _absolute(self.code, alias).partition(".")
        return self.library.canonical(first) + dot + rest

    def is_module(self, dotted: str) -> bool:
        return "." not in dotted or dotted in self._modules or dotted in self.library.namespaces

    @cached_property
    def holding_modules(self) -> set[ast.AST]:
        """The scopes that have a module among their variables."""
        return {scope for (scope, _), names in self._values.items() if any(map(self.is_module, names))}

    def _bind_imports(self) -> None:
        for alias, name in self.imports:
            if alias.name == "*":
                continue
            if isinstance(self.code.parent(alias), ast.Import) and not alias.asname:
                name = self.library.canonical(self.code.imported(alias))  # `import a.b` binds only `a`.
            self._bind(alias, bound_name(alias) or "", {name})

    def _settle(self) -> None:
        """Follow aliases until no variable gains a meaning."""
        for _ in range(_ROUNDS):
            if not self._follow_aliases() or not self.settled:
                return
        self.settled = False

    def _follow_aliases(self) -> bool:
        """Work out each expression, inner ones first. Returns whether any variable gained a meaning."""
        grown = False
        for node in self._inner_first:
            if found := self._work_out(node):
                self._meanings[node] = found
                # Longer names are reported where they are written, and `a = a.b` would never end.
                kept = {name for name in found if name.count(".") < 4 or self.is_module(name)}
                for target in assigned_names(self.code.parent(node), node):
                    grown |= self._bind(target, target.id, kept)
        return grown

    def _bind(self, binding: ast.AST, name: str, meanings: set[str]) -> bool:
        values = self._values.setdefault((self.code.home(binding, name), name), set())
        self._aliases.add(name)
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
            case ast.Attribute():
                return self._work_out_attribute(node)
            case ast.Call():
                return self._work_out_call(node)
            case ast.IfExp():
                return self.meanings(node.body) | self.meanings(node.orelse)
            case ast.BoolOp():
                return {name for value in node.values for name in self.meanings(value)}
            case ast.NamedExpr():
                return self.meanings(node.value)
            case ast.Subscript() if "sys.modules" in self.meanings(node.value):
                if module := string_in(node.slice):
                    return {self.library.canonical(module)}
        return set()

    def _work_out_attribute(self, node: ast.Attribute) -> set[str]:
        if not isinstance(node.value, ast.Attribute) or self.meanings(node.value):
            return self._members(node.value, node.attr)
        # Whatever `thing` is, `thing.os.system` is most likely just that.
        module = node.value.attr.lstrip("_")
        if module not in REEXPORTED_MODULES:
            return set()
        name = self.library.canonical(f"{module}.{node.attr}")
        return {name} if name in self.library.listed else set()

    def _work_out_call(self, call: ast.Call) -> set[str]:
        """Only `getattr` and the functions that import give a name, and only if it is a literal."""
        called = self.meanings(call.func)
        if "builtins.getattr" in called and len(call.args) > 1:
            attribute = string_in(call.args[1])
            return self._members(call.args[0], attribute) if attribute else set()
        if "sys.modules.get" in called and call.args and (module := string_in(call.args[0])):
            return {self.library.canonical(module)}
        if called & _IMPORTERS and call.args and (module := string_in(call.args[0])):
            found = {self.library.canonical(module)}
            if "importlib.import_module" not in called:
                found.add(self.library.canonical(module.partition(".")[0]))  # `__import__` may give this.
            return found
        return set()

    def _members(self, owner: ast.AST, attribute: str) -> set[str]:
        return {self.library.member(name, attribute) for name in self.meanings(owner)}

    def _look_up(self, use: ast.Name) -> set[str]:
        if not (use.id in self._aliases or self._stars or self._is_built_in(use.id)):
            return set()  # As for most names, and it spares finding their scope.
        scope = self.code.owner(use)
        found = set(self._values.get((scope, use.id), ()))
        bindings = self.code.variables(use.id)
        # A class falls back on the global name until its own is bound; a function never does.
        falls_back = isinstance(scope, ast.ClassDef) and not self._is_bound_by(use, bindings[scope], scope)
        if scope is self.code.module or falls_back:
            found |= self._look_up_global(use)
        return found

    def _look_up_global(self, use: ast.Name) -> set[str]:
        name = use.id
        module = self.code.module
        bindings = self.code.variables(name)
        found = set(self._values.get((module, name), ()))
        starred = {self.library.canonical(f"{star}.{name}") for star in self._stars}
        if name == "__builtins__":
            found.add("builtins")
        elif self._is_built_in(name):
            if not self._is_bound_by(use, bindings.get(module, []), module):
                found.add(f"builtins.{name}")
        elif module not in bindings:
            return found | starred
        return found | {member for member in starred if member in self.library.listed}

    def _is_built_in(self, name: str) -> bool:
        return name in vars(builtins) or f"builtins.{name}" in self.library.listed

    def _is_bound_by(self, use: ast.Name, bindings: list[ast.AST], scope: ast.Module | ast.ClassDef) -> bool:
        """Whether one of `bindings` is sure to have run, and to still hold, when `use` is reached."""
        if len(bindings) > _MOST or any(map(_unbinds, bindings)):
            return False
        return any(self._has_run(self._statement_of(binding), use, scope) for binding in bindings)

    def _statement_of(self, binding: ast.AST) -> ast.AST | None:
        statement = binding if isinstance(binding, ast.stmt) else self.code.parent(binding)
        while isinstance(statement, ast.Tuple | ast.List):
            statement = self.code.parent(statement)
        return statement

    def _has_run(self, statement: ast.AST | None, use: ast.Name, scope: ast.AST) -> bool:
        """Whether `statement` is sure to have bound its name when `use` is reached."""
        if isinstance(statement, ast.For | ast.AsyncFor):
            return _start(statement.body[0]) <= _start(use) < _end(statement.body[-1])
        if not isinstance(statement, ast.stmt) or self.code.parent(statement) is not scope:
            return False
        if isinstance(statement, ast.AugAssign) or getattr(statement, "value", True) is None:
            return False
        if _end(statement) <= _start(use):
            return True
        # A function's body waits for a call, and none is made until the name is bound.
        return isinstance(self.code.evaluated_in(use), Function) and _end(statement) < self._first_call

    @cached_property
    def _first_call(self) -> tuple[float, int]:
        """Where the top level first calls anything. A decorator is a call."""
        calls: list[ast.expr] = [*self.code.nodes(ast.Call)]
        definitions = (node for kind in get_args(Function | ast.ClassDef) for node in self.code.nodes(kind))
        calls += [call for node in definitions for call in node.decorator_list]
        at_once = [call for call in calls if not isinstance(self.code.evaluated_in(call), Function)]
        return min(map(_start, at_once), default=(float("inf"), 0))

    @cached_property
    def _inner_first(self) -> list[ast.AST]:
        """And from the top down, so that one round follows the aliases that are assigned before their use."""
        nodes = [node for node in self.code.inner_first() if type(node) in _MAY_NAME]
        return sorted(nodes, key=attrgetter("end_lineno"))


def _unbinds(binding: ast.AST) -> bool:
    """The end of an `except` block deletes its name too."""
    return isinstance(binding, ast.ExceptHandler) or isinstance(getattr(binding, "ctx", None), ast.Del)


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


def _absolute(code: PythonCode, alias: ast.alias) -> str:
    """All that an import names. No listed name starts as a relative one does."""
    is_from = isinstance(code.parent(alias), ast.ImportFrom)
    return re.sub(r"^\.+", "<relative>.", code.imported(alias)) if is_from else alias.name
