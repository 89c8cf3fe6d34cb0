"""Type-check the modules of a program, with the imports between them.

The private copy has the project's folders, all within one package, and each absolute import of the project's
own code is given its full name there. So any number of servers may each have their own `utils`.
"""

import ast
import keyword
import re
from collections.abc import Collection, Iterator, Sequence

from kilnfmt.check.checkers.libraries import copy_libraries
from kilnfmt.check.checkers.mypy import PREAMBLE, MypyRun, begun, redirect_imports, succeeded
from kilnfmt.check.checkers.processes import Ended, why_it_failed, write_files
from kilnfmt.check.checkers.widening import widen_globals
from kilnfmt.check.context import RuleContext
from kilnfmt.check.program import Module
from kilnfmt.check.shadow import HELPERS, ShadowFile
from kilnfmt.core.places import at_file
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.trees.base import basename, join, parent

_ANYTHING = f"import {HELPERS}\ndef __getattr__(name: str) -> {HELPERS}.Any: ...\n".encode()
# mypy then passes over the bodies of functions.
_ONLY_IMPORTED = ("# mypy: ignore-errors", *PREAMBLE)
_MOST_CRASHES = 5


class ProgramRun(MypyRun):
    """The contexts are those of modules of one program. What they import is read, and not reported on."""

    def _place(self, copies: Sequence[tuple[RuleContext, PythonCode]]) -> None:
        wanted = {context.artifact.path: (context, code) for context, code in copies}
        first = copies[0][0].module
        assert first
        modules = first.modules.reach(wanted)
        self._layout = _Layout(modules)
        for path in self._layout.paths:
            self._files[self._file(self._layout.place(path))] = _ANYTHING
        for module in modules:
            place = self._layout.place(module.file.path)
            if module.file.path in wanted:
                context, code = wanted[module.file.path]
                with context.guard("preparing it for mypy"):
                    self._add(place, context, self._linked(module, self._shadow(context, code)))
            elif module.code.fault is None and module.file.sources:
                self._add_imported(place, module)
        for place in list(self._files):
            while (place := parent(place)).startswith(self._package):
                self._files.setdefault(f"{place}/__init__.py", _ANYTHING)
        copy_libraries((), self._installed, self._folder)

    def _add_imported(self, place: str, module: Module) -> None:
        try:
            shadow = ShadowFile(module.code, _ONLY_IMPORTED)
            self._loosen(shadow)
            self._files[self._file(place)] = self._linked(module, shadow).text()
        except RecursionError:
            return  # Its own check says so.

    def _linked(self, module: Module, shadow: ShadowFile) -> ShadowFile:
        folders = {top: self._layout.folder(root) for top, root in module.imports.roots.items()}
        prefixes = {top: f"{self._package}/{folder}/".replace("/", ".") for top, folder in folders.items()}
        redirect_imports(shadow, prefixes)
        widen_globals(shadow)
        for cls in shadow.code.nodes(ast.ClassDef):
            for base in cls.bases:
                if (
                    getattr(base, "id", "") == "BaseModel"
                    and shadow.code.dotted(base) == "pydantic.BaseModel"
                ):
                    shadow.insert(base.lineno, base.col_offset, f"{HELPERS}.")
        return shadow

    def _collect(self, modules: list[str], ended: Ended) -> None:
        """The module on which mypy fails is blanked out, so that those which import it are still checked."""
        for _ in range(_MOST_CRASHES):
            if succeeded(modules, ended) or (suspect := self._suspect(ended)) is None:
                break
            self._fail([suspect], ended)
            write_files(self._folder, {self._file(suspect): _ANYTHING})
            modules = [module for module in modules if module != suspect]
            ended = self._wait(self._start(modules))
        if succeeded(modules, ended):
            super()._collect(modules, ended)
        else:
            self._fail(modules, ended)

    def _suspect(self, ended: Ended) -> str | None:
        """The module at which mypy says that it stopped, or else the one that it began last."""
        last_words = ended.stdout.rstrip().rpartition("\n")[2] if ended.status == 2 else ""
        named = re.findall(rf"{self._package}[/\\]+([\w/\\]+)\.py", f"{ended.stderr}\n{last_words}")
        found = [re.sub(r"\\+", "/", each) for each in named[:1]] or begun(ended)
        return found[-1] if found else None

    def _fail(self, modules: list[str], ended: Ended) -> None:
        for module in modules:
            if module in self._shadows:
                context, shadow = self._shadows[module]
                cause = self._plain(why_it_failed("mypy", ended))
                context.failures.append(at_file(context.artifact, shadow.code.source.path, None, cause))

    def _plain(self, message: str) -> str:
        """A module is called by its path from the project's root, with dots."""
        message = message.replace(f"{HELPERS}.", "")
        for steps, folder in enumerate(self._layout.around_root):
            message = message.replace(f"{self._package}/{folder}/".replace("/", "."), "..." * steps)
        return self._layout.with_real_names(message.replace(self._package, ""))


class _Layout:
    """Where each file lies within the private package. Every name on the way must be one for a module."""

    def __init__(self, modules: Sequence[Module]) -> None:
        own = [module.file.path for module in modules]
        self.paths: Collection[str] = {*own, *(file for module in modules for file in module.imports.files)}
        self._own = set(own)
        self._stand_ins: dict[str, str] = {}
        # mypy stops altogether at a relative import that leads out of the outermost package.
        levels = (node.level for module in modules for node in module.code.nodes(ast.ImportFrom))
        self._folders = {"": "/".join(["_top"] * max([1, *levels]))}
        self.around_root = list(_upwards(self.folder(modules[0].modules.project.root)))

    def folder(self, path: str) -> str:
        if path not in self._folders:
            is_hidden = f"{path}.py" in self.paths and f"{path}/__init__.py" not in self._own
            self._folders[path] = join(self.folder(parent(path)), self._name(basename(path), is_hidden))
        return self._folders[path]

    def place(self, path: str) -> str:
        """Without `.py`."""
        stem = path.removesuffix(".py")
        is_hidden = stem == path or f"{stem}/__init__.py" in self._own
        return join(self.folder(parent(path)), self._name(basename(stem), is_hidden))

    def with_real_names(self, text: str) -> str:
        real = {stand_in: name for name, stand_in in self._stand_ins.items()}
        return re.sub(r"\b_named\d+_\b", lambda found: real.get(found[0], found[0]), text)

    def _name(self, name: str, is_hidden: bool) -> str:
        """Of a file and a folder that have one name, Python imports only one."""
        if name.isidentifier() and not keyword.iskeyword(name) and not is_hidden:
            return name
        return self._stand_ins.setdefault(name, f"_named{len(self._stand_ins)}_")


def _upwards(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = parent(folder)
