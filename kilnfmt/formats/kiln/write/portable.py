"""Turn a server's command, as it is typed here, into one that Kiln can start on anyone's machine."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kilnfmt.core.command_line import words_of
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.read.references import project_id
from kilnfmt.formats.kiln.read.servers import HOME_FROM_KILN
from kilnfmt.formats.kiln.write.launcher import with_launcher
from kilnfmt.formats.programs.commands.server_programs import module_run_at, search_path
from kilnfmt.formats.programs.commands.words import needed_paths, program_name, programs_in
from kilnfmt.trees.checkouts import checkout_around

_RUN_A_PYPROJECT = ("uv", "poetry", "pdm", "hatch")


def portable(
    project: Project, words: Sequence[str], variables: Mapping[str, str]
) -> tuple[dict[str, Any], list[str]]:
    """The `command`, `args` and `env_vars` of an entry, and notes on what still depends on the machine."""
    paths = _Paths(project.location or "")
    needed = [each.path for each in needed_paths(words_of(list(words), keep_whole=False))]
    _require_present(needed, words, paths)
    command, variables = _respelt(words, variables, needed, paths)
    if paths.uses_checkout or _runs_from_folder(words, needed, paths):
        command, launcher = with_launcher(command, _id_of(project), _from_home(paths.root))
        variables |= launcher
        paths.notes.append(f"so that Kiln finds the project on any machine, it starts through `{command[0]}`")
    else:
        command = [HOME_FROM_KILN + word[2:] if word.startswith("~/") else word for word in command]
    if any(" " in word for word in command[1:]):
        paths.notes.append(
            "an argument has a space, at which Kiln's app splits it if the entry is saved there"
        )
    return {"command": command[0], "args": command[1:], "env_vars": variables}, paths.notes


class _Paths:
    def __init__(self, root: str) -> None:
        self.root = os.path.realpath(root)
        self._top = checkout_around(self.root) or self.root
        self._bases = [os.getcwd(), self.root] if Path.cwd().is_relative_to(self._top) else [self.root]
        self.uses_checkout = False
        self.notes: list[str] = []

    def find(self, word: str) -> str | None:
        """From the current folder, or else from the project's."""
        for base in self._bases:
            path = os.path.abspath(os.path.join(base, os.path.expanduser(word)))
            if word and os.path.exists(path):
                # An environment's Python is a link, and must stay one.
                return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        return None

    def respelt(self, word: str) -> str:
        """With a path in the checkout as seen from the project, and another from the home folder."""
        option, sign, value = word.rpartition("=")
        if (path := self.find(value)) is None:
            return word
        if Path(path).is_relative_to(self._top):
            self.uses_checkout = True
            spelt = Path(os.path.relpath(path, self.root)).as_posix()
            # Without its slash, `./serve` would be looked for in PATH.
            if "/" in value and "/" not in spelt and spelt != ".":
                spelt = f"./{spelt}"
            return option + sign + spelt
        # Nothing expands a `~` that does not begin its word.
        if Path(path).is_relative_to(Path.home().resolve()) and not sign:
            path = _from_home(path)
        self.notes.append(
            f"{path} is outside the checkout: the server starts only for those who have it there"
        )
        return option + sign + path

    def folder_of_module(self, module: str) -> str | None:
        first = module.partition(".")[0]
        for folder in search_path([*self._bases, self._top]):
            if os.path.isfile(f"{folder}/{first}.py") or any(Path(folder, first).rglob("*.py")):
                return folder
        return None


def _require_present(needed: Sequence[str], words: Sequence[str], paths: _Paths) -> None:
    for path in needed:
        # One that is not a word of its own cannot be respelt, so it must be right from the project.
        found = paths.find(path if path in words else os.path.join(paths.root, os.path.expanduser(path)))
        if found is None and not path.startswith("$"):
            message = f"the server's command needs {path}, which is not in the project"
            raise KilnfmtError(message, "give its path from the folder of project.kiln")


def _respelt(
    words: Sequence[str], variables: Mapping[str, str], needed: Sequence[str], paths: _Paths
) -> tuple[list[str], dict[str, str]]:
    modules = list(filter(None, (module_run_at(words, index) for index in range(len(words)))))
    # These are looked up by name, even where a folder has that name too.
    names = {name for name in (*programs_in(words), *modules) if "/" not in name and name not in needed}
    variables = {name: paths.respelt(value) for name, value in variables.items()}
    for folder in filter(None, map(paths.folder_of_module, modules)):
        variables.setdefault("PYTHONPATH", paths.respelt(folder))
    return [word if word in names else paths.respelt(word) for word in words], variables


def _runs_from_folder(words: Sequence[str], needed: Sequence[str], paths: _Paths) -> bool:
    """As `npm start`, `uv run depot` and `sh -c 'python depot.py'` do, where no one word is a path."""
    if program_name(words[0]) in _RUN_A_PYPROJECT and list(words[1:2]) == ["run"]:
        return paths.find("pyproject.toml") is not None
    return any(path not in words and not os.path.isabs(path) for path in needed)


def _from_home(path: str) -> str:
    try:
        return f"~/{Path(os.path.relpath(path, Path.home().resolve())).as_posix()}"
    except ValueError:  # It is on another drive.
        return path


def _id_of(project: Project) -> str:
    if found := project_id(project):
        return found
    raise KilnfmtError("project.kiln has no `id` by which to find the project", "`kilnfmt check` shows why")
