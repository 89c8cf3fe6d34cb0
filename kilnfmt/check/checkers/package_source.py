"""Look things up in the text of installed packages, once mypy has complained of their use."""

import ast
import os
import re
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path

from kilnfmt import limits
from kilnfmt.check.installed import Installed
from kilnfmt.core.graph import grouped, walk
from kilnfmt.languages.python.imports import FoundModule, resolve
from kilnfmt.languages.python.parsing import parse_python
from kilnfmt.languages.python.scopes import bare_name, bound_name, own_nodes

_HEADING = re.compile(r"class (\w+)(?:\[[^(\n]*)?\(([^)]*)")
_MOST_CLASSES = 50


class _Disk:
    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)


class Package:
    """One top-level package, or one within a namespace such as `google`."""

    def __init__(self, top: FoundModule) -> None:
        paths = [path for folder in top.folders for path in Path(folder).rglob("*")] or [Path(top.file or "")]
        self.is_compiled = any(path.suffix in (".so", ".pyd") for path in paths)
        self._texts = [text_of(path) for path in paths if path.suffix in (".py", ".pyi")]
        self._classes: dict[str, list[ast.ClassDef]] = {}

    def has(self, word: str, pattern: str = "{}") -> bool:
        """Whether its code matches the pattern, in which `{}` stands for the word."""
        sought = re.compile(pattern.format(rf"\b{re.escape(word)}\b"), re.MULTILINE)
        return any(word in text and sought.search(text) for text in self._texts)

    def classes(self, name: str) -> list[ast.ClassDef]:
        if name not in self._classes:
            texts = [text for text in self._texts if f"class {name}" in text]
            modules = [parse_python(text) for text in texts if re.search(rf"class {name}\b", text)]
            nodes = (node for each in modules if isinstance(each, ast.Module) for node in ast.walk(each))
            self._classes[name] = [n for n in nodes if isinstance(n, ast.ClassDef) and n.name == name]
        return self._classes[name]

    def defines(self, classes: Iterable[str], member: str) -> bool:
        """Whether a class of one of these names has the member in its body, or sets it on `self`."""
        for cls in (each for name in classes for each in self.classes(name)):
            stored = (
                node.attr
                for node in ast.walk(cls)
                if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
            )
            if member in map(bound_name, own_nodes(*cls.body)) or member in stored:
                return True
        return False

    def may_add_in_subclass(self, cls: str, member: str) -> bool:
        """A subclass may also have it from another of its bases."""
        family = list(
            walk(self._subclasses.get(cls, ()), lambda base: self._subclasses.get(base, ()), key=str)
        )
        if len(family) > _MOST_CLASSES:
            return self.has(member)
        bases = (base for name in family for each in self.classes(name) for base in each.bases)
        return self.defines({*family, *map(bare_name, bases)} - {cls, ""}, member)

    @cached_property
    def _subclasses(self) -> dict[str, list[str]]:
        headings = (heading for text in self._texts for heading in _HEADING.findall(text))
        return grouped((base, name) for name, bases in headings for base in re.findall(r"\w+", bases))


def modules_along(installed: Installed, name: str) -> list[FoundModule]:
    """The source modules `a`, `a.b` and so on, as far as the dotted name leads."""
    return resolve(name, installed.folders, _Disk())


def has_submodule(module: FoundModule, name: str) -> bool:
    """In any form, a compiled one too."""
    entries = (entry for folder in module.folders for entry in os.listdir(folder))
    return any(entry.partition(".")[0] == name for entry in entries)


def packages_named(installed: Installed, names: Iterable[str]) -> list[Package]:
    """The package that each dotted name leads into."""
    tops = (next((each for each in modules_along(installed, name) if each.file), None) for name in names)
    return [_package(top, installed) for top in dict.fromkeys(tops) if top]


@lru_cache(maxsize=32)
def _package(top: FoundModule, _as_of: Installed) -> Package:
    return Package(top)


def text_of(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        with path.open(encoding="utf-8", errors="replace") as stream:
            return stream.read(limits.FILE_BYTES)
    except OSError:
        return ""
