"""The check of a commit: what a whole check of the index finds, less what one of its parents would find.

Nothing here knows how one file bears on another. An artifact is checked if anything that its verdict is made
from differs between HEAD and the index.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.config import CONFIG_FILES, table_at
from kilnfmt.check.engine import Progress, check, verdict_inputs
from kilnfmt.check.settings import SECRET, Settings
from kilnfmt.core.finding import Finding, Verdict
from kilnfmt.core.lookup import touches
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import find_projects, with_named_file
from kilnfmt.formats.registry import FORMATS, markers
from kilnfmt.jobs.check.narrowing import Narrowing
from kilnfmt.jobs.check.repositories import repositories_with
from kilnfmt.trees.base import Tree, Unreadable, basename, fold, is_within, parent
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.git import checkout_root, resolve_commit
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trees.objects import (
    ObjectTree,
    commit_tree,
    folders_above,
    index_tree,
    staged_originals,
    staged_renames,
)
from kilnfmt.trees.repository import merging_in

SettingsOf = Callable[[Project], Settings]

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh")


def check_commit(
    paths: Sequence[str],
    unstaged: Sequence[str],
    session: CheckSession,
    settings: SettingsOf,
    progress: Progress | None,
) -> tuple[list[Verdict], int]:
    """The verdicts on what the commit affects within `paths`, and how many older errors they leave out."""
    change = StagedChange(paths[0] if paths else ".", unstaged, session, paths)
    if not change.projects:
        return [], 0
    scopes = [change.inside(path) for path in paths] or [""]
    comparison = _Comparison(change, session, settings)
    affected = comparison.affected()

    def is_in_scope(artifact: Artifact) -> bool:
        is_named = artifact.function_name in paths or artifact.id in paths
        return is_named or any(touches(artifact, scope) for scope in scopes)

    verdicts = check(
        change.projects,
        session,
        settings,
        only=lambda _, artifact: id(artifact) in affected and is_in_scope(artifact),
        progress=progress,
    )
    older = comparison.older_errors(verdicts)
    secrets = [verdict for verdict in comparison.added_secrets() if is_in_scope(verdict.artifact)]
    return _without_older(verdicts, older, secrets, settings) + secrets, len(older)


def _without_older(
    verdicts: Sequence[Verdict], older: set[int], added_secrets: Sequence[Verdict], settings: SettingsOf
) -> list[Verdict]:
    added = {(f.path, f.line, f.subject) for verdict in added_secrets for f in verdict.findings}

    def is_shown(project: Project, finding: Finding) -> bool:
        if finding.rule != SECRET:
            return id(finding) not in older
        # An added one is shown apart, as an error. Under `strict`, an older one would stop the commit.
        return (finding.path, finding.line, finding.subject) not in added and not settings(project).strict

    return [
        verdict._replace(findings=[f for f in verdict.findings if is_shown(verdict.project, f)])
        for verdict in verdicts
    ]


class _Comparison:
    def __init__(self, change: StagedChange, session: CheckSession, settings: SettingsOf) -> None:
        self._change = change
        self._session = session
        self._settings = settings

    def affected(self) -> set[int]:
        """The `id()` of each artifact whose verdict may differ from the one at HEAD."""
        change = self._change
        found: set[int] = set()
        for project in change.projects:
            if change.has_new_settings(project):
                found.update(map(id, (*project.artifacts, *project.related)))
                continue
            before = self._circumstances_at_head(project)
            for artifact, now in verdict_inputs(project, self._settings(project), self._session.rules):
                if now not in before or not change.beside_the_commit.isdisjoint(artifact.files):
                    found.add(id(artifact))
        return found

    def older_errors(self, verdicts: Sequence[Verdict]) -> set[int]:
        """The `id()` of each finding that fails the check, and that failed it in a parent too."""
        failing = [
            verdict
            for verdict in _failing(verdicts, self._settings)
            if self._change.beside_the_commit.isdisjoint(verdict.artifact.files)
        ]
        if not failing:
            return set()
        from kilnfmt.check.baseline import Baseline

        older: set[int] = set()
        for commit in self._change.parents():
            predecessors = Baseline(commit.projects, self._change.projects, commit.renames)
            only = predecessors.of_any(failing)
            earlier = check(commit.projects, self._session, self._earlier_settings, only=only)
            older.update(map(id, predecessors.repeated(failing, _failing(earlier, self._earlier_settings))))
        return older

    def added_secrets(self) -> list[Verdict]:
        """The secrets in the changed files that those files held in no parent, unless they are allowed."""
        from kilnfmt.check.added_secrets import added_secrets, as_error, is_allowed, secrets_in

        change = self._change
        found = secrets_in(change.projects, change.changed)
        found = [each for each in found if not is_allowed(each, self._settings(each.project))]
        if not found:
            return []
        added = set(map(id, found))
        for commit in change.parents():
            before = secrets_in(commit.projects, {*change.changed, *commit.renames})
            added &= set(map(id, added_secrets(found, before)))
        return [Verdict(each.project, each.artifact, [as_error(each)]) for each in found if id(each) in added]

    def _circumstances_at_head(self, project: Project) -> set[Hashable]:
        for earlier in self._change.earlier:
            if earlier.format is project.format and earlier.root == project.root:
                found = verdict_inputs(earlier, self._settings(project), self._session.rules)
                return {each for _, each in found}
        return set()

    def _earlier_settings(self, project: Project) -> Settings:
        try:
            return self._settings(project)
        except KilnfmtError:
            # The commit mends the configuration, and does not answer for all that this brings to light.
            for now in self._change.projects:
                if now.root == project.root:
                    return self._settings(now)
            return self._settings(self._change.projects[0])


def _failing(verdicts: Sequence[Verdict], settings: SettingsOf) -> list[Verdict]:
    """The verdicts that fail a check, each with only the findings that make it so. Secrets go by value."""
    found = []
    for verdict in verdicts:
        findings = [finding for finding in verdict.findings if finding.rule != SECRET]
        if not settings(verdict.project).strict:
            findings = [finding for finding in findings if finding.severity == "error"]
        if findings:
            found.append(verdict._replace(findings=findings))
    return found


class Parent(NamedTuple):
    """A commit that the next one is made from."""

    projects: list[Project]
    renames: dict[str, str]
    """The path in the index of each of its files that has moved."""


class StagedChange:
    """The projects around a commit, read twice: as it would leave them, and as they were before it.

    `working_copies` are read from disk instead of the index, and count as changed.

    mypy is started as soon as it is known that code has changed, well before the projects are read.
    """

    def __init__(
        self, path: str, working_copies: Sequence[str], session: CheckSession, named_paths: Sequence[str] = ()
    ) -> None:
        self.root = checkout_root(path)
        bulk = tuple(name for format in FORMATS for name in format.bulk_files)
        originals = {
            path: held for path, held in staged_originals(self.root).items() if not path.endswith(bulk)
        }
        if any(map(_is_code, originals)):
            session.warm_up()
        index = index_tree(self.root, leave_out=bulk)
        self._head = index.with_objects(originals)
        copies = _read_all(self.root, [self.inside(path) for path in working_copies])
        self.tree: Tree = OverlayTree(index, copies) if copies else index
        self.changed = _with_links({*originals, *copies}, index, self._head)
        self._unstaged = copies.keys() - originals.keys()
        self._named = sorted(self.changed & {self.inside(path) for path in named_paths})
        self._reconfigured = [parent(path) for path in self.changed if self._changes_settings(path)]
        # A partial clone lacks the rest, and a large repository has too much of it.
        looked_in = folders_above([*self.changed, *_may_run(self.changed, index)])
        self._looked_in = set(map(fold, looked_in))
        self._narrowing = Narrowing(self._search, looked_in)
        if self.changed and not self._reconfigured:
            self._narrowing.settle(self.tree, self._head, index, self.changed, session.cache)

    @cached_property
    def projects(self) -> list[Project]:
        """The projects as the commit would leave them."""
        return self._read(self.tree, self._narrowing.projects_in) if self.changed else []

    @cached_property
    def earlier(self) -> list[Project]:
        """The projects at HEAD, less the same unread tools as `projects`."""
        return self._read(self._head, self._narrowing.projects_in)

    def parents(self) -> Iterator[Parent]:
        """HEAD, unless this is the first commit, and then whatever is being merged."""
        if head := resolve_commit(self.root, "HEAD"):
            yield Parent(self.earlier, staged_renames(self.root, head))
        for commit in self._merging_in:
            tree = commit_tree(self.root, commit, fetch_missing=True)
            yield Parent(self._read(tree, self._search), staged_renames(self.root, commit))

    def has_new_settings(self, project: Project) -> bool:
        return any(is_within(project.root, folder) for folder in self._reconfigured)

    @cached_property
    def beside_the_commit(self) -> set[str]:
        """The working copies that are no part of the commit, as under `pre-commit run --all-files`."""
        # In a merge, pre-commit also names the files that were in conflict, however they were resolved.
        return self._unstaged if self._unstaged and not self._merging_in else set()

    def inside(self, path: str) -> str:
        """A path as seen from the top of the checkout."""
        folder, name = os.path.split(os.path.abspath(path))
        full = os.path.realpath(path) if os.path.isdir(path) else os.path.join(os.path.realpath(folder), name)
        inside = os.path.relpath(full, os.path.realpath(self.root)).replace(os.sep, "/")
        return "" if inside == "." else inside

    @cached_property
    def _merging_in(self) -> list[str]:
        return merging_in(self.root)

    def _changes_settings(self, path: str) -> bool:
        return basename(path) in CONFIG_FILES and table_at(self.tree, path) != table_at(self._head, path)

    def _search(self, tree: Tree) -> list[Project]:
        return find_projects(tree, only_in=None if self._reconfigured else self._looked_in)

    def _read(self, tree: Tree, search: Callable[[Tree], list[Project]]) -> list[Project]:
        projects = search(tree)
        if not self._reconfigured:
            projects += repositories_with(tree, self.changed)
        for named in self._named:
            if not any(touches(artifact, named) for project in projects for artifact in project.artifacts):
                projects = with_named_file(projects, tree, named) or projects
        return projects


def _is_code(path: str) -> bool:
    return any(path.endswith(format.code_suffixes) for format in FORMATS)


def _may_run(paths: Iterable[str], index: ObjectTree) -> list[str]:
    """The projects elsewhere whose servers or tools may run one of these files, wherever it lies."""
    scripts = [path for path in paths if path.endswith(_SCRIPTS)]
    own_folders = {name for format in FORMATS for name in format.folders}
    if all(own_folders.intersection(script.split("/")) for script in scripts):
        return []
    return index.folders_with(markers())


def _with_links(changed: set[str], index: ObjectTree, head: ObjectTree) -> set[str]:
    """`changed`, and the links that lead elsewhere than before, or to something changed."""
    links = index.links()
    earlier = head.links() if links else {}
    found = changed | {link for link, target in links.items() if target != earlier.get(link)}
    while links:
        folders = folders_above(found)
        further = {link for link, target in links.items() if target in folders} - found
        if not further:
            break
        found |= further
    return found


def _read_all(root: str, paths: list[str]) -> dict[str, bytes]:
    folder = FolderTree(root)
    found = {}
    for path in paths:
        try:
            found[path] = folder.read(path)
        except Unreadable:
            continue  # The index has the last word on what is not a plain file.
    return found
