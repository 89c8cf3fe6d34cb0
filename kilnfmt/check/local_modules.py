"""Find the modules of a project that an artifact's code seems to import.

This runs before the findings cache is asked, whose key covers the answer, so it parses nothing. It lists only
folders that the code names, and never one in which the host keeps data.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.languages.python.imports import FoundModule, imports_in, resolve
from kilnfmt.trees.base import FOLDER, LINK, Unreadable, basename, join, parent, relative

_USUAL_FOLDERS = ("lib", "src")
_DEEPEST_ADDED_FOLDER = 3
_QUOTED = re.compile(r"""["'][\w./\\ -]+["']""")


def names_sought(artifact: Artifact) -> set[str]:
    """All the names of files and folders, less `.py`, on which `LocalModules.named_by` can depend."""
    return _parts_of(_imported_names(artifact)) | _path_steps(artifact)


def own_module_names(artifact: Artifact, local_modules: Mapping[str, str]) -> set[str]:
    """The top-level names by which its code may mean its own files, or the project's."""
    paths = (source.path for source in artifact.sources if len(artifact.sources) > 1)
    steps = (step for path in paths for step in relative(path, artifact.folder or "").split("/"))
    return {name.partition(".")[0] for name in (*steps, *local_modules)}


def _imported_names(artifact: Artifact) -> list[str]:
    """The dotted names of its absolute imports."""
    return [each.name for source in artifact.sources for each in imports_in(source.text) if not each.level]


def _parts_of(dotted_names: list[str]) -> set[str]:
    return {part for name in dotted_names for part in name.split(".")}


def _path_steps(artifact: Artifact) -> set[str]:
    """The names of the folders that the code may put on `sys.path`, and of those on the way to them."""
    text = "\n".join(source.text for source in artifact.sources)
    if "sys.path" not in text:
        return set()
    return set(re.split(r"""["'/\\]""", "".join(_QUOTED.findall(text))))


def _path_of(module: FoundModule) -> str:
    """A package is known by its folder."""
    if module.folders:
        return module.folders[0]
    assert module.file
    return module.file


class LocalModules:
    def __init__(self, project: Project) -> None:
        self._project = project
        own_folders = {join(project.root, name) for name in project.format.folders}
        above_artifacts = {parent(artifact.folder) for artifact in project.artifacts if artifact.folder}
        self._homes = own_folders & above_artifacts
        """The root's subfolders that hold the artifacts' own folders."""
        self._files = _ProjectFiles(project, data_folders=own_folders - self._homes)
        # Many artifacts have their imports and their search path in common.
        self._found: dict[tuple[str, tuple[str, ...]], FoundModule | None] = {}

    def named_by(self, artifact: Artifact) -> dict[str, str]:
        """For each dotted name, its path from the project's root. It may hold more than is imported."""
        if artifact.folder is None or artifact.part_of is not None:
            return {}
        names = _imported_names(artifact)
        if not names:
            return {}
        roots = self._search_path(artifact.folder, _parts_of(names), _path_steps(artifact))
        paths = {}
        for name in names:
            if (name, roots) not in self._found:
                self._found[name, roots] = self._first_module(name, roots)
            if module := self._found[name, roots]:
                paths[module.name] = relative(_path_of(module), self._project.root)
        return paths

    def _search_path(self, own_folder: str, parts: set[str], steps: set[str]) -> tuple[str, ...]:
        """The folders from which the code's author may have expected to import."""
        roots = list(self._shared_folders)
        roots += [self._folder_with[part] for part in sorted(parts) if part in self._folder_with]
        if steps:
            roots += self._folders_below(self._project.root, steps)
            roots += self._folders_below(own_folder, steps)
        return tuple(dict.fromkeys(roots))

    def _first_module(self, name: str, roots: tuple[str, ...]) -> FoundModule | None:
        for module in resolve(name, roots, self._files):
            # A mere folder called `docker` does not make `import docker` mean it.
            if module.file or not self._homes.isdisjoint(module.folders):
                return module
        return None

    def _folders_below(self, folder: str, names: set[str], depth: int = 0) -> Iterator[str]:
        """Those that are reached through these names alone. A link counts only as the first step."""
        entries = self._files.entries(folder)
        for name in sorted(name for name in names if name in entries):
            path = join(folder, name)
            if self._files.is_folder(path) and not (depth and entries[name] == LINK):
                yield path
                if depth < _DEEPEST_ADDED_FOLDER:
                    yield from self._folders_below(path, names, depth + 1)

    @cached_property
    def _shared_folders(self) -> list[str]:
        root = self._project.root
        usual = [join(root, name) for name in _USUAL_FOLDERS]
        return [root, *filter(self._files.is_folder, usual), *sorted(self._homes)]

    @cached_property
    def _folder_with(self) -> dict[str, str]:
        """For each name that may be a module's, the first artifact's folder that holds it."""
        folders: dict[str, str] = {}
        for artifact in self._project.artifacts:
            if artifact.folder:
                for name in artifact.siblings:
                    folders.setdefault(name.removesuffix(".py"), artifact.folder)
        return folders


class _ProjectFiles:
    """A project's files as the resolver looks them up. Its data folders are not entered."""

    def __init__(self, project: Project, data_folders: set[str]) -> None:
        self._tree = project.tree
        self._data_folders = data_folders
        self._listed: dict[str, dict[str, str]] = {}

    def is_file(self, path: str) -> bool:
        return self.entries(parent(path)).get(basename(path), FOLDER) != FOLDER

    def is_folder(self, path: str) -> bool:
        kind = self.entries(parent(path)).get(basename(path))
        return kind in (FOLDER, LINK) and path not in self._data_folders

    def entries(self, folder: str) -> dict[str, str]:
        if folder not in self._listed:
            try:
                self._listed[folder] = self._tree.entries(folder)
            except Unreadable:
                self._listed[folder] = {}
        return self._listed[folder]
