"""Find projects by their stored approvals as well as by a search, so that no pulled file can hide one."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from kilnfmt.core.lookup import Selection
from kilnfmt.core.model import REACHED_CODE
from kilnfmt.core.project import Project
from kilnfmt.core.spelling import project_with_real_paths
from kilnfmt.core.worktrees import is_other_checkout
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where, find_projects, place_of, select
from kilnfmt.formats.registry import FORMATS, Registered
from kilnfmt.trees.base import Tree, Unreadable, parent
from kilnfmt.trees.folded import FoldedTree
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trust.status import Status
from kilnfmt.trust.store import Record, lies_in, store_at, stores_within
from kilnfmt.trust.strays import is_reported, strays_among


class Found(NamedTuple):
    projects: list[Project]
    hidden: list[Project]
    """Those that a search does not find."""


Approved = Mapping[tuple[str, str], Collection[Record]]
"""What has been approved in each project, by the name of its format and its real path."""
_Key = tuple[str, str | None]


def all_projects(tree: Tree, *, recursive: bool = True, signed: Approved | None = None) -> Found:
    """The projects that a search finds, and those that have approvals but that something now hides.

    With `signed`, those approvals take the place of this machine's.
    """
    assert tree.root is not None
    found = {_key(project): project for project in find_projects(tree, recursive=recursive)}
    searched = set(found)
    for format, location, root in _approved_places(os.path.realpath(tree.root), signed):
        if (recursive or not root) and not _is_in_other_checkout(tree, root):
            _add_approved(Project(format, tree, root, ()), location, signed, found)
    hidden = [project for key, project in found.items() if key not in searched]
    return Found(list(found.values()), hidden)


def _key(project: Project) -> _Key:
    return project.format.name, project.location


def _approved_places(top: str, signed: Approved | None) -> Iterator[tuple[Registered, str, str]]:
    """For each project with approvals at or below `top`: its format, real path and root in the tree."""
    if signed is None:
        places = [(name.rpartition("-")[0], location) for name, location in stores_within(top).items()]
    else:
        places = [(name, location) for name, location in signed if lies_in(location, top)]
    formats = {format.name: format for format in FORMATS}
    for name, location in places:
        if name in formats:
            root = "" if location == top else os.path.relpath(location, top).replace(os.sep, "/")
            yield formats[name], location, root


def _add_approved(empty: Project, location: str, signed: Approved | None, found: dict[_Key, Project]) -> None:
    """Add what the search missed at a place with approvals. `empty` has its format and its root."""
    format = empty.format
    if empty.root and (format.name, location) not in found:
        _search_from(empty.tree, empty.root, found)
    known = found.get((format.name, location))
    if known and (format.marker or not format.reread):
        return  # Its reader has seen all that it can.
    project = known or empty
    fuller = _reread(project, _records_of(project, location, signed))
    if fuller and (known or _key(fuller) not in found):
        found[_key(fuller)] = fuller


def _records_of(project: Project, location: str, signed: Approved | None) -> Collection[Record]:
    if signed is not None:
        return signed[project.format.name, location]
    # A link may have taken the folder's place since, so the store is found by where it was.
    return store_at(project, location).known.values()


def _search_from(tree: Tree, root: str, found: dict[_Key, Project]) -> None:
    with suppress(Unreadable):  # What was approved there then counts as unreadable.
        for project in find_projects(tree, root):
            found.setdefault(_key(project), project)


def open_approved(
    path: Where = None, open_tree: Callable[[str], Tree] = FolderTree, *, signed: Approved | None = None
) -> Selection:
    """As `open_path`, for the jobs that judge approvals."""
    place = place_of(path)
    tree = open_tree(place.root)

    @cache
    def search(tree: Tree, recursive: bool) -> list[Project]:
        return all_projects(tree, recursive=recursive, signed=signed).projects

    try:
        return select(place, tree, search)
    except KilnfmtError:
        # The path may name what is no longer recognised.
        selection = Selection(search(tree, recursive=place.in_project or not place.scope), place.scope)
        for project in selection.projects:
            once_signed = signed.get((project.format.name, project.location or ""), ()) if signed else ()
            if any(selection.holds(i.artifact) for i in Status(project, once_signed=once_signed).unapproved):
                return selection
        raise


def _reread(project: Project, approved: Collection[Record]) -> Project | None:
    """If a file that was approved is still there but was not recognised: the project with that file read."""
    format = project.format
    seen = {artifact.path for artifact in project.artifacts}
    strays = [
        stray
        for record, stray in strays_among(project, approved)
        if stray and (format.reread or is_reported(record, stray))
    ]
    if all(stray.path in seen for stray in strays):
        return None
    with suppress(Unreadable):
        if format.reread:
            view = FoldedTree(project.tree)
            paths = {stray.path for stray in strays if stray.kind not in REACHED_CODE}
            return project_with_real_paths(
                format, view, project.root, format.reread(view, project.root, paths)
            )
    return project


def _is_in_other_checkout(tree: Tree, folder: str) -> bool:
    while folder and not is_other_checkout(tree, folder):
        folder = parent(folder)
    return bool(folder)
