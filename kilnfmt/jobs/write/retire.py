"""Archive a tool or a server entry, or remove it."""

from kilnfmt.core.lookup import find_all, find_one
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where
from kilnfmt.formats.kiln.model.documents import revised
from kilnfmt.formats.kiln.read.references import Referrers, describe
from kilnfmt.formats.kiln.write.removing import remove_folder
from kilnfmt.formats.kiln.write.writing import changing
from kilnfmt.jobs.stubs import keep_stubs_current
from kilnfmt.jobs.write.outcome import (
    Outcome,
    find_tool,
    kiln_projects,
    outcome_of,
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
    archived = [
        (p, a) for p, a in find_all(projects, tool, archived_too=True) if a.archived and not a.part_of
    ]
    found, artifact = archived[0] if undo and len(archived) == 1 else find_one(projects, tool)
    if undo and len(archived) > 1:
        raise KilnfmtError(f"`{tool}` names {len(archived)} archived tools", "give an id or a path instead")
    require_kind(artifact, _KINDS)
    require_metadata(artifact)
    changes: dict[str, object] = {"is_archived": not undo}
    if artifact.kind == "tool_server":
        if not isinstance(properties := artifact.fields.get("properties"), dict):
            raise KilnfmtError(
                f"{artifact.path} has no `properties` object", "`kilnfmt check` shows the place"
            )
        changes = {"properties": properties | changes}
    content = revised(artifact.kind, artifact.fields, changes, like=artifact.files[artifact.path])
    outcome = rewrite(found, [(artifact, {} if artifact.archived != undo else {artifact.path: content})])
    keep_stubs_current(project, found.location)
    if not undo:
        users = Referrers(found).of(artifact)
        return outcome._replace(notes=[f"it still runs for {describe(users)}"] if users else [])
    live = [a for a in found.artifacts if not (a.archived or a.part_of or a is artifact) and a.function_name]
    namesakes = [other for other in live if other.function_name == artifact.function_name]
    return outcome._replace(
        notes=[f"{a.name} ({a.id}) is also called `{a.function_name}`" for a in namesakes]
    )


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
        dismiss(Store(found), [a for a in found.artifacts if a.folder == artifact.folder])
    keep_stubs_current(project, found.location)
    return outcome
