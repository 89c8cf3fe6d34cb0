"""Lower the modules of a Python program to the IR, so that a name in one leads to its variable in another.

Each module has its own range of line numbers, so that a line alone says which file it is in.
"""

from __future__ import annotations

import ast
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from typing import NamedTuple

from kilnfmt import limits
from kilnfmt.languages.library import HARMLESS
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.imports import FoundModule
from kilnfmt.languages.python.linking import Global, Origin, Program
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.signatures import Function
from kilnfmt.review.flows import ir
from kilnfmt.review.flows.from_python import Lowering
from kilnfmt.review.languages.python_names import Names, library_for
from kilnfmt.review.support import HostNames, Offered

_LINES_PER_MODULE = 2 * limits.CODE_BYTES
_LOG_METHODS = ("debug", "info", "warning", "error", "exception", "critical", "log")


class Supplies(NamedTuple):
    """How a framework hands a tool the program's own objects."""

    contexts: re.Pattern[str]
    """The types of the parameters that it fills in."""
    carried: tuple[str, ...]
    """The attributes of those that hold a `T`, if the type is written as `Context[T]`."""
    yielded: Mapping[str, str]
    """For an attribute, the keyword that is given the function which yields its value."""
    providers: tuple[str, ...]
    """As a parameter's default, these stand for the result of the function that they are given."""
    settings: tuple[str, ...]
    """The names of the classes whose fields the user fills in."""


class Derived(NamedTuple):
    """The key of a variable that no code names. `Definitions` says what it holds."""

    kind: str
    subject: ast.AST | None = None
    name: str = ""


class Modules:
    def __init__(
        self,
        program: Program,
        supplies: Supplies,
        offered_in: Callable[[PythonCode], Iterable[Offered]],
        own_modules: Callable[[PythonCode], Collection[str]],
    ) -> None:
        """`own_modules` gives the names by which a module imports others of the program."""
        self.own_modules = cache(own_modules)
        self.program = program
        self.supplies = supplies
        self._offered_in = offered_in
        self._modules: dict[PythonCode, Module] = {}
        self._in_order: list[PythonCode] = []
        self.words_in = cache(_words_in)
        self.code_with: dict[ast.AST, PythonCode] = {}
        """For each node that is part of a variable's key."""

    def __getitem__(self, code: PythonCode) -> Module:
        if code not in self._modules:
            self._in_order.append(code)
            offset = len(self._in_order) * _LINES_PER_MODULE
            names = Names(code, library_for(HostNames(), self.own_modules(code)))
            self._modules[code] = Module(self, names, self._offered_in(code), offset)
        return self._modules[code]

    def place_of(self, line: int) -> tuple[PythonCode, int]:
        number, within = divmod(line, _LINES_PER_MODULE)
        return self._in_order[number - 1], within

    def derived(self, kind: str, code: PythonCode, subject: ast.AST, name: str = "") -> ir.Variable:
        self.code_with[subject] = code
        return ir.Variable(Derived(kind, subject, name), None)


class Module(Lowering):
    def __init__(self, modules: Modules, names: Names, offered: Iterable[Offered], line_offset: int) -> None:
        super().__init__(names, offered, line_offset)
        self.names = names
        self.own_modules = modules.own_modules(names.code)
        self.first_line = line_offset + 1
        self._modules = modules
        self._program = modules.program
        self._origins: dict[tuple[ast.AST, str], list[Origin]] = {}

    def is_offered(self, function: ast.AST | None) -> bool:
        return function in self._offered

    def value(self, node: ast.AST | None) -> ir.Node:
        origins = self._imported(node) if isinstance(node, ast.Name | ast.Attribute) else []
        if not origins:
            return super().value(node)
        assert isinstance(node, ast.expr)
        # A file of the program's may have the name of a library, and only the way it is started tells.
        known = [name for name in self.names.meanings(node) if not self._is_own(name)]
        values = [
            self._origin(origin, self.line(node)) for origin in dict.fromkeys([*origins, *sorted(known)])
        ]
        return values[0] if len(values) == 1 else ir.Either(values)

    def _meanings(self, node: ast.expr) -> set[str]:
        """Without those that lead into the program, unless that is to something which is not there."""
        meanings = self.names.meanings(node)
        own = {name for name in meanings if self._is_own(name)}
        if own and any(isinstance(each, ast.alias) for each in self._code.visible_bindings(node)):
            return {ir.UNTRACED, *meanings} - own
        return meanings - own

    def _is_own(self, dotted: str) -> bool:
        return dotted.partition(".")[0] in self.own_modules and self.names.library.kind_of(dotted) is None

    def _imported(self, node: ast.Name | ast.Attribute) -> list[Origin]:
        """What it stands for, if that is by way of another of the program's modules."""
        root: ast.AST = node
        while isinstance(root, ast.Attribute):
            root = root.value
        if not isinstance(root, ast.Name):
            return []
        key = self._code.owner(root), root.id
        if key not in self._origins:
            origins = self._program.origins(self._code, root)
            here = {Global(self._code, root.id), *self.names.meanings(root)}
            self._origins[key] = [] if here.issuperset(origins) else origins
        if node is root or not self._origins[key]:
            return self._origins[key]
        is_in_module = any(isinstance(each, FoundModule) for each in self._origins[key])
        return self._program.origins(self._code, node) if is_in_module else []

    def _origin(self, origin: Origin, line: int) -> ir.Node:
        if isinstance(origin, Global):
            self._modules.code_with[origin.code.module] = origin.code
            return ir.Variable((origin.code.module, origin.name), None)
        if isinstance(origin, FoundModule) or origin.startswith("."):
            return ir.LibraryName(ir.UNTRACED, line)
        return ir.LibraryName(self.names.library.canonical(origin), line)

    def _function(self, node: Function) -> ir.Function:
        self._modules.code_with[node] = self._code
        return super()._function(node)

    def _lambda(self, node: ast.Lambda) -> ir.Node:
        self._modules.code_with[node] = self._code
        return super()._lambda(node)

    def _class(self, node: ast.ClassDef) -> ir.Node:
        self._modules.code_with[node] = self._code
        return super()._class(node)

    def variable(self, scope: ast.AST, name: str) -> ir.Variable:
        self._modules.code_with[scope] = self._code
        return super().variable(scope, name)

    def _is_own_decorator(self, called: ast.expr) -> bool:
        # In a framework's own repository, each tool would otherwise do all that the framework does.
        if HARMLESS in map(library_for(HostNames(), ()).kind_of, self.names.meanings(called)):
            return False
        if isinstance(called, ast.Name | ast.Attribute) and (origins := self._imported(called)):
            return any(isinstance(origin, Global) for origin in origins)
        if isinstance(called, ast.Attribute):  # As in `@registry.add`, if that is a method of the program's.
            home, made = self._program.definition(self._code, called.value)
            maker = self._program.definition(home, made.func if isinstance(made, ast.Call) else made)
            return isinstance(maker.node, ast.ClassDef) and not maker.node.bases
        return super()._is_own_decorator(called)

    def _attribute(self, node: ast.Attribute) -> ir.Node:
        supplies = self._modules.supplies
        if not isinstance(node.ctx, ast.Load):
            return super()._attribute(node)
        untraced = ir.LibraryName(ir.UNTRACED, self.line(node))
        if node.attr in supplies.yielded:
            return ir.Fallback(ir.Variable(Derived("yielded", None, node.attr), None), untraced)
        if node.attr in supplies.carried and (context := self._context_type(node.value)):
            return self._typed(untraced, context.slice) if isinstance(context, ast.Subscript) else untraced
        return super()._attribute(node)

    def _context_type(self, node: ast.expr) -> ast.expr | None:
        """If it is a parameter that the framework fills in."""
        for binding in self._code.visible_bindings(node):
            if isinstance(binding, ast.arg) and (annotation := binding.annotation):
                generic = annotation.value if isinstance(annotation, ast.Subscript) else annotation
                if self._modules.supplies.contexts.fullmatch(ast.unparse(generic).rpartition(".")[2]):
                    return annotation
        return None

    def _stores(self, target: ast.expr, value: ir.Node, line: int) -> Iterable[ir.Node]:
        origins = self._imported(target) if isinstance(target, ast.Attribute) else []
        variables = [self._origin(origin, line) for origin in origins if isinstance(origin, Global)]
        stores = [ir.Assignment(each, value, line) for each in variables if isinstance(each, ir.Variable)]
        return stores or super()._stores(target, value, line)

    def _expression_statement(self, node: ast.Expr) -> ir.Node:
        """A log is no sink, and to put its messages together would be much of the work."""
        match node.value:
            case ast.Call(ast.Attribute(logger, name), arguments, keywords) if name in _LOG_METHODS:
                home, made = self._program.definition(self._code, logger)
                if isinstance(made, ast.Call) and home.dotted(made.func) == "logging.getLogger":
                    given = [*arguments, *(keyword.value for keyword in keywords)]
                    parts = [part for each in given for part in _pieces_of(each)]
                    return ir.Block([self.value(part) for part in parts])
        return super()._expression_statement(node)

    def _annotated_assign(self, node: ast.AnnAssign) -> ir.Node:
        cls = self._code.scope(node)
        if isinstance(cls, ast.ClassDef) and cls.name in self._modules.supplies.settings:
            line = self.line(node)
            name = ir.String(f"{cls.name}.{bare_name(node.target)}")
            entered = ir.Call(ir.LibraryName("<setting>", line), [name], line)
            return self.assignment([node.target], ir.Either([entered, self.value(node.value)]), line)
        if node.value is None or isinstance(node.value, ast.Constant):
            return super()._annotated_assign(node)
        return self.assignment(
            [node.target], self._typed(self.value(node.value), node.annotation), self.line(node)
        )

    def _jump(self, node: ast.Return | ast.Raise | ast.Break | ast.Continue) -> ir.Node:
        function = self._code.function_around(node)
        is_typed = isinstance(node, ast.Return) and not isinstance(node.value, ast.Constant | None)
        if is_typed and function and function.returns:
            assert isinstance(node, ast.Return)
            return ir.Jump("return", self._typed(self.value(node.value), function.returns), self.line(node))
        return super()._jump(node)

    def _typed(self, value: ir.Node, annotation: ast.expr) -> ir.Node:
        """Where a value is lost, its annotation may still say what it is."""
        return ir.Fallback(value, self._modules.derived("annotated", self._code, annotation))


def _words_in(text: str) -> frozenset[str]:
    """Python reads look-alike letters in a name as the plain ones."""
    return frozenset(re.findall(r"\w+", unicodedata.normalize("NFKC", text)))


def _pieces_of(message: ast.expr) -> list[ast.expr]:
    return message.values if isinstance(message, ast.JoinedStr) else [message]
