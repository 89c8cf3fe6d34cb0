"""Which artifacts a list of PATH arguments asks about."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from kilnfmt.check.engine import Filter
from kilnfmt.core.lookup import Selection, touches
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.discovery import locate, select
from kilnfmt.trees.base import Tree
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.recording import RecordingTree


def working_copy(
    paths: Sequence[str], open_tree: Callable[[str], Tree] | None = None
) -> tuple[list[Project], Filter]:
    """The projects at `paths`, each once, and what to check in them."""
    open_tree = open_tree or cache(lambda root: RecordingTree(FolderTree(root)))
    places = [locate(path) for path in paths] or [locate(".")._replace(scope="")]
    projects: dict[tuple[str, str | None], Project] = {}
    scopes: dict[Project, list[str]] = {}
    whole: dict[str, Selection] = {}
    for place in places:
        tree = open_tree(place.root)
        if place.in_project:
            # A shell may pass thousands of files of one project, which is read only once.
            selection = whole[place.root] = whole.get(place.root) or select(place._replace(scope=""), tree)
            everything = (a for project in selection.projects for a in project.artifacts)
            scope = place.scope if any(touches(artifact, place.scope) for artifact in everything) else ""
        else:
            selection = select(place, tree)
            scope = selection.scope
        for found in selection.projects:
            project = projects.setdefault((found.format.name, found.location), found)
            # Reached through two different roots, the scopes cannot be compared: take all of it.
            scopes.setdefault(project, []).append(scope if project.tree is tree else "")
    return list(projects.values()), narrowed(scopes)


def narrowed(scopes: Mapping[Project, Sequence[str]]) -> Filter:
    def only(project: Project, artifact: Artifact) -> bool:
        return any(not scope or touches(artifact, scope) for scope in scopes[project])

    return only
