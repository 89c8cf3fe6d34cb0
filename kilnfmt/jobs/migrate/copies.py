"""One item on its way into the destination, as if nothing were there yet."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.documents import revised
from kilnfmt.formats.kiln.model.names import free_folder_name
from kilnfmt.formats.kiln.read.references import project_id
from kilnfmt.jobs.migrate.gathering import Source, ToolFiles, ignored_note
from kilnfmt.jobs.migrate.matching import Target, retargeted
from kilnfmt.jobs.migrate.record import Origin, keys_of, marks, texts_of
from kilnfmt.jobs.migrate.results import Note, Step
from kilnfmt.trees.base import Missing, Unreadable, fold, join
from kilnfmt.trees.ignored import ignored_in_folder
from kilnfmt.trust.digest import digest_of

_HOMES = {"code_tool": layout.TOOLS_FOLDER, "tool_server": layout.SERVERS_FOLDER}


class Copy(NamedTuple):
    """Files are named as seen from the item's folder."""

    original: ToolFiles
    sent: Mapping[str, bytes]
    """The source's files, under the destination's ids."""
    step: Step
    origin: Origin | None
    """What to record of it."""
    present: Artifact | None
    notes: Sequence[Note]
    """What the source's folder holds and the destination's will not."""
    old: Mapping[str, bytes] = {}
    """The destination's files that the step was worked out from."""
    removed: Sequence[str] = ()
    conflicts: Sequence[str] = ()
    kept: Sequence[str] = ()
    """The files and keys that only the destination has changed."""
    failures: Sequence[Note] = ()
    """Why the job is not done for it."""

    @property
    def metadata_file(self) -> str:
        return self.original.metadata_file

    @property
    def written(self) -> dict[str, bytes]:
        """By path in the project."""
        return {join(self.step.folder, name): content for name, content in self.step.files.items()}

    def afterwards(self, name: str) -> bytes | None:
        return self.step.files.get(name, self.old.get(name))


def incoming(
    source: Source,
    originals: Sequence[ToolFiles],
    targets: Mapping[str, Target],
    dest: Project,
    chosen: set[str],
    renamed: Mapping[str, str],
) -> list[Copy]:
    """`chosen` are paths in the source. `renamed` are the function names that copies have, by key."""
    folders = _folders([original.artifact for original in originals], targets, dest)
    placed = list(zip(originals, folders, strict=True))
    paths = [join(folder, name) for original, folder in placed for name in original.files]
    ignored = ignored_in_folder(dest.location or "", paths)
    identity, copies = project_id(source.project), []
    for original, folder in placed:
        artifact, (id, present) = original.artifact, targets[original.artifact.key]
        data, files = _under_new_ids(original, id, targets)
        notes, essential = list(original.left_behind), (original.metadata_file, layout.TOOL_CODE)
        # Where the item itself is ignored, none of its files can reach a commit.
        is_ignored = join(folder, original.metadata_file) in ignored
        unwanted = [name for name in files if name not in essential and join(folder, name) in ignored]
        if unwanted and not is_ignored:
            files = {name: content for name, content in files.items() if name not in unwanted}
            original = original._replace(ignored=[*original.ignored, *unwanted])
            notes.append(ignored_note(artifact, unwanted, "destination"))
        origin = Origin(
            source=source.name,
            source_id=artifact.id,
            digest=digest_of(artifact),
            files=marks({name: files[name] for name in files if name != original.metadata_file}),
            metadata=marks(keys_of(data)),
            texts=texts_of({name: files[name] for name in files if not original.is_private(name)}),
            function=renamed.get(artifact.key),
            project=identity,
        )
        step = Step(
            "add", artifact.kind, artifact.name, artifact.id, id, folder, files, artifact.path in chosen
        )
        copies.append(Copy(original, files, step, origin, present, notes))
    return copies


def _folders(artifacts: Sequence[Artifact], targets: Mapping[str, Target], dest: Project) -> list[str]:
    taken: dict[str, set[str]] = {kind: set() for kind in _HOMES}
    for kind in {artifact.kind for artifact in artifacts}:
        with suppress(Missing):
            taken[kind] = set(map(fold, dest.tree.entries(_HOMES[kind])))
    folders = []
    for artifact in artifacts:
        id, present = targets[artifact.key]
        if present:
            folders.append(present.folder or present.path)
        else:
            name = free_folder_name(id, artifact.name, taken[artifact.kind])
            taken[artifact.kind].add(fold(name))
            folders.append(join(_HOMES[artifact.kind], name))
    return folders


def _under_new_ids(
    original: ToolFiles, id: str, targets: Mapping[str, Target]
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Its metadata and its files. With no id to change, no byte changes."""
    artifact, changes = original.artifact, dict[str, Any](id=id)
    if artifact.kind == "code_tool" and "tool_allowlist" in original.data:
        changes["tool_allowlist"] = list(dict.fromkeys(retargeted(original.data["tool_allowlist"], targets)))
    if (data := original.data | changes) == artifact.data:
        return data, original.files
    content = revised(artifact.kind, original.data, changes, like=artifact.files[artifact.path])
    return data, original.files | {original.metadata_file: content}


def read_present(dest: Project, folder: str, names: Iterable[str]) -> dict[str, bytes]:
    """Those of the files that are there."""
    found = {}
    for name in names:
        try:
            found[name] = dest.tree.read(join(folder, name))
        except Missing:
            continue
        except Unreadable as error:
            raise Unreadable(f"{dest.location}/{error.path}", error.cause, error.hint) from None
    return found
