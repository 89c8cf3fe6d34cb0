"""What Python's installers and launchers start in the checkout: console scripts, and the code that builds."""

import re
from collections.abc import Iterator, Sequence

from kilnfmt.formats.programs.command_words import program_name, programs_in, values_after
from kilnfmt.formats.programs.commands import search_path
from kilnfmt.formats.programs.imports import Start
from kilnfmt.formats.programs.locating import Locator
from kilnfmt.formats.programs.manifests import Manifests
from kilnfmt.formats.programs.modules import Modules
from kilnfmt.formats.programs.packages import PYTHON_MANIFESTS
from kilnfmt.trees.base import parent

_INSTALLS = frozenset({"uv", "uvx", "pipx", "poetry", "pdm", "hatch", "pip"})
_IGNORES_CURRENT_PROJECT = frozenset({"uvx", "pipx", "tool", "pip", "--project", "--no-project"})
_NAMES_PACKAGE = frozenset({"--from", "--project", "--spec", "--with", "--with-editable", "--editable", "-e"})
_BUILD_MODULES = ("setup", "hatch_build", "pdm_build")


class ConsoleScripts:
    def __init__(self, modules: Modules, locator: Locator, manifests: Manifests) -> None:
        self._modules, self._locator, self._manifests = modules, locator, manifests

    def started_by(self, words: Sequence[str], here: Sequence[str]) -> Iterator[Start]:
        """These launchers install a local package before they start it, which runs its build code."""
        programs = programs_in(words)
        if _INSTALLS.isdisjoint(map(program_name, programs)):
            return
        # `uvx FOLDER` starts a script of the package there.
        given = self._packages_at(programs[-1:], here)
        for folder in given:
            for script in self._manifests.console_scripts_in(folder):
                yield from self._with_module(script)
        for folder in [*given, *self._installed_by(words, here)]:
            for name in _BUILD_MODULES:
                yield from self._modules.starts_in((folder,), name)

    def commands_called(self, name: str, words: Sequence[str], here: Sequence[str]) -> Iterator[Start]:
        """Any package may be the one that installed `name`, unless the command chooses one that has it."""
        chosen: list[Start] = []
        if not _INSTALLS.isdisjoint(map(program_name, programs_in(words))):
            for folder in self._installed_by(words, here):
                chosen += [
                    each
                    for each in self._manifests.console_scripts_in(folder)
                    if each.script and each.script.name == name
                ]
        for script in chosen or self._manifests.console_scripts(name):
            yield from self._with_module(script)

    def _with_module(self, start: Start) -> Iterator[Start]:
        yield start
        if start.script and (target := re.search(r"([\w.]+)\s*:\s*[\w.]", start.script.text)):
            yield from self._modules.starts(target[1], search_path([parent(start.path)]))

    def _installed_by(self, words: Sequence[str], here: Sequence[str]) -> list[str]:
        folders = self._packages_at(values_after(_NAMES_PACKAGE, words), here)
        if _IGNORES_CURRENT_PROJECT.isdisjoint(program_name(word.partition("=")[0]) for word in words):
            folders += self._locator.nearest_with(PYTHON_MANIFESTS, here)
        return folders

    def _packages_at(self, words: Sequence[str], here: Sequence[str]) -> list[str]:
        """A word with no slash names a package of an index."""
        paths = [word.partition("[")[0] for word in words if re.search(r"^\.|[/\\]", word)]
        return self._locator.folders_named(paths, here)
