"""Find the modules of a project that an artifact's code seems to import.

This runs before the findings cache is asked, whose key covers the answer, so it parses nothing. It lists only
folders that the code names, and never one in which the host keeps data.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.trees.base import FOLDER, LINK, Unreadable, join, parent, relative

_USUAL_FOLDERS = ("lib", "src")
_DEEPEST = 3
_IMPORTED = re.compile(r"import(?:_module)?\b(?: *\([^)]*|.*)|from +[\w.]+ +(?=import\b)")
_QUOTED = re.compile(r"""["'][\w./\\ -]+["']""")


def names_sought(artifact: Artifact) -> set[str]:
    """All the names of files and folders, less `.py`, on which `LocalModules.named_by` can depend."""
    text = "\n".join(source.text for source in artifact.sources)
    return _imported_words(text) | _path_steps(text)


def _imported_words(text: str) -> set[str]:
    return set(re.findall(r"\w+", " ".join(_IMPORTED.findall(text))))


def _path_steps(text: str) -> set[str]:
    if "sys.path" not in text:
        return set()
    return set(re.split(r"""["'/\\]""", "".join(_QUOTED.findall(text))))


class LocalModules:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._listed: dict[str, dict[str, str]] = {}

    def named_by(self, artifact: Artifact) -> dict[str, str]:
        """For each dotted name, its path from the project's root. It may hold more than is imported."""
        if artifact.folder is None or artifact.part_of is not None:
            return {}
        text = "\n".join(source.text for source in artifact.sources)
        words = _imported_words(text)
        if not words:
            return {}
        root = self._project.root
        folders = [*self._shared_folders, *filter(None, map(self._folder_with.get, sorted(words)))]
        if steps := _path_steps(text):
            folders += [*self._below(root, steps), *self._below(artifact.folder, steps)]
        found = [pair for folder in dict.fromkeys(folders) for pair in self._modules(folder, words)]
        return {name: relative(path, root) for name, path in reversed(found)}

    def _modules(self, folder: str, words: set[str], depth: int = 0) -> Iterator[tuple[str, str]]:
        entries = self._entries(folder)
        for name in sorted(word for word in words if f"{word}.py" in entries):
            yield name, join(folder, f"{name}.py")
        for name, path in self._subfolders(folder, words, depth):
            if path in self._homes or "__init__.py" in self._entries(path):
                yield name, path
            else:
                # A mere folder called `docker` does not make `import docker` mean it.
                yield from ((f"{name}.{n}", file) for n, file in self._modules(path, words, depth + 1))

    def _below(self, folder: str, names: set[str], depth: int = 0) -> Iterator[str]:
        for _, path in self._subfolders(folder, names, depth):
            yield path
            yield from self._below(path, names, depth + 1)

    def _subfolders(self, folder: str, names: set[str], depth: int) -> Iterator[tuple[str, str]]:
        entries = self._entries(folder) if depth <= _DEEPEST else {}
        for name in sorted(name for name in names if name in entries):
            is_folder = entries[name] == FOLDER or (entries[name] == LINK and not depth)
            if is_folder and (path := join(folder, name)) not in self._data_folders:
                yield name, path

    def _entries(self, folder: str) -> dict[str, str]:
        if folder not in self._listed:
            try:
                self._listed[folder] = self._project.tree.entries(folder)
            except Unreadable:
                self._listed[folder] = {}
        return self._listed[folder]

    @cached_property
    def _shared_folders(self) -> list[str]:
        root = self._project.root
        usual = self._subfolders(root, set(_USUAL_FOLDERS), 0)
        return [root, *(path for _, path in usual), *sorted(self._homes)]

    @cached_property
    def _homes(self) -> set[str]:
        """The root's subfolders that hold the artifacts' own folders."""
        above = {parent(artifact.folder) for artifact in self._project.artifacts if artifact.folder}
        return above & {join(self._project.root, name) for name in self._project.format.folders}

    @cached_property
    def _data_folders(self) -> set[str]:
        return {join(self._project.root, name) for name in self._project.format.folders} - self._homes

    @cached_property
    def _folder_with(self) -> dict[str, str]:
        """For each name that may be a module's, the first artifact's folder that holds it."""
        artifacts = reversed(self._project.artifacts)
        return {name.removesuffix(".py"): a.folder for a in artifacts if a.folder for name in a.siblings}
