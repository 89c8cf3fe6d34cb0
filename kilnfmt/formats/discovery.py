"""Find the projects in a tree, at a path, or at a SOURCE from elsewhere."""

from __future__ import annotations

import os
from collections.abc import Callable, Container, Sequence
from functools import cache
from typing import TYPE_CHECKING

from kilnfmt.core.lookup import Filter, Place, Selection, find_all, locate, touches
from kilnfmt.core.model import Artifact
from kilnfmt.core.paths import Paths
from kilnfmt.core.project import Project
from kilnfmt.core.spelling import project_with_real_paths
from kilnfmt.core.unread import SKILL
from kilnfmt.core.worktrees import is_other_checkout
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.registry import FORMATS, markers
from kilnfmt.formats.repositories import NEVER_SEARCHED, Repositories, defer_shared_code, repository_around
from kilnfmt.trees.base import FOLDER, Tree, Unreadable, basename, fold, is_within, join, parent, relative
from kilnfmt.trees.folded import FoldedTree
from kilnfmt.trees.folder import FolderTree

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from kilnfmt.trees.sources import OpenSource

# At a project's top, these say how it is run or checked, or who has approved it.
_SETTINGS = ("kilnfmt.toml", "pyproject.toml", "kilnfmt-sources.json", ".kilnfmt", "kerf.toml")

Where = str | os.PathLike[str] | None
"""A project, or a path in one. None is the current folder's, or wherever a TOOL that is a path leads."""


def find_projects(
    tree: Tree, start: str = "", *, recursive: bool = True, only_in: Container[str] | None = None
) -> list[Project]:
    """Every project at or below `start`. Links to folders, and linked worktrees, are not searched.

    `only_in` holds the folders to look in, folded, with all that lie above them.
    """
    projects: list[Project] = []
    view = FoldedTree(tree)
    repositories = Repositories(start)
    pending = [start]
    never = NEVER_SEARCHED - {".git"} if tree.root is None or tree.is_confined else NEVER_SEARCHED
    while pending:
        folder = pending.pop()
        try:
            entries = view.entries(folder)
            own = tree.entries(folder) if view.odd else entries
        except Unreadable:
            if folder == start:
                raise
            continue  # What kilnfmt may not list, a host run by the same user may not either.
        if ".git" in own and folder != start and is_other_checkout(tree, folder):
            continue
        found, claimed = _read_folder(view, folder, entries)
        projects += found
        repositories.add(folder, own)
        if recursive:
            pending += reversed(_folders_to_search(folder, own, never, claimed, only_in))
    if only_in is None:  # A part of a repository is no project.
        projects += repositories.projects(tree)
    defer_shared_code(projects)
    return projects


def _read_folder(view: FoldedTree, folder: str, entries: dict[str, str]) -> tuple[list[Project], set[str]]:
    """The projects whose root is `folder`, and the folded names of the subfolders that are their own."""
    projects = []
    claimed: set[str] = set()
    for format in FORMATS:
        artifacts = format.read(view, folder, entries)
        if artifacts is None:
            continue
        project = project_with_real_paths(format, view, folder, artifacts)
        if project.artifacts or not artifacts:
            projects.append(project)
        claimed |= format.folders
    return projects, claimed


def _folders_to_search(
    folder: str,
    entries: dict[str, str],
    never: frozenset[str],
    claimed: set[str],
    only_in: Container[str] | None,
) -> list[str]:
    found = []
    for name, kind in entries.items():
        if kind != FOLDER or name in never or fold(name) in claimed:
            continue
        path = join(folder, name)
        if only_in is None or fold(path) in only_in:
            found.append(path)
    return found


def select(place: Place, tree: Tree, search: Callable[..., list[Project]] = find_projects) -> Selection:
    """Read `place` through `tree`, which must be rooted at `place.root`."""
    projects = search(tree, recursive=place.in_project or not place.scope)
    if not place.scope and projects:
        return Selection(projects)
    if any(touches(artifact, place.scope) for project in projects for artifact in project.artifacts):
        return Selection(projects, place.scope)
    if named := with_named_file(projects, tree, place.scope):
        return Selection(named, place.scope)
    if not projects:
        raise no_project(os.path.join(place.root, place.scope) if place.scope else place.root)
    if place.in_project and _stands_for_project(place, projects):
        return Selection(projects)
    raise _no_tool(place)


def _stands_for_project(place: Place, projects: Sequence[Project]) -> bool:
    """Whether a path that holds no item is a project's own, as its marker and its run configs are."""
    from kilnfmt.formats.runnable import reason_by_name

    path = os.path.join(place.root, place.scope)
    # As with no path at all, the folder that one is in leads to its project.
    if os.path.isdir(path) and os.path.samefile(path, "."):
        return True
    if reason_by_name(place.scope) not in (None, SKILL):
        return False
    for project in projects:
        if is_within(place.scope, project.root):
            first = fold(relative(place.scope, project.root).partition("/")[0])
            if first in (project.format.marker, *project.format.folders, *_SETTINGS):
                return True
    return False


def _no_tool(place: Place) -> KilnfmtError:
    is_folder = os.path.isdir(os.path.join(place.root, place.scope))
    shown = Paths(place.root)
    fault = "holds no tool" if is_folder else "is no tool, and no part of one"
    hint = f"name a tool's file or folder, or the whole project: {shown('')}"
    return KilnfmtError(f"{shown(place.scope)} {fault}", hint)


def with_named_file(projects: list[Project], tree: Tree, path: str) -> list[Project] | None:
    """The projects and the file at `path`, which joins those of its folder. None if no format takes it."""
    if not path:
        return None
    for format in FORMATS:
        if format.read_named and (artifacts := format.read_named(tree, path)):
            held: list[Artifact] = []
            others = []
            for project in projects:
                if project.format is format and project.root == parent(path):
                    held += project.artifacts
                else:
                    others.append(project)
            return [*others, Project(format, tree, parent(path), [*held, *artifacts])]
    return None


def _joined(first: Project | None, second: Project) -> Project:
    """Two readings of one project as one. They differ if a file was named for only one of them."""
    if first is None:
        return second
    read_named = first.format.read_named
    if first is second or read_named is None:
        return first
    added: list[Artifact] = []
    for name in sorted(_file_names(second) - _file_names(first)):
        added += read_named(first.tree, join(first.root, name))
    if not added:
        return first
    return Project(first.format, first.tree, first.root, [*first.artifacts, *added])


def _file_names(project: Project) -> set[str]:
    return {basename(artifact.path) for artifact in project.artifacts}


def open_path(
    path: str | os.PathLike[str] | None = None, open_tree: Callable[[str], Tree] = FolderTree
) -> Selection:
    """The projects at `path`. With none, all of the project that holds the current folder."""
    place = place_of(path)
    return select(place, open_tree(place.root))


def no_project(where: str) -> KilnfmtError:
    *others, last = (format.found_by for format in FORMATS)
    return KilnfmtError(
        f"no project found in {where}",
        f"start one with `kilnfmt init`, or give a folder that holds {', '.join(others)} or {last}",
    )


def projects_for(
    where: Where, tools: Sequence[str], open_path: Callable[[Where], Selection] = open_path
) -> list[Project]:
    """The projects in which to look for TOOL arguments."""
    if where is not None:
        return list(open_path(where).projects)
    paths: list[str | None] = [tool for tool in tools if os.path.lexists(tool)]
    if len(paths) < len(tools) or not tools:
        paths.append(None)  # A name is looked for in the current folder's project.
    projects: dict[tuple[str, str | None], Project] = {}
    failure = None
    for path in paths:
        try:
            for project in open_path(path).projects:
                key = (project.format.name, project.location)
                projects[key] = _joined(projects.get(key), project)
        except KilnfmtError as error:
            failure = error
    if failure and not projects:
        # A function name may also be the name of an unrelated folder.
        return list(open_path(None).projects)
    return list(projects.values())


def place_of(path: str | os.PathLike[str] | None) -> Place:
    """No path means all of the marked project that holds the current folder, or else that folder."""
    place = locate("." if path is None else path, markers())
    if place.in_project:
        return place._replace(scope="") if path is None else place
    roots = [format.root_around(place.root) for format in FORMATS if format.root_around]
    root = min(filter(None, [*roots, repository_around(place)]), key=len, default=None)
    if root is None:
        return place
    # A link may lead from one project's folder into another's.
    folder = place.root if os.path.commonpath([root, place.root]) == root else os.path.realpath(place.root)
    scope = os.path.relpath(os.path.join(folder, place.scope), root).replace(os.sep, "/")
    # An editor keeps the user's own settings in their home folder, which is too large to search for that.
    return Place(root, "" if scope == "." else scope, in_project=root != os.path.expanduser("~"))


def working_copy(paths: Sequence[str], open_tree: Callable[[str], Tree]) -> tuple[list[Project], Filter]:
    """The projects at several PATH arguments, each once, and the artifacts that the paths name.

    An argument that is no path may name a tool, as in other commands.
    """
    projects: dict[tuple[str, str | None], Project] = {}
    scopes: dict[tuple[str, str | None], list[str]] = {}
    # A shell may pass thousands of files of one project, which is read only once.
    search = cache(find_projects)
    names = {path for path in paths if not os.path.lexists(path)}
    for place in [place_of(path) for path in paths if path not in names] if paths else [place_of(None)]:
        tree = open_tree(place.root)
        selection = select(place, tree, search)
        for found in selection.projects:
            key = (found.format.name, found.location)
            project = projects[key] = _joined(projects.get(key), found)
            # Reached through two different roots, the scopes cannot be compared: take all of it.
            scopes.setdefault(key, []).append(selection.scope if project.tree is tree else "")
    tools: set[tuple[str | None, str | None]] = set()
    for name in sorted(names):
        for project, tool in tools_named(name, open_tree, search):
            projects.setdefault((project.format.name, project.location), project)
            tools.add((project.location, tool.key))

    def only(project: Project, artifact: Artifact) -> bool:
        if (project.location, artifact.key) in tools or (project.location, artifact.part_of) in tools:
            return True
        named = scopes.get((project.format.name, project.location), ())
        return any(not scope or touches(artifact, scope) for scope in named)

    return list(projects.values()), only


def tools_named(
    name: str, open_tree: Callable[[str], Tree], search: Callable[..., list[Project]] = find_projects
) -> list[tuple[Project, Artifact]]:
    """In the projects at the current folder."""
    place = place_of(None)._replace(scope="")
    try:
        return find_all(search(open_tree(place.root), recursive=True), name)
    except KilnfmtError as error:
        raise KilnfmtError(f"{name} does not exist, and is no tool's name or id", error.hint) from None


def open_source(
    source: str, *, base: str | None = None, or_ref: bool = False
) -> AbstractContextManager[OpenSource]:
    """Open a folder, a path inside a project, a zip or a git URL. Read it before leaving the block."""
    from kilnfmt.trees import sources

    own_folders = {name for format in FORMATS for name in (*format.folders, *format.settings_in)}
    return sources.open_source(
        source, lambda path: place_of(path)[:2], base=base, not_wrappers=own_folders, or_ref=or_ref
    )


def select_in(source: OpenSource) -> Selection:
    """The projects in `source`, and the part of them that was named. With none, this raises."""
    if source.is_local:
        return select(place_of(source.name), source.tree)
    if projects := find_projects(source.tree):
        return Selection(projects)
    raise no_project(source.name)
