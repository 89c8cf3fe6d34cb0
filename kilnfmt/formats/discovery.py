"""Find the projects in a tree, and the artifacts that a path or a name stands for."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kilnfmt.core.lookup import Selection, touches
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.registry import FORMATS
from kilnfmt.trees.base import FOLDER, Tree, Unreadable, join
from kilnfmt.trees.folder import FolderTree

# Passed over by name only. A rule that looked at content would let a pulled file hide a project.
NEVER_SEARCHED = frozenset(
    {".git", ".hg", ".mypy_cache", ".nox", ".pytest_cache", ".ruff_cache", ".tox"}
    | {"__MACOSX", "__pycache__", "node_modules", "site-packages"}
)


class Place(NamedTuple):
    """Where a PATH argument leads."""

    root: str
    """The project that holds it, or else the folder that it names or lies in."""
    scope: str
    """The path, as seen from `root`."""
    in_project: bool


def find_projects(tree: Tree, start: str = "", *, recursive: bool = True) -> list[Project]:
    """Every project at or below `start`. Links to folders are not searched."""
    projects = []
    pending = [start]
    while pending:
        folder = pending.pop()
        try:
            entries = tree.entries(folder)
        except Unreadable:
            if folder == start:
                raise
            continue  # What kilnfmt may not list, a host run by the same user may not either.
        closed = NEVER_SEARCHED
        for format in FORMATS:
            artifacts = format.read(tree, folder, entries)
            if artifacts is not None:
                projects.append(Project(format, tree, folder, artifacts))
                closed |= format.folders
        if recursive:
            below = [name for name, kind in entries.items() if kind == FOLDER and name not in closed]
            pending += [join(folder, name) for name in reversed(below)]
    return projects


def locate(path: str | os.PathLike[str]) -> Place:
    full = os.path.abspath(path)
    if not os.path.lexists(full):
        raise KilnfmtError(f"{os.fspath(path)} does not exist", "check the path's spelling")
    nearest = root = full if os.path.isdir(full) else os.path.dirname(full)
    markers = [format.marker for format in FORMATS if format.marker]
    while not (in_project := any(os.path.isfile(os.path.join(root, marker)) for marker in markers)):
        if root == os.path.dirname(root):
            root = nearest
            break
        root = os.path.dirname(root)
    return Place(root, "" if root == full else os.path.relpath(full, root).replace(os.sep, "/"), in_project)


def select(place: Place, tree: Tree) -> Selection:
    """Read `place` through `tree`, which must be rooted at `place.root`."""
    projects = find_projects(tree, recursive=place.in_project or not place.scope)
    if not place.scope and projects:
        return Selection(projects)
    if any(touches(artifact, place.scope) for project in projects for artifact in project.artifacts):
        return Selection(projects, place.scope)
    if place.in_project and projects:
        return Selection(projects)  # A file such as project.kiln stands for the whole.
    raise no_project(os.path.join(place.root, place.scope) if place.scope else place.root)


def open_path(
    path: str | os.PathLike[str] | None = None, open_tree: Callable[[str], Tree] = FolderTree
) -> Selection:
    """The projects at `path`. With none, all of the project that holds the current folder."""
    place = locate(".")._replace(scope="") if path is None else locate(path)
    return select(place, open_tree(place.root))


def no_project(where: str) -> KilnfmtError:
    return KilnfmtError(
        f"no project found in {where}",
        "give a folder that holds a project.kiln or a .kerf file, n8n workflows or BaseTool classes",
    )


def projects_for(tools: Sequence[str]) -> list[Project]:
    """The projects in which to look for TOOL arguments: here, and wherever those that are paths lead."""
    paths = [tool for tool in tools if os.path.lexists(tool)]
    projects: dict[tuple[str, str | None], Project] = {}
    failure = None
    for path in [*paths, None] if len(paths) < len(tools) or not tools else paths:
        try:
            for project in open_path(path).projects:
                projects.setdefault((project.format.name, project.location), project)
        except KilnfmtError as error:
            failure = error
    if failure and not projects:
        # A function name may also be the name of an unrelated folder.
        return list(open_path().projects)
    return list(projects.values())
