"""One of the user's files: the part of it that a function needs, and its imports of the others."""

import ast
from collections.abc import Collection
from typing import NamedTuple

from kilnfmt.core.graph import grouped
from kilnfmt.jobs.write.from_function.frameworks import servers_in, undecorated
from kilnfmt.jobs.write.from_function.originals import Originals
from kilnfmt.jobs.write.from_function.slicing import Slicer
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.edits import replaced
from kilnfmt.languages.python.rewriting import parsed, unused_name, without
from kilnfmt.languages.python.scopes import bound_name, names_in
from kilnfmt.languages.python.signatures import Function


class Module:
    def __init__(self, originals: Originals, code: PythonCode, unreached: Collection[str]) -> None:
        """Methods of the `unreached` names are left out."""
        text, self.lost_decorators = undecorated(originals.program, code)
        self.path = code.source.path
        self.shown = originals.shown(self.path)
        reached = _without_methods(parsed(text), unreached)
        self.code = parsed(_ImportRewriter(originals, reached, self.path).rewritten())
        self.servers = servers_in(originals.program, code)
        self.wanted: set[str] = set()
        self.kept: list[ast.stmt] = []
        """The top-level statements that the wanted names need."""
        self.read: set[str] = set()
        """The names that those read."""
        self.imports: dict[ast.ImportFrom, Module] = {}
        """Those of them that import from another of the user's files."""
        self.slicer = Slicer(self.code, {"__file__", *self.servers})

    def want(self, names: set[str]) -> bool:
        """Returns whether any of them is new."""
        if names <= self.wanted:
            return False
        self.wanted |= names
        self.kept, self.read = self.slicer.needed_by(self.wanted)
        return True

    def aliases(self, statement: ast.Import | ast.ImportFrom) -> list[ast.alias]:
        """Those of an import's names that are needed."""
        return [alias for alias in statement.names if alias.name == "*" or bound_name(alias) in self.read]


def _without_methods(code: PythonCode, names: Collection[str]) -> PythonCode:
    members = (node for cls in code.module.body if isinstance(cls, ast.ClassDef) for node in cls.body)
    gone = [node for node in members if isinstance(node, Function) and node.name in names]
    return parsed(without(code.source.text, gone, code)) if gone else code


def module_named_by(statement: ast.ImportFrom) -> str:
    return "." * statement.level + (statement.module or "")


class _Replacement(NamedTuple):
    """What takes the place of one imported name."""

    imports: list[str]
    edits: list[tuple[ast.AST, str]]
    """To its uses."""


class _ImportRewriter:
    """Writes each import of the user's own files as `from MODULE import NAME` at the top level.

    Only that form can be followed. An import is left alone where the new form would mean something else.
    """

    def __init__(self, originals: Originals, code: PythonCode, path: str) -> None:
        self._originals = originals
        self._code = code
        self._path = path

    def _file_of(self, module: str) -> str | None:
        return self._originals.file_of(self._path, module)

    def _exports(self, path: str) -> set[str]:
        """A file that cannot be read has none, and is reported only if it is needed."""
        return names_in(self._originals.program.module(path).module.body).keys() - {"*"}

    def rewritten(self) -> str:
        code = self._code
        edits: list[tuple[ast.AST, str]] = []
        moved: list[str] = []
        statements: list[ast.Import | ast.ImportFrom] = [*code.nodes(ast.Import), *code.nodes(ast.ImportFrom)]
        for statement in statements:
            replacement = self._of_statement(statement)
            if replacement is None:
                continue
            edits += replacement.edits
            if statement in code.module.body:
                separator = "; " if ";" in code.lines[statement.lineno - 1] else "\n"
                edits.append((statement, separator.join(replacement.imports) or "pass"))
            else:
                edits.append((statement, "pass"))
                moved += replacement.imports
        text = replaced(code.source.text, edits)
        return "\n".join([text, *dict.fromkeys(moved), ""]) if moved else text

    def _of_statement(self, statement: ast.Import | ast.ImportFrom) -> _Replacement | None:
        imports = []
        edits = []
        for alias in statement.names:
            replacement = self._of_name(statement, alias)
            if replacement is None:
                return None
            imports += replacement.imports
            edits += replacement.edits
        return _Replacement(imports, edits)

    def _of_name(self, statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> _Replacement | None:
        if isinstance(statement, ast.Import):
            depth = 1 if alias.asname else alias.name.count(".") + 1
            return self._of_module(alias.name, alias, depth)
        source = module_named_by(statement)
        file = self._file_of(source)
        if alias.name == "*":
            return self._of_star(source, file) if file else None
        submodule = source + alias.name if source.endswith(".") else f"{source}.{alias.name}"
        is_member = file and (alias.name in self._exports(file) or not self._file_of(submodule))
        if not is_member:
            return self._of_module(submodule, alias, 1)
        if statement in self._code.module.body or self._has_one_meaning(alias):
            return _Replacement([f"from {source} import {ast.unparse(alias)}"], [])
        return None

    def _of_star(self, source: str, file: str) -> _Replacement | None:
        code = self._code
        needed = [
            name for name in sorted(self._exports(file)) if code.uses(name) and not code.top_level(name)
        ]
        if not needed:
            return None
        return _Replacement([f"from {source} import {name}" for name in needed], [])

    def _of_module(self, module: str, alias: ast.alias, depth: int) -> _Replacement | None:
        """Each `module.member` becomes a name of its own. `depth` is as for `_attribute`."""
        code = self._code
        name = bound_name(alias) or ""
        if not self._file_of(module) or not self._has_one_meaning(alias):
            return None
        members = self._members_read(alias, depth)
        if members is None:
            return None
        imports = []
        edits: list[tuple[ast.AST, str]] = []
        for member, nodes in grouped((node.attr, node) for node in members).items():
            if code.bindings(member) or code.uses(member):
                local = unused_name(f"{name}_{member}", code.source.text)
                imports.append(f"from {module} import {member} as {local}")
            else:
                local = member
                imports.append(f"from {module} import {member}")
            edits += [(node, local) for node in nodes]
        return _Replacement(imports, edits)

    def _members_read(self, alias: ast.alias, depth: int) -> list[ast.Attribute] | None:
        """None if the module is also used in some other way, as by setting a member."""
        members = []
        for use in self._code.uses_of(alias):
            member = _attribute(self._code, use, depth)
            if member is None or not isinstance(member.ctx, ast.Load):
                return None
            members.append(member)
        return members

    def _has_one_meaning(self, alias: ast.alias) -> bool:
        """Whether all that bind its name, in any scope, import the same thing."""
        code = self._code
        bindings = code.bindings(bound_name(alias) or "")
        meanings = {
            code.imported(each).lstrip(".") if isinstance(each, ast.alias) else None for each in bindings
        }
        return len(meanings) == 1


def _attribute(code: PythonCode, use: ast.AST, depth: int) -> ast.Attribute | None:
    """`use.a.b` for a depth of 2."""
    for _ in range(depth):
        if not isinstance(above := code.parent(use), ast.Attribute):
            return None
        use = above
    return use if isinstance(use, ast.Attribute) else None
