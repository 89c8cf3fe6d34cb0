"""Recognise a Kerf project. This runs on every folder, so all else is imported only once one is found."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress

from kilnfmt.core.decoding import as_utf8
from kilnfmt.core.model import AllowedCall, Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.spelling import folded
from kilnfmt.formats.kerf import layout
from kilnfmt.formats.programs import with_programs
from kilnfmt.trees.base import FOLDER, Tree, Unreadable, join

_TASK_TYPE = rf'"task_type"\s*:\s*"(?:{"|".join(layout.TASK_TYPES)})"'.encode()


def read_project(tree: Tree, root: str, entries: Mapping[str, str]) -> list[Artifact] | None:
    return read_all(tree, root) if _is_project(tree, root, folded(entries)) else None


def read_all(tree: Tree, root: str) -> list[Artifact]:
    from kilnfmt.formats.kerf.files import read_files
    from kilnfmt.formats.kerf.servers import read_servers
    from kilnfmt.formats.kerf.workflows import read_workflows

    servers = read_servers(tree, root) if layout.SERVERS_FILE in folded(tree.entries(root)) else []
    files = read_files(tree, root)
    return with_programs(tree, root, [*files, *read_workflows(tree, root, files, servers), *servers])


def _is_project(tree: Tree, root: str, names: Mapping[str, str]) -> bool:
    if names.get(layout.MARKER, FOLDER) != FOLDER:
        return True
    if layout.WORKFLOWS_FOLDER not in names:
        return False
    if layout.MARKER in names or layout.CONFIG_FILE in names:
        return True
    # With no marker Kerf takes the current folder, so deleting the marker must not hide the tools.
    return layout.TOOLS_FOLDER in names and _has_workflow(tree, join(root, layout.WORKFLOWS_FOLDER))


def _has_workflow(tree: Tree, folder: str) -> bool:
    paths = []
    with suppress(Unreadable):
        paths = [join(folder, name) for name in tree.entries(folder) if name.lower().endswith(".json")]
    tree.prefetch(paths)
    for path in paths:
        with suppress(Unreadable):
            if b'"tool_chain"' in (data := as_utf8(tree.read(path))) or re.search(_TASK_TYPE, data):
                return True
    return False


def allowed_calls(project: Project, artifact: Artifact) -> list[AllowedCall]:
    from kilnfmt.formats.kerf.workflows import step_calls

    return step_calls(project, artifact) if artifact.kind == "kerf_workflow" else []
