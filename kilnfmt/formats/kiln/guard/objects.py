"""Judge one of kiln-ai's objects by what it holds now, whatever its file has come to say."""

import json
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

from kilnfmt.core.lookup import locate
from kilnfmt.core.model import SERVER, Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.read.reader import read_all
from kilnfmt.run.calling import NotApproved
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.listed import MemoryTree, OverlayTree
from kilnfmt.trust.digest import Version, digest_of, version_of
from kilnfmt.trust.status import Status

Fields = dict[str, Any]

# Approvals go by id, so any folder will do for what has none.
_UNSAVED = {
    "code_tool": f"{layout.TOOLS_FOLDER}/in memory/{layout.TOOL_FILE}",
    "code_judge": f"tasks/in memory/evals/in memory/{layout.JUDGES_FOLDER}/in memory/{layout.JUDGE_FILE}",
    SERVER: f"{layout.SERVERS_FOLDER}/in memory/{layout.SERVER_FILE}",
}


def require_approved_object(kind: str, model: Any, project: Any = None) -> None:
    """Raise `NotApproved` unless `model`, and all that it can reach, are approved.

    `project` is kiln-ai's, and says whose approvals count for a model that belongs to none.
    """
    fields = _fields_of(model)
    given = _artifact(kind, fields)
    status = Status(read_kiln(FolderTree(_root_of(model, project))))
    saved = status.project.with_key(given.key)
    for version in _approved_versions(status, given):
        with suppress(ValueError):  # What Kiln would refuse to load is not what it has loaded.
            written = _as_written(version, model.name)
            loaded = type(model).model_validate(deepcopy(written), context={"loading_from_file": True})
            if digest_of(_artifact(kind, _fields_of(loaded))) == digest_of(given):
                fields, given = written, _artifact(kind, written)
                break
    artifact = next((each for each in saved if digest_of(each) == digest_of(given)), None)
    if artifact is None:
        path = saved[0].path if saved else _UNSAVED[kind]
        status = Status(_with_file(status.project, path, fields))
        artifact = next(each for each in status.project.artifacts if each.path == path)
    if entries := status.untrusted_among([artifact]):
        raise NotApproved(
            status, artifact, entries, "read and approve with `kilnfmt trust`, then load it again"
        )


def _approved_versions(status: Status, given: Artifact) -> Iterator[Version]:
    """Kiln drops unknown keys and fills in defaults, so a digest cannot be worked out from its object."""
    for saved in status.project.with_key(given.key):
        if not status.item(saved).needs_approval:
            yield version_of(saved)
    for digests in status.approvals.standing(given.key):
        yield from filter(None, map(status.store.version, reversed(digests)))


def _fields_of(model: Any) -> Fields:
    fields: Fields = model.model_dump(mode="json", exclude={"path"})
    # Kiln moves a secret that was typed into a server's entry out of the fields, but still uses it.
    secrets = getattr(model, "_unsaved_secrets", None)
    return fields | {"secrets in memory": secrets} if secrets else fields


def _as_written(version: Version, name: str) -> Fields:
    """A file that has this version, with its code inline."""
    fields = {**version.behaviour, "name": name}
    for code in version.code.values():
        is_judge = version.kind == "code_judge"
        fields |= {"properties": fields["properties"] | {"code": code}} if is_judge else {"code": code}
    return fields


def _artifact(kind: str, fields: Fields) -> Artifact:
    return read_all(MemoryTree({_UNSAVED[kind]: json.dumps(fields).encode()}), "")[0]


def _with_file(project: Project, path: str, fields: Fields) -> Project:
    return read_kiln(OverlayTree(project.tree, {path: json.dumps(fields).encode()}))


def _root_of(model: Any, project: Any) -> str:
    path = model.build_path() or (project and project.path)
    if not path:
        message = f"{model.name} may not run: it is in no saved project, so it cannot have been approved"
        raise KilnfmtError(message, "save it in a project, then read and approve it with `kilnfmt trust`")
    return locate(next(filter(Path.exists, Path(path).absolute().parents)), [layout.PROJECT_FILE]).root
