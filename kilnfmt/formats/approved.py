"""Find projects by their approvals as well as by their looks. No pulled file can make one of these vanish."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from kilnfmt.core.lookup import Selection
from kilnfmt.core.model import REACHED_CODE
from kilnfmt.core.project import Project
from kilnfmt.core.spelling import respelt
from kilnfmt.core.worktrees import is_other_checkout
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where, find_projects, place_of, select
from kilnfmt.formats.registry import FORMATS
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


def all_projects(tree: Tree, *, recursive: bool = True, signed: Approved | None = None) -> Found:
    """The projects that a search finds, and those that have approvals but that something now hides.

    With `signed`, those approvals take the place of this machine's.
    """
    assert tree.root is not None
    top, formats = os.path.realpath(tree.root), {format.name: format for format in FORMATS}
    found = {(p.format.name, p.location): p for p in find_projects(tree, recursive=recursive)}
    searched = set(found)
    if signed is None:
        places = [(name.rpartition("-")[0], location) for name, location in stores_within(top).items()]
    else:
        places = [(name, location) for name, location in signed if lies_in(location, top)]
    for name, location in places:
        format = formats.get(name)
        root = "" if location == top else os.path.relpath(location, top).replace(os.sep, "/")
        if format is None or (root and not recursive) or _is_in_other_checkout(tree, root):
            continue
        if root and (format.name, location) not in found:
            with suppress(Unreadable):  # What was approved there then counts as unreadable.
                for project in find_projects(tree, root):
                    found.setdefault((project.format.name, project.location), project)
        known = found.get((format.name, location))
        if known and (format.marker or not format.reread):
            continue  # Its reader has seen all that it can.
        project = known or Project(format, tree, root, ())
        # A link may have taken the folder's place since, so the store is found by where it was.
        records = store_at(project, location).known.values() if signed is None else signed[name, location]
        if fuller := _reread(project, records):
            key = (format.name, fuller.location)
            found[key] = fuller if known else found.get(key, fuller)
    return Found(list(found.values()), [project for key, project in found.items() if key not in searched])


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
    """The project read by force, if a file that was approved is there and was passed over."""
    format, seen = project.format, {artifact.path for artifact in project.artifacts}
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
            return respelt(format, view, project.root, format.reread(view, project.root, paths))
    return project


def _is_in_other_checkout(tree: Tree, folder: str) -> bool:
    while folder and not is_other_checkout(tree, folder):
        folder = parent(folder)
    return bool(folder)
