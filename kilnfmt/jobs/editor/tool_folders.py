"""Index a project by its tools' folders, so that an edit of one tool costs no more in a large project.

A part of the project is closed as in `jobs/check/narrowing.py`: with a tool come its callees, and all that
share an id or a family of names with those. So a rule says the same of it as in the whole project.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from kilnfmt.check.local_modules import names_sought
from kilnfmt.core.graph import grouped
from kilnfmt.core.lookup import touches
from kilnfmt.core.model import REACHED_CODE, Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.spelling import project_with_real_paths
from kilnfmt.trees.base import fold, join, parent
from kilnfmt.trees.folded import FoldedTree
from kilnfmt.trees.objects import folders_above

_UNIDENTIFIED = ""
"""Among names, that of every tool whose id cannot be read."""


def is_indexable(project: Project) -> bool:
    """Folders that are one on some disks are read together, so a project with any is always read whole."""
    home = join(project.root, project.format.tools_in)
    if not (
        project.format.read_tool and any(parent(each.folder or "") == home for each in project.artifacts)
    ):
        return False
    listings = map(project.tree.entries, (project.root, home))
    return all(len(set(map(fold, names))) == len(names) for names in listings)


class ToolFolders:
    """Holds for as long as no file is made or removed, and only the files of tools change."""

    def __init__(self, project: Project) -> None:
        self.project = project
        home = join(project.root, project.format.tools_in)
        self._held = grouped(
            (a.folder, a) for a in project.artifacts if a.folder and parent(a.folder) == home
        )
        self._rest = [artifact for artifact in project.artifacts if artifact.folder not in self._held]
        self._others = [each for each in (*self._rest, *project.related) if each.kind not in REACHED_CODE]
        self._unheld = project.with_artifacts(self._rest)
        self._holders: dict[str, set[str]] = defaultdict(set)
        self._callers: dict[str, set[str]] = defaultdict(set)
        self._functions: dict[str, list[str]] = {}
        self._first_with: dict[str, str] = {}
        """An import of a module that lies in tools' folders is reported with the first of them."""
        for folder, artifacts in self._held.items():
            self._index(folder)
            for name in artifacts[0].siblings:
                self._first_with.setdefault(name.removesuffix(".py"), folder)
        self._affected: set[str] = set()
        self._changed_keys: set[str] = set()
        self._are_others_affected = False

    def holds(self, artifact: Artifact) -> bool:
        return artifact.folder in self._held

    def read_again(self, path: str) -> bool:
        """Take in a change of this file. False if only a reading of everything can."""
        project, folder = self.project, parent(path)
        if folder not in self._held:
            return False
        assert project.format.read_tool
        view = FoldedTree(project.tree)
        found = project.format.read_tool(view, project.root, folder)
        found = project_with_real_paths(project.format, view, project.root, found).artifacts
        old, new = self._held[folder], [each for each in found if each.folder == folder]
        if _reached(old) != _reached(new):
            return False
        keys = {artifact.key for artifact in (*old, *new)}
        self._affected.add(folder)
        if _described(old) != _described(new):
            self._are_others_affected = True
            namesakes = self._holding(self._names((*old, *new)))
            self._affected |= namesakes
            keys.update(artifact.key for artifact in self._in(namesakes))
            if old[0].id is None or new[0].id is None:  # It may be what a call to nothing means.
                keys.update(key for key in self._callers if not self._holders.get(key))
        self._changed_keys |= keys
        self._unindex(folder)
        self._held[folder] = new
        self.project = project.with_artifacts([*chain.from_iterable(self._held.values()), *self._rest])
        self._index(folder)
        return True

    def part(self, paths: Sequence[str]) -> tuple[Project, list[Artifact]]:
        """What is in these files or has been affected since the last call, and a project to check it in."""
        keys = self._changed_keys
        folders = self._affected.union(*(self._callers.get(key, ()) for key in keys))
        folders.update(folder for folder in folders_above(paths) if folder in self._held)
        others = [
            other
            for other in self._others
            if self._are_others_affected
            or (other.sources and not keys.isdisjoint(other.calls))
            or any(touches(other, path) for path in paths)
        ]
        self._affected, self._changed_keys, self._are_others_affected = set(), set(), False
        wanted = [*self._in(folders), *others]
        # What is said of one task or judge may rest on what any other one calls.
        callers = [*wanted, *self._others] if others else wanted
        folders |= self._holding(key for artifact in callers for key in artifact.calls)
        folders |= self._holding([_UNIDENTIFIED, *self._names(self._in(folders))])
        sought = set().union(*map(names_sought, wanted))
        folders.update(self._first_with[name] for name in sought & self._first_with.keys())
        folders.add(next(iter(self._held)))  # It shows where tools are kept.
        return self.project.with_artifacts([*self._in(folders), *self._rest], self._functions), wanted

    def _in(self, folders: Iterable[str]) -> list[Artifact]:
        return [artifact for folder in sorted(folders) for artifact in self._held[folder]]

    def _holding(self, names: Iterable[str]) -> set[str]:
        return set().union(*(self._holders.get(name, ()) for name in names))

    def _names(self, artifacts: Iterable[Artifact]) -> Iterator[str]:
        for artifact in artifacts:
            yield artifact.key if artifact.id is not None else _UNIDENTIFIED
            if family := self.project.family_of(artifact):
                yield family

    def _index(self, folder: str) -> None:
        tool = self._held[folder][0]
        for name in self._names([tool]):
            self._holders[name].add(folder)
        for key in tool.calls:
            self._callers[key].add(folder)
        # Another tool's name is listed with that tool, and may change with it.
        calls = self._unheld.allowed_calls(tool)
        self._functions[folder] = list(filter(None, [tool.function_name, *(call.name for call in calls)]))

    def _unindex(self, folder: str) -> None:
        tool = self._held[folder][0]
        for index, names in ((self._holders, self._names([tool])), (self._callers, tool.calls)):
            for name in names:
                index[name].discard(folder)
                if not index[name]:
                    del index[name]


def _reached(artifacts: Sequence[Artifact]) -> list[list[str]]:
    return [[key for key in each.calls if key.startswith(REACHED_CODE)] for each in artifacts]


def _described(artifacts: Sequence[Artifact]) -> object:
    """All that something can notice of them which does not run their code."""
    return [(a.key, a.behaviour, a.archived, a.problems, len(a.sources)) for a in artifacts]
