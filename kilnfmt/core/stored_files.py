"""The files that kilnfmt writes into a project for the user to commit, other than pins."""

import json
from collections.abc import Iterable, Iterator

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.trees.base import FOLDER, Unreadable, basename, join

STORED_FILE = "stored_file"
"""The kind under which `check` sees such a file."""
SNAPSHOT_SUFFIX = ".snapshot.json"
MIGRATION_RECORD = "kilnfmt-sources.json"


def snapshot_shelf(project: Project) -> str:
    """The folder for the snapshots of tools that have no folder of their own."""
    return join(project.root, f"snapshots/{project.format.name}")


def migrated_texts(project: Project) -> dict[str, list[str]]:
    """By the key of each migrated item, those of its files that the record has, as they came."""
    try:
        items = json.loads(project.tree.read(join(project.root, MIGRATION_RECORD)))["items"]
        return {key: list(map(str, item.get("texts", {}).values())) for key, item in items.items()}
    except (Unreadable, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def stored_files(project: Project) -> Iterator[Artifact]:
    """Every snapshot, and the record of migrations. If one cannot be read, its `data` says why."""
    paths = list(dict.fromkeys(_stored_paths(project)))
    project.tree.prefetch(paths)
    for path in paths:
        file = Artifact(STORED_FILE, None, basename(path), path, {}, {})
        try:
            yield file._replace(files={path: project.tree.read(path)})
        except Unreadable as error:
            yield file._replace(data=error)


def _stored_paths(project: Project) -> Iterator[str]:
    for tool in project.artifacts:
        if tool.folder is not None and tool.part_of is None:
            yield from _snapshots_among(tool.folder, tool.siblings)
    at_root = _entries(project, project.root)
    if at_root.get(MIGRATION_RECORD, FOLDER) != FOLDER:
        yield join(project.root, MIGRATION_RECORD)
    if "snapshots" in at_root:
        shelf = snapshot_shelf(project)
        for name in _entries(project, shelf):
            folder = join(shelf, name)
            yield from _snapshots_among(folder, _entries(project, folder))


def _snapshots_among(folder: str, names: Iterable[str]) -> list[str]:
    return [join(folder, name) for name in names if name.endswith(SNAPSHOT_SUFFIX)]


def _entries(project: Project, folder: str) -> dict[str, str]:
    try:
        return project.tree.entries(folder)
    except Unreadable:
        return {}
