"""From PATH and TOOL arguments to trust entries."""

from collections.abc import Callable, Sequence

from kilnfmt.core.lookup import find_all
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import open_path, projects_for
from kilnfmt.report.status import Listing
from kilnfmt.report.terminal import print_error
from kilnfmt.trees.base import Tree
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trust.status import Status


def read_status(project: Project) -> Status:
    """The project's status. A store that cannot be read is reported at once."""
    status = Status(project)
    if status.store.trouble:
        print_error(status.store.trouble, "warning")
    return status


def entries_at(path: str | None, open_tree: Callable[[str], Tree] = FolderTree) -> Listing:
    selection = open_path(path, open_tree)
    statuses = map(read_status, selection.projects)
    return [
        (s, [e for e in s.entries if not selection.scope or selection.holds(e.artifact)]) for s in statuses
    ]


def entries_named(tools: Sequence[str], *, archived_too: bool = True) -> Listing:
    """The entries that TOOL arguments name, each tool with its tests. No argument names them all.

    Without `archived_too`, a function name that a live tool has does not name its archived copies.
    """
    statuses = [read_status(project) for project in projects_for(None, tools)]
    if not tools:
        return [(status, status.entries) for status in statuses]
    chosen = set()
    for tool in tools:
        gone = [e.artifact for s in statuses for e in s.entries if e.state == "removed"]
        try:
            found = [artifact for _, artifact in find_all([status.project for status in statuses], tool)]
        except KilnfmtError:
            if not (found := [artifact for artifact in gone if tool in (artifact.id, artifact.name)]):
                raise
        live = [artifact for artifact in found if not (artifact.archived and artifact.function_name == tool)]
        chosen |= set(map(id, found if archived_too else live or found))
    return [(status, [e for e in status.entries if id(e.artifact) in chosen]) for status in statuses]
