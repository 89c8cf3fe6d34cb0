"""One of the user's files, and the part of it that a function needs."""

import ast
import os
import sys
from collections.abc import Callable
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


class Module:
    def __init__(self, path: str, code: PythonCode) -> None:
        text, self.lost = undecorated(code)
        self.path, self.code = path, parsed(with_plain_imports(parsed(text), path, cache(_exports)))
        self.servers = servers_in(self.code)
        self.wanted: set[str] = set()
        self.kept: list[ast.stmt] = []
        self.read: set[str] = set()
        self.imports: dict[ast.ImportFrom, Module] = {}
        self._slicer = Slicer(self.code, {"__file__", *self.servers})

    def want(self, names: set[str]) -> bool:
        """Returns whether any of them is new."""
        if is_new := not names <= self.wanted:
            self.wanted |= names
            self.kept, self.read = self._slicer.needed_by(self.wanted)
        return is_new

    def aliases(self, statement: ast.Import | ast.ImportFrom) -> list[ast.alias]:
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
    """A file that cannot be read has none. That is reported only if the function needs it."""
    try:
        return names_in(read_module(path).module.body).keys() - {"*"}
    except KilnfmtError:
        return set()


_FOLDERS_ABOVE = 4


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


def with_plain_imports(code: PythonCode, path: str, exports: Callable[[str], set[str]]) -> str:
    """Each such import as `from MODULE import NAME` at the top level, where that means the same.

    `exports` gives the names that a star import takes from a file.
    """
    edits: list[tuple[ast.AST, str]] = []
    moved: list[str] = []
    statements: list[ast.Import | ast.ImportFrom] = [*code.nodes(ast.Import), *code.nodes(ast.ImportFrom)]
    for statement in statements:
        changes = [_plainly(code, path, statement, alias, exports) for alias in statement.names]
        if None in changes:
            continue
        lines = [line for change in changes if change for line in change[0]]
        edits += [edit for change in changes if change for edit in change[1]]
        is_top = statement in code.module.body
        edits.append(
            (
                statement,
                ("; " if ";" in code.lines[statement.lineno - 1] else "\n").join(lines)
                if is_top and lines
                else "pass",
            )
        )
        moved += [] if is_top else lines
    text = replaced(code.source.text, edits)
    return "\n".join([text, *dict.fromkeys(moved), ""]) if moved else text


def _plainly(
    code: PythonCode,
    path: str,
    statement: ast.Import | ast.ImportFrom,
    alias: ast.alias,
    exports: Callable[[str], set[str]],
) -> tuple[list[str], list[tuple[ast.AST, str]]] | None:
    """The imports that take the place of one name's, and the edits to its uses."""
    name = bound_name(alias) or ""
    source = module_named_by(statement) if isinstance(statement, ast.ImportFrom) else ""
    whole = f"{source}{'.' * bool(source.strip('.'))}{alias.name}"
    file = file_of(path, source) if source else None
    if file and name == "*":
        unbound = (each for each in sorted(exports(file)) if code.uses(each) and not code.top_level(each))
        lines = [f"from {source} import {each}" for each in unbound]
        return (lines, []) if lines else None
    rivals = {code.imported(b).lstrip(".") if isinstance(b, ast.alias) else None for b in code.bindings(name)}
    if file and (alias.name in exports(file) or not file_of(path, whole)):
        is_free = statement in code.module.body or len(rivals) == 1
        return ([f"from {source} import {ast.unparse(alias)}"], []) if is_free else None
    if name == "*" or not file_of(path, whole) or len(rivals) > 1:
        return None
    depth = 1 if source or alias.asname else alias.name.count(".") + 1
    uses = [
        (use, _attribute(code, use, depth)) for use in code.uses(name) if alias in code.visible_bindings(use)
    ]
    if not all(attribute and isinstance(attribute.ctx, ast.Load) for _, attribute in uses):
        return None
    lines, edits = [], list[tuple[ast.AST, str]]()
    for member, nodes in grouped((node.attr, node) for _, node in uses if node).items():
        local = (
            unused_name(f"{name}_{member}", code.source.text)
            if code.bindings(member) or code.uses(member)
            else member
        )
        lines.append(f"from {whole} import {member}" + f" as {local}" * (local != member))
        edits += [(node, local) for node in nodes]
    return lines, edits


def _attribute(code: PythonCode, use: ast.AST, depth: int) -> ast.Attribute | None:
    """`use.a.b` for a depth of 2."""
    for _ in range(depth):
        if not isinstance(above := code.parent(use), ast.Attribute):
            return None
        use = above
    return use if isinstance(use, ast.Attribute) else None
