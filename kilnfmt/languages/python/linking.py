"""Follow a name from one module of a program to the one that defines it. Nothing is imported."""

import ast
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

from kilnfmt.core.model import Source
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import is_none
from kilnfmt.languages.python.imports import ALWAYS_STANDARD, Files, FoundModule, resolve
from kilnfmt.languages.python.signatures import Function
from kilnfmt.trees.base import join, parent

_T = TypeVar("_T")

# Of aliases, re-exports and base classes. Real code needs a handful.
_MOST_STEPS = 20


class Definition(NamedTuple):
    """A node, with the module that it stands in."""

    code: PythonCode
    node: ast.AST


class Global(NamedTuple):
    """A variable at the top level of one of the program's modules, which no import binds."""

    code: PythonCode
    name: str


Origin = Global | FoundModule | str
"""Where imports lead. A string is the dotted name of something outside the program."""


class Program:
    """The Python files of a checkout. Each is parsed when it is first asked for."""

    def __init__(
        self, files: Files, text_of: Callable[[str], str], search_path: Callable[[str, str], Sequence[str]]
    ) -> None:
        """`search_path` gives where an importer, named by its path, looks for a top-level name."""
        self._files = files
        self._text_of = text_of
        self._search_path = search_path
        self._modules: dict[str, PythonCode] = {}
        self._members: dict[tuple[FoundModule, str], list[Origin]] = {}
        self._sources: dict[ast.alias, FoundModule | str] = {}
        self._derived: dict[Hashable, Any] = {}

    def module(self, path: str) -> PythonCode:
        if path not in self._modules:
            self._modules[path] = PythonCode(Source(path, path, self._text_of(path)))
        return self._modules[path]

    def derived(self, analysis: Callable[..., _T], *arguments: Hashable) -> _T:
        """`analysis(self, *arguments)`, worked out once."""
        key = (analysis, *arguments)
        if key not in self._derived:
            self._derived[key] = analysis(self, *arguments)
        result: _T = self._derived[key]
        return result

    def origins(self, code: PythonCode, node: ast.AST) -> list[Origin]:
        """All that a name, or an attribute of a module, may stand for. A local variable has none."""
        attributes = []
        while isinstance(node, ast.Attribute):
            attributes.append(node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            return []
        if code.owner(node) is code.module:
            found = self._global(code, node.id)
        else:
            found = self._imported_by(code, code.visible_bindings(node))
        for attribute in reversed(attributes):
            found = [member for owner in found for member in self._member(owner, attribute)]
        return found

    def outside_name(self, code: PythonCode, node: ast.AST) -> str | None:
        """The dotted name of a library's object, through the program's own aliases and re-exports."""
        code, node = self.definition(code, node)
        return next((origin for origin in self.origins(code, node) if isinstance(origin, str)), None)

    def definition(self, code: PythonCode, node: ast.AST) -> Definition:
        """The function, class, parameter or expression that `node` stands for, as far as that can be told."""
        found = Definition(code, node)
        for _ in range(_MOST_STEPS):
            following = self._next_definition(*found)
            if following is None:
                break
            found = following
        return found

    def bindings(self, code: PythonCode, node: ast.AST) -> list[Definition]:
        """Each node that binds the variable which `node` names, other than an import."""
        found = []
        if isinstance(node, ast.Name) and code.owner(node) is not code.module:
            found = _without_imports(code, code.visible_bindings(node))
        for origin in self.origins(code, node):
            if isinstance(origin, Global):
                found += _without_imports(origin.code, origin.code.top_level(origin.name))
        return found

    def lineage(self, cls: Definition) -> list[Definition]:
        """A class and those of its bases that the program defines, the nearest first."""
        found = [cls]
        for code, node in found:
            for base in getattr(node, "bases", ()):
                defined = self.definition(code, base.value if isinstance(base, ast.Subscript) else base)
                is_new_class = isinstance(defined.node, ast.ClassDef) and defined not in found
                if is_new_class and len(found) < _MOST_STEPS:
                    found.append(defined)
        return found

    def class_member(self, cls: Definition, name: str) -> Definition | None:
        """The method, or the value, that a class or one of its bases has under this name."""
        for code, node in self.lineage(cls):
            if bindings := code.variables(name).get(node):
                return _bound_to(Definition(code, bindings[-1]))
        return None

    def _next_definition(self, code: PythonCode, node: ast.AST) -> Definition | None:
        if isinstance(getattr(node, "ctx", None), ast.Store):
            return None  # A loop's variable, or the like.
        values = [value for value in map(_bound_to, self.bindings(code, node)) if value]
        # `server = None` only holds the place of what is assigned later.
        real = [value for value in values if not is_none(value.node)] or values
        if len(real) == 1 or (real and all(isinstance(value.node, Function) for value in real)):
            return real[-1]
        return None

    def _global(self, code: PythonCode, name: str) -> list[Origin]:
        bindings = code.top_level(name)
        found = self._imported_by(code, bindings)
        if _without_imports(code, bindings):
            found.append(Global(code, name))
        if not bindings:
            for star in code.top_level("*"):
                assert isinstance(star, ast.alias)
                if isinstance(module := self._source_of(code, star), FoundModule):
                    found += self._member(module, name)
        return found

    def _imported_by(self, code: PythonCode, bindings: Sequence[ast.AST]) -> list[Origin]:
        found: list[Origin] = []
        for alias in bindings:
            if not isinstance(alias, ast.alias):
                continue
            source = self._source_of(code, alias)
            if isinstance(code.parent(alias), ast.ImportFrom):
                found += self._member(source, alias.name)
            else:
                found.append(source)
        return found

    def _source_of(self, code: PythonCode, alias: ast.alias) -> FoundModule | str:
        """The module that an `import` binds, or that a `from` takes its names out of."""
        if alias not in self._sources:
            self._sources[alias] = self._find_source(code, alias)
        return self._sources[alias]

    def _find_source(self, code: PythonCode, alias: ast.alias) -> FoundModule | str:
        statement = code.parent(alias)
        if isinstance(statement, ast.ImportFrom):
            name = statement.module or ""
            found = self.find(code.source.path, statement.level, name)
            return found[-1] if found else "." * statement.level + name
        found = self.find(code.source.path, 0, alias.name)
        if alias.asname:
            return found[-1] if found else alias.name
        return found[0] if found else alias.name.partition(".")[0]

    def find(self, importer: str, level: int, name: str) -> list[FoundModule]:
        """The module for each step of the name, or none unless all are in the program."""
        if level:
            package = importer
            for _ in range(level):
                package = parent(package)
            if not name:
                init = join(package, "__init__.py")
                return [FoundModule(".", init if self._files.is_file(init) else None, (package,))]
            roots: Sequence[str] = [package]
        else:
            top = name.partition(".")[0]
            roots = [] if top in ALWAYS_STANDARD else self._search_path(importer, top)
        for root in roots:
            found = resolve(name, [root], self._files)
            if len(found) > name.count(".") and found[-1].file != importer:
                return found
        return []

    def _member(self, owner: Origin, name: str) -> list[Origin]:
        if isinstance(owner, str):
            return [f"{owner}.{name}"]
        if isinstance(owner, Global):
            return []
        if (owner, name) not in self._members:
            submodule: list[Origin] = [*resolve(name, owner.folders, self._files)]
            # A package may import its own submodule, which leads back here.
            self._members[owner, name] = submodule
            if owner.file is None:
                # A mere folder called `docker` does not make `import docker` mean it.
                self._members[owner, name] = submodule or [f"{owner.name}.{name}"]
            elif defined := self._global(self.module(owner.file), name):
                self._members[owner, name] = defined
        return self._members[owner, name]


class _NoFiles:
    def is_file(self, path: str) -> bool:
        return False

    def is_folder(self, path: str) -> bool:
        return False


def empty_program() -> Program:
    """For a file that stands alone: all that it imports is a library's."""
    return Program(_NoFiles(), lambda _: "", lambda *_: ())


def _without_imports(code: PythonCode, bindings: Sequence[ast.AST]) -> list[Definition]:
    return [Definition(code, node) for node in bindings if not isinstance(node, ast.alias)]


def _bound_to(binding: Definition) -> Definition | None:
    """What an assignment gives the variable. Any other binding stands for itself."""
    code, node = binding
    statement = code.parent(node)
    if isinstance(node, ast.Name) and isinstance(statement, ast.Assign | ast.AnnAssign):
        return Definition(code, statement.value) if statement.value else None
    return binding


def functions_in(code: PythonCode) -> list[Function]:
    """All of them, at any depth, in the order of the file."""
    every: list[Function] = [*code.nodes(ast.FunctionDef), *code.nodes(ast.AsyncFunctionDef)]
    return sorted(every, key=lambda function: function.lineno)
