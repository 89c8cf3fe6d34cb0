"""One of the user's files, and the part of it that a function needs."""

import ast
import os
from functools import cache

from kilnfmt.core.decoding import decode_leniently
from kilnfmt.core.model import Source
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.write.from_function.frameworks import servers_in, undecorated
from kilnfmt.jobs.write.from_function.own_imports import with_plain_imports
from kilnfmt.jobs.write.from_function.slicing import Slicer
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.rewriting import parsed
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
