"""Keep a folder's projects in memory, and check again only what an edit bears on. Nothing is run."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from kilnfmt.check.checkers.kept import KeptMypys
from kilnfmt.check.checkers.priming import load_libraries
from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.config import load_settings
from kilnfmt.check.engine import check, verdict_inputs
from kilnfmt.check.installed import installed_for
from kilnfmt.check.rulebook import RuleBook
from kilnfmt.check.settings import Settings
from kilnfmt.core.cache import CacheFolder
from kilnfmt.core.finding import Findings, Verdict
from kilnfmt.core.fingerprint import Inputs
from kilnfmt.core.graph import grouped, walk
from kilnfmt.core.lookup import Filter, touches
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.stored_files import stored_files
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import find_projects, place_of, with_named_file
from kilnfmt.formats.registry import FORMATS
from kilnfmt.jobs.check.checking import without_ignored_secrets
from kilnfmt.jobs.editor.tool_folders import ToolFolders, is_indexable
from kilnfmt.trees.edited import EditedTree

AnyPath = str | os.PathLike[str]
_File = tuple[str, str, str]
"""Stands for the artifacts that one file defines, from one reading to the next: format, root and path."""


class _Checking(NamedTuple):
    session: CheckSession
    settings: dict[str, Settings]
    """By the root of each project."""

    def verdicts(self, projects: Sequence[Project], only: Filter) -> list[Verdict]:
        found = check(projects, self.session, lambda p: self.settings[p.root], only=only, stored=True)
        return [without_ignored_secrets(verdict, Inputs()) for verdict in found]


class Rechecked(Findings):
    """Findings that replace all earlier ones in the `covered` files."""

    def __init__(self, verdicts: Sequence[Verdict], covered: set[str]) -> None:
        super().__init__(verdicts)
        self.verdicts = verdicts
        self.covered = covered
        """Absolute paths. Some may be of files that have gone."""


class Resident:
    """For the projects that `check` reads when given `path`. One thread at a time may use it.

    An edit within a tool's folder has only that folder read again. Any other has everything read again, and
    what it bears on is then found by comparing the inputs of each verdict.
    """

    def __init__(self, path: AnyPath) -> None:
        self._place = place_of(path)
        self.root = os.path.realpath(self._place.root)
        self._rules = RuleBook(FORMATS)
        self._mypys = KeptMypys(CacheFolder().mypy_folder())
        self._unsaved: dict[str, bytes] = {}
        self._tree = EditedTree(self.root, self._unsaved)
        self._projects: list[Project] | None = None
        self._indexes: dict[int, ToolFolders] = {}
        """By the number of their project. There are none between a whole reading and its check."""
        self._shared: set[str] = set()
        """The files of all that no index holds."""
        self._edited: set[str] = set()
        """The files that have changed since the last check, or that it failed on."""
        self._settings: object = None
        """As at the last check. None if everything has been read since."""
        self._has_checked = False
        self._inputs: dict[_File, list[int]] = {}
        self._shown: dict[_File, set[str]] = {}
        """The paths that the last verdicts spoke for."""

    def edit(self, path: AnyPath, text: str | None) -> None:
        """Take `text` for the file's content. None goes back to the disk."""
        real = os.path.realpath(path)
        self._unsaved.pop(real, None)
        if text is not None:
            self._unsaved[real] = text.encode(errors="surrogatepass")
        if not self._has_checked:
            self._edited.add(self._inside(path))
        self.notice([path, real])

    def notice(self, paths: Iterable[AnyPath] | None = None) -> bool:
        """Look at these on disk again, or with None at everything. Gives whether anything differs."""
        changes = list(self._tree.changes(None if paths is None else map(self._inside, paths)))
        self._edited.update(path for path, is_listing in changes if not is_listing)
        if not all(not is_listing and self._take_in(path) for path, is_listing in changes):
            self._projects, self._indexes = None, {}
        return bool(changes)

    def poll(self) -> bool:
        """Whether the disk has changed, be it in a project, its configuration or its Python's packages."""
        try:
            return self.notice() or self._settings not in (None, self._current_settings())
        except KilnfmtError:
            is_new, self._settings = self._settings is not None, None
            return is_new

    @property
    def is_read(self) -> bool:
        """Whether `projects` is at hand."""
        return self._projects is not None

    @property
    def projects(self) -> list[Project]:
        """As they stand, with the unsaved text."""
        if self._projects is None:
            self._tree, self._settings = EditedTree(self.root, self._unsaved), None
            place = self._place
            found = find_projects(self._tree, recursive=place.in_project or not place.scope)
            if not any(touches(each, place.scope) for project in found for each in project.artifacts):
                found = with_named_file(found, self._tree, place.scope) or found
            self._projects = found
        return self._projects

    def findings(self, paths: Iterable[AnyPath] | None = None) -> Rechecked:
        """What `check` would say: of everything, or of these files and all that has been affected since."""
        asked = [""] if paths is None else [self._inside(path) for path in paths]
        settings = self._current_settings()
        is_quick = settings == self._settings and not any(map(self._is_above_tools, asked))
        self._settings = None  # If this check fails, the next one must make up for it.
        with self.session(use_cache=not is_quick) as session:
            run = self._check_parts if is_quick else self._check_whole
            verdicts, covered = run(asked, _Checking(session, settings))
        failed = [verdict.artifact.path for verdict in verdicts if _has_failed(verdict)]
        self._settings, self._edited = settings, set(failed)
        findings = Rechecked(verdicts, {os.path.normpath(os.path.join(self.root, path)) for path in covered})
        findings.unchecked_packages = sorted(session.unchecked_packages)
        if any(verdict.findings and settings[verdict.project.root].strict for verdict in verdicts):
            findings.passed = False
        return findings

    def session(self, *, use_cache: bool = True) -> CheckSession:
        """For a check of other projects, with the mypy that is kept here."""
        session = CheckSession(FORMATS, use_cache=use_cache, kept=self._mypys)
        session.rules = self._rules
        return session

    def _take_in(self, path: str) -> bool:
        for number, index in self._indexes.items():
            if self._projects and path not in self._shared and index.read_again(path):
                self._projects = [*self._projects[:number], index.project, *self._projects[number + 1 :]]
                return True
        return False

    def _check_parts(self, asked: list[str], checking: _Checking) -> tuple[list[Verdict], set[str]]:
        paths = [*asked, *self._edited]
        wholes: dict[Project, Project] = {}
        wanted: set[int] = set()
        for number, whole in enumerate(self.projects):
            part, artifacts = self._indexes[number].part(paths) if number in self._indexes else (whole, [])
            wholes[part] = whole
            wanted.update(map(id, artifacts))
        verdicts = checking.verdicts(list(wholes), lambda _, a: id(a) in wanted or _is_in(a, paths))
        checked = {_file_of(project, artifact) for project, artifact, _ in verdicts}
        for file in checked:
            self._inputs.pop(file, None)
        verdicts = [verdict._replace(project=wholes[verdict.project]) for verdict in verdicts]
        return verdicts, self._cover(checked, verdicts)

    def _check_whole(self, asked: list[str], checking: _Checking) -> tuple[list[Verdict], set[str]]:
        projects, is_first = self.projects, not self._has_checked
        inputs = _inputs_of(projects, checking)
        wanted = {
            file for file in inputs.keys() | self._shown if inputs.get(file) != self._inputs.get(file, 0)
        }
        if is_first:
            wanted = {_file_of(p, each) for p in projects for each in _with_callers(p, self._edited)}
        paths = [*asked, *self._edited]
        verdicts = checking.verdicts(projects, lambda p, a: _file_of(p, a) in wanted or _is_in(a, paths))
        wanted.update(_file_of(project, artifact) for project, artifact, _ in verdicts)
        covered = self._cover(wanted, verdicts)
        # A finding may lie in another file than its artifact, and a file is covered whole or not at all.
        while more := {f for f, shown in self._shown.items() if not covered.isdisjoint(shown)} - wanted:
            wanted |= more
            verdicts = checking.verdicts(projects, lambda p, a: _file_of(p, a) in wanted)  # noqa: B023
            covered |= self._cover(wanted, verdicts)
        self._inputs, self._has_checked = inputs, True
        self._index(projects)
        if is_first and projects:
            artifacts = [
                each for project in projects if not project.format.spread for each in project.artifacts
            ]
            load_libraries(checking.session, artifacts, checking.settings[projects[0].root])
        return verdicts, covered

    def _index(self, projects: Sequence[Project]) -> None:
        self._indexes = {n: ToolFolders(each) for n, each in enumerate(projects) if is_indexable(each)}
        self._shared = set()
        for number, project in enumerate(projects):
            index = self._indexes.get(number)
            self._shared.update(*(a.files for a in project.artifacts if not (index and index.holds(a))))

    def _cover(self, checked: set[_File], verdicts: list[Verdict]) -> set[str]:
        """The paths that these verdicts speak for, or that those did which they replace."""
        earlier = [self._shown.pop(file, set()) for file in checked]
        for project, artifact, findings in verdicts:
            shown = self._shown.setdefault(_file_of(project, artifact), set())
            shown.update([artifact.path], artifact.files, (finding.path for finding in findings))
        return set().union(*earlier, *(self._shown.get(file, ()) for file in checked))

    def _current_settings(self) -> dict[str, Settings]:
        return {
            project.root: load_settings(project, self._rules)._replace(
                installed=installed_for(project.location)
            )
            for project in self.projects
        }

    def _is_above_tools(self, path: str) -> bool:
        return not path or os.path.isdir(os.path.join(self.root, path))

    def _inside(self, path: AnyPath) -> str:
        """Links below the root stay as they are, since a project's files go by those names."""
        full = os.path.abspath(path)
        if not full.startswith(os.path.join(self.root, "")):
            full = os.path.realpath(full)
        return "" if full == self.root else os.path.relpath(full, self.root).replace(os.sep, "/")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._mypys.close()


def _file_of(project: Project, artifact: Artifact) -> _File:
    return project.format.name, project.root, artifact.path


def _inputs_of(projects: Sequence[Project], checking: _Checking) -> dict[_File, list[int]]:
    """Hashes of all that the verdicts are made from."""
    pairs = []
    for project in projects:
        settings = checking.settings[project.root]
        given = list(verdict_inputs(project, settings, checking.session.rules))
        given += [(file, (repr(settings), *file.files.values())) for file in stored_files(project)]
        pairs += [(_file_of(project, artifact), hash(inputs)) for artifact, inputs in given]
    return grouped(pairs)


def _has_failed(verdict: Verdict) -> bool:
    return any(finding.rule == "check-failed" for finding in verdict.findings)


def _is_in(artifact: Artifact, paths: Iterable[str]) -> bool:
    return any(touches(artifact, path) for path in paths)


def _with_callers(project: Project, paths: set[str]) -> Iterable[Artifact]:
    return walk([each for each in project.artifacts if _is_in(each, paths)], project.callers)
