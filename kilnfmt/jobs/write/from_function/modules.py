"""One of the user's files: the part of it that a function needs, and its imports of the others."""

import ast
import os
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kilnfmt.core.decoding import decode_leniently
from kilnfmt.core.graph import grouped
from kilnfmt.core.model import Source
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.write.from_function.frameworks import servers_in, undecorated
from kilnfmt.jobs.write.from_function.slicing import Slicer
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.edits import replaced
from kilnfmt.languages.python.imports import as_import, resolve
from kilnfmt.languages.python.rewriting import parsed, unused_name
from kilnfmt.languages.python.scopes import bound_name, names_in
from kilnfmt.trees.base import Unreadable
from kilnfmt.trees.folder import FolderTree

_FOLDERS_ABOVE = 4


class Module:
    def __init__(self, path: str, code: PythonCode) -> None:
        text, self.lost_decorators = undecorated(code)
        self.path = path
        self.code = parsed(_ImportRewriter(parsed(text), path).rewritten())
        self.servers = servers_in(self.code)
        self.wanted: set[str] = set()
        self.kept: list[ast.stmt] = []
        """The top-level statements that the wanted names need."""
        self.read: set[str] = set()
        """The names that those read."""
        self.imports: dict[ast.ImportFrom, Module] = {}
        """Those of them that import from another of the user's files."""
        self._slicer = Slicer(self.code, {"__file__", *self.servers})

    def want(self, names: set[str]) -> bool:
        """Returns whether any of them is new."""
        if names <= self.wanted:
            return False
        self.wanted |= names
        self.kept, self.read = self._slicer.needed_by(self.wanted)
        return True

    def aliases(self, statement: ast.Import | ast.ImportFrom) -> list[ast.alias]:
        """Those of an import's names that are needed."""
        return [alias for alias in statement.names if alias.name == "*" or bound_name(alias) in self.read]


def read_module(path: str) -> PythonCode:
    try:
        data = FolderTree(os.path.dirname(os.path.abspath(path))).read(os.path.basename(path))
    except Unreadable as error:
        raise KilnfmtError(f"{path} {error.cause}", error.hint or "give a Python file") from None
    code = PythonCode(Source(path, path, decode_leniently(path, data).replace("\r\n", "\n")))
    if code.fault:
        raise KilnfmtError(f"{path}:{code.fault.line}: {code.fault.message}", code.fault.hint)
    return code


def _exports(path: str) -> set[str]:
    """The names that a file sets. One that cannot be read has none, and is reported only if it is needed."""
    try:
        return names_in(read_module(path).module.body).keys() - {"*"}
    except KilnfmtError:
        return set()


def module_named_by(statement: ast.ImportFrom) -> str:
    return "." * statement.level + (statement.module or "")


def file_of(importer: str, module: str) -> str | None:
    """The user's own file that an import means, if any. `module` keeps its leading dots."""
    level, name = as_import(module)
    if not level and name in sys.stdlib_module_names:
        return None
    above = Path(os.path.abspath(importer)).parents
    # How the file is run is not known, so each folder above it is tried as the only one on `sys.path`.
    roots = above[level - 1 : level] if level else above[:_FOLDERS_ABOVE]
    name = name or "__init__"
    for root in roots:
        found = resolve(name, [root.as_posix()], _OtherFiles(importer))
        if found and found[-1].name == name and (file := found[-1].file):
            return os.path.relpath(file)
    return None


class _OtherFiles(NamedTuple):
    """The disk, less the importer: `import requests` in a requests.py is meant for the library."""

    importer: str

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path) and not os.path.samefile(path, self.importer)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)


class _Replacement(NamedTuple):
    """What takes the place of one imported name."""

    imports: list[str]
    edits: list[tuple[ast.AST, str]]
    """To its uses."""


class _ImportRewriter:
    """Writes each import of the user's own files as `from MODULE import NAME` at the top level.

    Only that form can be followed. An import is left alone where the new form would mean something else.
    """

    def __init__(self, code: PythonCode, path: str) -> None:
        self._code = code
        self._path = path
        self._exports = cache(_exports)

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
        file = file_of(self._path, source)
        if alias.name == "*":
            return self._of_star(source, file) if file else None
        submodule = source + alias.name if source.endswith(".") else f"{source}.{alias.name}"
        is_member = file and (alias.name in self._exports(file) or not file_of(self._path, submodule))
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
        if not file_of(self._path, module) or not self._has_one_meaning(alias):
            return None
        members = self._members_read(name, alias, depth)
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

    def _members_read(self, name: str, alias: ast.alias, depth: int) -> list[ast.Attribute] | None:
        """None if the module is also used in some other way, as by setting a member."""
        members = []
        for use in self._code.uses(name):
            if alias in self._code.visible_bindings(use):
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
