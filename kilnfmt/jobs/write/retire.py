"""Archive a tool or a server entry, or remove it."""

from collections.abc import Sequence

from kilnfmt.core.lookup import find_all, find_one
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where
from kilnfmt.formats.kiln.model.documents import revised
from kilnfmt.formats.kiln.read.references import Referrers, describe
from kilnfmt.formats.kiln.write.writing import changing, remove_folder
from kilnfmt.jobs.stubs import keep_stubs_current
from kilnfmt.jobs.write.outcome import (
    Outcome,
    find_tool,
    kiln_projects,
    outcome_of,
    parts_in_folder,
    require_kind,
    require_metadata,
    rewrite,
)
from kilnfmt.trust.policy import dismiss
from kilnfmt.trust.store import Store

_KINDS = ("code_tool", "tool_server")


def archive_tool(project: Where, tool: str, *, undo: bool = False) -> Outcome:
    """Hide a tool from Kiln's pickers, or with `undo` show it again. It still runs wherever it is named."""
    projects = kiln_projects(project, tool)
    found, artifact = _find_archived(projects, tool) if undo else find_one(projects, tool)
    require_kind(artifact, _KINDS)
    require_metadata(artifact)
    is_archived = not undo
    content = _with_archived(artifact, is_archived)
    files = {} if artifact.archived == is_archived else {artifact.path: content}
    outcome = rewrite(found, [(artifact, files)])
    keep_stubs_current(project, found.location)
    return outcome._replace(notes=_namesake_notes(found, artifact) if undo else _user_notes(found, artifact))


def _find_archived(projects: Sequence[Project], tool: str) -> tuple[Project, Artifact]:
    """An archived tool wins over a live one of the same name."""
    named = find_all(projects, tool, archived_too=True)
    archived = [(project, each) for project, each in named if each.archived and not each.part_of]
    if len(archived) == 1:
        return archived[0]
    found = find_one(projects, tool)
    if archived:
        raise KilnfmtError(f"`{tool}` names {len(archived)} archived tools", "give an id or a path instead")
    return found


def _with_archived(artifact: Artifact, is_archived: bool) -> bytes:
    changes: dict[str, object] = {"is_archived": is_archived}
    if artifact.kind == "tool_server":
        if not isinstance(properties := artifact.fields.get("properties"), dict):
            message = f"{artifact.path} has no `properties` object"
            raise KilnfmtError(message, "`kilnfmt check` shows the place")
        changes = {"properties": properties | changes}
    return revised(artifact.kind, artifact.fields, changes, like=artifact.files[artifact.path])


def _user_notes(project: Project, artifact: Artifact) -> list[str]:
    users = Referrers(project).of(artifact)
    return [f"it still runs for {describe(users)}"] if users else []


def _namesake_notes(project: Project, artifact: Artifact) -> list[str]:
    notes = []
    for other in project.artifacts:
        is_live = not (other.archived or other.part_of or other is artifact)
        if is_live and other.function_name and other.function_name == artifact.function_name:
            notes.append(f"{other.name} ({other.id}) is also called `{other.function_name}`")
    return notes


def remove_tool(project: Where, tool: str, *, force: bool = False) -> Outcome:
    """Delete a tool's or a server entry's folder.

    Refused while anything in the project refers to it and, without `force`, if git could not bring it back.
    """
    found, artifact = find_tool(project, tool, _KINDS)
    if not artifact.folder:
        raise KilnfmtError(f"{found.location} is in no Kiln project", "delete the folder by hand")
    outcome = outcome_of(found, artifact, [artifact.folder])
    with changing(found.location or "") as change:
        remove_folder(change, found, artifact, force=force)
        dismiss(Store(found), parts_in_folder(found, artifact.folder))
    keep_stubs_current(project, found.location)
    return outcome
