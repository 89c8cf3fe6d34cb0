"""Recognise a Kerf project. This runs on every folder, so all else is imported only once one is found."""

from __future__ import annotations

from collections.abc import Mapping

from kilnfmt.core.model import AllowedCall, Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.kerf import layout
from kilnfmt.trees.base import FOLDER, Tree, Unreadable, join


def read_project(tree: Tree, root: str, entries: Mapping[str, str]) -> list[Artifact] | None:
    if not _is_project(tree, root, entries):
        return None
    from kilnfmt.formats.kerf.files import read_files
    from kilnfmt.formats.kerf.servers import read_servers
    from kilnfmt.formats.kerf.workflows import read_workflows

    files = read_files(tree, root)
    servers = read_servers(tree, root) if layout.SERVERS_FILE in entries else []
    return [*files, *read_workflows(tree, root, files, servers), *servers]


def _is_project(tree: Tree, root: str, entries: Mapping[str, str]) -> bool:
    if entries.get(layout.MARKER, FOLDER) != FOLDER:
        return True
    if layout.WORKFLOWS_FOLDER not in entries:
        return False
    if layout.MARKER in entries or layout.CONFIG_FILE in entries:
        return True
    # With no marker Kerf takes the current folder, so deleting the marker must not hide the tools.
    return layout.TOOLS_FOLDER in entries and _has_chain(tree, join(root, layout.WORKFLOWS_FOLDER))


def _has_chain(tree: Tree, folder: str) -> bool:
    try:
        paths = [join(folder, name) for name in tree.entries(folder) if name.endswith(".json")]
        tree.prefetch(paths)
        return any(b'"tool_chain"' in tree.read(path) for path in paths)
    except Unreadable:
        return False


def allowed_calls(project: Project, artifact: Artifact) -> list[AllowedCall]:
    from kilnfmt.formats.kerf.workflows import step_calls

    return step_calls(project, artifact) if artifact.kind == "kerf_workflow" else []
