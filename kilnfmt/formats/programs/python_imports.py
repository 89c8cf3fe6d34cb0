"""The modules of the checkout that Python code can import, if all that could be installed from there is."""

import re
from collections.abc import Iterator

from kilnfmt.core.model import Source
from kilnfmt.formats.programs.files import CheckoutFiles, Start, module_files
from kilnfmt.formats.programs.packages import Packages
from kilnfmt.languages.python.imports import ALWAYS_STANDARD, imports_in
from kilnfmt.trees.base import join, parent


class Modules:
    def __init__(self, files: CheckoutFiles) -> None:
        self._files, self.packages = files, Packages(files)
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
        return [Start(path, search) for folder in search for path in self._files_in(folder, name)]

    def starts(self, name: str, search: tuple[str, ...]) -> list[Start]:
        return self.starts_in(search, name) or [Start(path, search) for path in self.installed(name)]

    def imported_by(self, source: Source, search: tuple[str, ...]) -> Iterator[Start]:
        """For a file of the checkout, whose own neighbours come before other packages' namesakes."""
        home = self._home_of(source.path)
        for level, name in imports_in(source.text):
            if level:
                above = self._files.resolve(source.path, "../" * level)
                paths = (
                    [] if above is None else self._files_in(above, name) + self._files_in(above, "__init__")
                )
            else:
                yield from self.starts_in(search, name)
                paths = self.installed(name)
                own = self._files_in(home, name)
                if own and (home in search or own[0] in paths):
                    paths = own
            yield from (Start(path, search) for path in paths)

    def would_shadow(self, source: Source, search: tuple[str, ...]) -> Iterator[str]:
        """The paths that do not exist, and that would be loaded in place of it or of its imports."""
        names = dict.fromkeys(name.partition(".")[0] for level, name in imports_in(source.text) if not level)
        folders = [folder for folder in search[:8] if self._files.is_folder(folder)]
        paths = [
            join(folder, name + ending)
            for folder in folders
            for name in names
            for ending in (".py", "/__init__.py")
        ]
        paths.append(f"{source.path.removesuffix('.py')}/__init__.py")
        return (path for path in paths if not self._files.exists(path))

    def _home_of(self, path: str) -> str:
        """The folder from which the file's outermost package is imported."""
        for folder in self._files.upwards(parent(path)):
            if "__init__.py" not in self._files.entries(folder):
                return folder
        return self._files.top

    def _files_in(self, folder: str, name: str) -> list[str]:
        if (folder, name) not in self._found:
            names = [name, *self._taken_by_star(folder, name)]
            paths = (path for each in names for path in self._loaded_by(folder, each))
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
        paths = module_files(files.spelt(folder), name, files, compiled=True)
        # Python minds the case on every disk: `from shop import Cart` does not load cart.py.
        return [files.spelt(path) for path in paths if files.is_spelt(path)]
