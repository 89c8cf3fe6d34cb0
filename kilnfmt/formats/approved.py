"""Find projects by their approvals as well as by their looks. No pulled file can make one of these vanish."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from kilnfmt.core.lookup import Selection
from kilnfmt.core.project import AnyFormat, Project
from kilnfmt.core.spelling import respelt
from kilnfmt.core.worktrees import is_other_checkout
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where, find_projects, place_of, select
from kilnfmt.formats.registry import FORMATS
from kilnfmt.trees.base import Tree, Unreadable, parent
from kilnfmt.trees.folded import FoldedTree
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trust.status import Status
from kilnfmt.trust.store import store_at, stores_within
from kilnfmt.trust.strays import is_reported, remains_of


class Found(NamedTuple):
    projects: list[Project]
    hidden: list[Project]
    """Those that a search does not find."""


def all_projects(tree: Tree, *, recursive: bool = True) -> Found:
    """The projects that a search finds, and those that have approvals but that something now hides."""
    assert tree.root is not None
    top, formats = os.path.realpath(tree.root), {format.name: format for format in FORMATS}
    found = {(p.format.name, p.location): p for p in find_projects(tree, recursive=recursive)}
    searched = set(found)
    for name, location in stores_within(top).items():
        format = formats.get(name.rpartition("-")[0])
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
        if fuller := _reread(known or Project(format, tree, root, ()), format, location):
            key = (format.name, fuller.location)
            found[key] = fuller if known else found.get(key, fuller)
    return Found(list(found.values()), [project for key, project in found.items() if key not in searched])


def open_approved(path: Where = None, open_tree: Callable[[str], Tree] = FolderTree) -> Selection:
    """As `open_path`, for the jobs that judge approvals."""
    place = place_of(path)
    tree = open_tree(place.root)
    try:
        return select(place, tree, lambda tree, recursive: all_projects(tree, recursive=recursive).projects)
    except KilnfmtError:
        selection = Selection(all_projects(tree, recursive=False).projects, place.scope)
        if any(selection.holds(i.artifact) for p in selection.projects for i in Status(p).unapproved):
            return selection
        raise


def _reread(project: Project, format: AnyFormat, location: str) -> Project | None:
    """The project read by force, if a file that was approved at `location` is there and was passed over."""
    view, root = FoldedTree(project.tree), project.root
    store = store_at(project, location)  # A link may have taken the folder's place since.
    seen = {artifact.path for artifact in project.artifacts}
    remains = ((record, remains_of(record, view, root)) for record in store.known.values())
    paths = {
        stray.path for record, stray in remains if stray and (format.reread or is_reported(record, stray))
    }
    if paths <= seen:
        return None
    with suppress(Unreadable):
        if format.reread:
            return respelt(format, view, root, format.reread(view, root, paths))
    return project


def _is_in_other_checkout(tree: Tree, folder: str) -> bool:
    while folder and not is_other_checkout(tree, folder):
        folder = parent(folder)
    return bool(folder)
