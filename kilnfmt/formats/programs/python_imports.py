"""The modules of the checkout that Python code can import, if all that could be installed from there is."""

import re
from collections.abc import Iterator

from kilnfmt.core.model import Source
from kilnfmt.formats.programs.files import COMPILED_ENDINGS, CheckoutFiles, Start
from kilnfmt.formats.programs.packages import Packages
from kilnfmt.languages.python.imports import (
    ALWAYS_STANDARD,
    Import,
    files_that_may_run,
    imports_in,
    source_files,
)
from kilnfmt.trees.base import basename, join, parent

_MOST_FOLDERS_WATCHED = 8


class Modules:
    def __init__(self, files: CheckoutFiles) -> None:
        self._files = files
        self.packages = Packages(files)
        self._found: dict[tuple[str, str], list[str]] = {}
        self._installed: dict[str, list[str]] = {}

    def installed(self, name: str) -> list[str]:
        """The files that an import of the dotted `name` runs, from wherever the importer lies."""
        if name not in self._installed:
            top = name.partition(".")[0]
            folders = [] if top in ALWAYS_STANDARD else self.packages.folders_with(top)
            self._installed[name] = [path for folder in folders for path in self._files_in(folder, name)]
        return self._installed[name]

    def starts_in(self, search: tuple[str, ...], name: str) -> list[Start]:
        """The files that an import of `name` may run from the folders in `search`."""
        return [Start(path, search) for folder in search for path in self._files_in(folder, name)]

    def starts(self, name: str, search: tuple[str, ...]) -> list[Start]:
        """As `starts_in`, or failing that, from what could be installed."""
        return self.starts_in(search, name) or [Start(path, search) for path in self.installed(name)]

    def imported_by(self, source: Source, search: tuple[str, ...]) -> Iterator[Start]:
        """All that the imports in a file of the checkout may run."""
        home = self._home_of(source.path)
        for imported in imports_in(source.text):
            if imported.level:
                paths = self._relative(imported, source.path)
            else:
                yield from self.starts_in(search, imported.name)
                paths = self._own_or_installed(imported.name, home, search)
            yield from (Start(path, search) for path in paths)

    def would_shadow(self, source: Source, search: tuple[str, ...]) -> Iterator[str]:
        """The paths that do not exist, and that would be loaded in place of it or of its imports."""
        names = dict.fromkeys(each.top for each in imports_in(source.text) if not each.level)
        paths: list[str] = []
        for folder in filter(self._files.is_folder, search[:_MOST_FOLDERS_WATCHED]):
            for name in names:
                paths += source_files(join(folder, name))
        _, as_package = source_files(source.path.removesuffix(".py"))
        paths.append(as_package)
        return (path for path in paths if not self._files.exists(path))

    def _relative(self, imported: Import, importer: str) -> list[str]:
        package = self._files.package_of(importer, imported.level)
        if package is None:
            return []
        return self._files_in(package, imported.name) + self._files_in(package, "__init__")

    def _own_or_installed(self, name: str, home: str, search: tuple[str, ...]) -> list[str]:
        """An importer's own neighbours, in `home`, come before other packages' namesakes."""
        installed = self.installed(name)
        own = self._files_in(home, name)
        if own and (home in search or own[0] in installed):
            return own
        return installed

    def _home_of(self, path: str) -> str:
        """The folder from which the file's outermost package is imported."""
        for folder in self._files.upwards(parent(path)):
            if "__init__.py" not in self._files.entries(folder):
                return folder
        return self._files.top

    def _files_in(self, folder: str, name: str) -> list[str]:
        if (folder, name) not in self._found:
            paths = self._loaded_by(folder, name)
            for submodule in self._taken_by_star(folder, name):
                paths += self._loaded_by(folder, submodule)
            self._found[folder, name] = list(dict.fromkeys(paths))
        return self._found[folder, name]

    def _taken_by_star(self, folder: str, name: str) -> list[str]:
        """`import *` loads each submodule in a package's `__all__`. Any quoted name may be in that."""
        package = name.removesuffix("*")
        init = join(folder, package.replace(".", "/") + "__init__.py")
        if package == name or not self._files.is_file(init):
            return []
        text = self._files.peek(init).decode(errors="replace")
        return [package + word for word in re.findall(r"""["'](\w+)["']""", text)]

    def _loaded_by(self, folder: str, name: str) -> list[str]:
        files = self._files
        if not files.with_stem(folder, name.partition(".")[0]):
            return []
        paths = files_that_may_run(name, files.spelt(folder), files, self._compiled_for)
        # Python minds the case on every disk: `from shop import Cart` does not load cart.py.
        return [files.spelt(path) for path in paths if files.is_spelt(path)]

    def _compiled_for(self, source_file: str) -> Iterator[str]:
        """The extension modules and the bytecode that Python would load in place of a source file."""
        files = self._files
        folder = parent(source_file)
        stem = basename(source_file).removesuffix(".py")
        if not files.is_folder(folder):
            return
        for entry in files.with_stem(folder, stem):
            if entry.endswith(COMPILED_ENDINGS):
                yield join(folder, entry)
        cache = join(folder, "__pycache__")
        if not files.is_folder(cache):
            return
        for entry in files.with_stem(cache, stem):
            # What Python writes by itself has no flags, and is tied to the mtime of its source.
            if entry.endswith(".pyc") and any(files.peek(join(cache, entry))[4:8]):
                yield join(cache, entry)
