"""All that a command may start in the checkout: by a path from any clone, or through a launcher."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kilnfmt.formats.programs.commands.manifests import Manifests
from kilnfmt.formats.programs.commands.node import Node
from kilnfmt.formats.programs.commands.paths import Locator
from kilnfmt.formats.programs.commands.server_programs import module_run_at, named_files, search_path
from kilnfmt.formats.programs.commands.words import (
    CHANGES_FOLDER,
    Command,
    command_of,
    literal_words,
    outside_the_container,
    program_name,
    programs_in,
    shell_words,
    simple_commands,
    values_after,
    with_variables_as_here,
)
from kilnfmt.formats.programs.files import CheckoutFiles, Start
from kilnfmt.formats.programs.packages import PYTHON_MANIFESTS
from kilnfmt.formats.programs.python_imports import Modules
from kilnfmt.languages.python.imports import imports_in
from kilnfmt.trees.base import basename, parent

_LOADS_OBJECT = frozenset({"uvicorn", "gunicorn", "hypercorn", "daphne", "granian"})
_RECIPE_FILES = {"make": ("Makefile", "GNUmakefile"), "just": ("justfile", ".justfile")}
_LOADS_CODE = ("NODE_OPTIONS", "BASH_ENV")
_INSTALLED_COMMAND = re.compile(r"(?:.*(?:bin|Scripts)[/\\])?[^/\\]+")


_INSTALLS = frozenset({"uv", "uvx", "pipx", "poetry", "pdm", "hatch", "pip"})
_IGNORES_CURRENT_PROJECT = frozenset({"uvx", "pipx", "tool", "pip", "--project", "--no-project"})
_NAMES_PACKAGE = frozenset({"--from", "--project", "--spec", "--with", "--with-editable", "--editable", "-e"})
_BUILD_MODULES = ("setup", "hatch_build", "pdm_build")


class Launchers:
    """In each method, `bases` are the folders in which the command may be run, the likeliest first."""

    def __init__(self, files: CheckoutFiles, modules: Modules) -> None:
        self._files = files
        self._modules = modules
        self._locator = Locator(files)
        manifests = Manifests(files, modules.packages)
        self._console_scripts = _ConsoleScripts(modules, self._locator, manifests)
        self.node = Node(files, self._locator, manifests)

    def of_server(self, behaviour: Mapping[str, Any]) -> Iterator[Start]:
        if command := command_of(behaviour):
            yield from self._started_by(_expanded(command), [self._files.root, self._files.top])

    def of_shell_script(self, text: str, bases: Sequence[str]) -> Iterator[Start]:
        return self._started_by(Command(shell_words(text)), bases)

    def of_literals(self, text: str, bases: Sequence[str]) -> Iterator[Start]:
        return self._started_by(Command(literal_words(text)), bases)

    def folders_in_literals(self, text: str, bases: Sequence[str]) -> list[str]:
        return self._locator.folders_of(Command(literal_words(text)), bases)

    def _started_by(self, command: Command, bases: Sequence[str]) -> Iterator[Start]:
        folders = self._locator.folders_of(command, bases)
        search = search_path(folders)
        for start in named_files(command, folders, self._locator.locate, self._files):
            # What follows `--env-file` looks like a script, and holds secrets.
            if not basename(start.path).startswith(".env"):
                yield start
        for module in _python_modules(command.words):
            yield from self._modules.starts(module, search)
        if "PYTHONPATH" in command.variables:
            yield from self._modules.starts_in(search, "sitecustomize")
        yield from self._through_each_command(command, bases)

    def _through_each_command(self, command: Command, bases: Sequence[str]) -> Iterator[Start]:
        """Go through its simple commands, keeping track of the folders that each may run in."""
        here = self._locator.folders_named(command.current_folder, bases) or list(bases)
        for words in simple_commands(command.words):
            moves = values_after(CHANGES_FOLDER, words)
            there = self._locator.folders_named(moves, here) if moves else here
            yield from self._through_launchers(words, there)
            if "cd" in words or "pushd" in words:
                here = there or here

    def _through_launchers(self, words: Sequence[str], here: Sequence[str]) -> Iterator[Start]:
        for word in programs_in(words):
            if word.startswith("@"):
                yield from self.node.commands_called(word)
            elif _INSTALLED_COMMAND.fullmatch(word) and word != "-":
                name = program_name(word)
                yield from self._console_scripts.commands_called(name, words, here)
                yield from self.node.commands_called(name)
                if name in _RECIPE_FILES:
                    named = values_after({"-f", "--file", "--justfile"}, words)
                    yield from self._recipes(named or _RECIPE_FILES[name], here)
        yield from self._console_scripts.started_by(words, here)
        yield from self.node.started_by(words, here)

    def _recipes(self, names: Sequence[str], here: Sequence[str]) -> Iterator[Start]:
        for name in names:
            for folder in here:
                for path in filter(self._files.is_file, self._locator.locate(folder, name)):
                    yield Start(path, (parent(path),))


def _python_modules(words: Sequence[str]) -> Iterator[str]:
    """The modules that a command names: with `-m`, in code after `-c`, or as `module:object` for a server."""
    loads_objects = not _LOADS_OBJECT.isdisjoint(map(program_name, words))
    for index, word in enumerate(words):
        if module := module_run_at(words, index):
            yield f"{module}.__main__"
        elif loads_objects and re.fullmatch(r"[\w.]+:[\w.()]+", word):
            yield word.partition(":")[0]
        elif index and words[index - 1] == "-c":
            yield from (each.name for each in imports_in(word))


def _expanded(command: Command) -> Command:
    """With its variables and mounts set aside, and with the code that its environment loads."""
    words = outside_the_container([with_variables_as_here(word) for word in command.words])
    for name in _LOADS_CODE:
        if isinstance(value := command.variables.get(name), str):
            words += [";", "-", *shell_words(value)]
    return command._replace(words=words)


class _ConsoleScripts:
    """What Python's installers and launchers start: console scripts, and the code that builds a package."""

    def __init__(self, modules: Modules, locator: Locator, manifests: Manifests) -> None:
        self._modules = modules
        self._locator = locator
        self._manifests = manifests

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
                for start in self._manifests.console_scripts_in(folder):
                    if start.script and start.script.name == name:
                        chosen.append(start)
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
