"""Give each incoming item its id and its folder in the destination, as if nothing were there yet.

A new id is derived from the old one, so a later run finds the copy again even with no record of it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import count
from typing import Any, NamedTuple

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.documents import revised
from kilnfmt.formats.kiln.model.names import free_folder_name
from kilnfmt.formats.kiln.model.tool_ids import parse_tool_id
from kilnfmt.formats.kiln.read.children import text_at
from kilnfmt.formats.kiln.read.references import project_id
from kilnfmt.jobs.migrate.record import Origin, keys_of, marks, texts_of
from kilnfmt.jobs.migrate.results import Note, Step
from kilnfmt.jobs.migrate.source import TRAVELLING, Source, ToolFiles, holders, ignored_note, without_secrets
from kilnfmt.trees.base import Missing, Unreadable, basename, fold, join
from kilnfmt.trees.ignored import ignored_in_folder
from kilnfmt.trust.digest import digest_of, version_digest, version_of

_HOMES = {"code_tool": layout.TOOLS_FOLDER, "tool_server": layout.SERVERS_FOLDER}

# How many identical tools under unrelated ids are tried. It keeps a project of clones from taking ages.
_LOOKALIKES = 8


class Target(NamedTuple):
    id: str
    present: Artifact | None = None
    """What the destination holds there."""


class _Ids(NamedTuple):
    """The ids that an item has or would have had in the destination: its own, then the derived ones."""

    taken: list[str]
    free: str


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


def place(
    incoming: Sequence[Artifact],
    source: Project,
    dest: Project,
    tied: Mapping[str, Target],
    *,
    replaces: bool,
) -> dict[str, Target]:
    """Each item's target, by its key. Unless it `replaces`, what is present there is the same as the item.

    `tied` are the targets that other items have already.
    """
    spoken_for = {target.present.path for target in tied.values() if target.present}
    ids = {artifact.key: _ids(artifact, source, dest) for artifact in incoming}
    if replaces:
        return {a.key: _target_to_replace(a, ids[a.key], dest, spoken_for) for a in incoming}
    fixed = {key: {target.id} for key, target in tied.items()}
    alike = _lookalikes(incoming, ids, source, dest, spoken_for)
    # Two tools are the same only if all that they call is too. In a cycle that can only be disproved.
    while True:
        _drop_mismatches(incoming, source, alike, fixed | {key: {*alike[key], ids[key].free} for key in ids})
        targets, claimed = {}, set()
        for key, options in alike.items():
            same = next((other for other in options.values() if other.key not in claimed), None)
            targets[key] = Target(same.id or "", same) if same else Target(ids[key].free)
            claimed.add(same and same.key)
        # A match may rest on an id that is free, but that its callee turns out not to need.
        final = fixed | {key: {*alike[key], target.id} for key, target in targets.items()}
        if not _drop_mismatches(incoming, source, alike, final):
            return targets


def retargeted(entries: Sequence[str], targets: Mapping[str, Target]) -> list[str]:
    """An allowlist with the ids that its entries have in the destination."""
    return [
        _with_id(entry, targets[key].id) if (key := _key(entry)) in targets else entry for entry in entries
    ]


def _derived_ids(artifact: Artifact) -> Iterator[str]:
    """Stored projects depend on this recipe: with another, a repeat would copy everything again."""
    seed = artifact.id if artifact.id is not None else basename(artifact.folder or "")
    for attempt in count(1):
        digest = sha256(f"{artifact.kind}:{seed}:{attempt}".encode("utf-8", "surrogatepass")).digest()
        yield str(10**11 + int.from_bytes(digest) % (9 * 10**11))


def _ids(artifact: Artifact, source: Project, dest: Project) -> _Ids:
    own = artifact.id
    taken = [own] if own is not None and holders(dest, artifact.key) else []
    derived = (id for id in _derived_ids(artifact) if not source.with_key(f"{artifact.kind}:{id}"))
    while holders(dest, f"{artifact.kind}:{(id := next(derived))}"):
        taken.append(id)
    return _Ids(taken, id if own is None or own in taken else own)


def _target_to_replace(artifact: Artifact, ids: _Ids, dest: Project, spoken_for: set[str]) -> Target:
    """After a clash, the version to replace is the earlier copy, not the stranger that has the id."""
    targets = [
        Target(id, present)
        for id in ids.taken
        for present in holders(dest, f"{artifact.kind}:{id}")
        if present.path not in spoken_for
    ]

    def kinship(target: Target) -> tuple[bool, ...]:
        fields = ("tool_function_name", "name", "created_at")
        return tuple(
            text_at(target.present and target.present.data, f) == text_at(artifact.data, f) for f in fields
        )

    best = max(targets, key=kinship, default=Target(ids.free))
    if sum(target.id == best.id for target in targets) > 1:
        message = f"several folders in {dest.location} have the id {best.id}, so none can be updated"
        raise KilnfmtError(message, "remove all but one; `kilnfmt check` lists them")
    return best


def _lookalikes(
    incoming: Sequence[Artifact],
    ids: Mapping[str, _Ids],
    source: Project,
    dest: Project,
    spoken_for: set[str],
) -> dict[str, dict[str, Artifact]]:
    """For each item, what in `dest` equals it but for ids, by id and best first."""
    shapes: dict[str, str] = {}
    strangers: dict[str, list[Artifact]] = defaultdict(list)
    for present in dest.artifacts:
        is_sound = present.id is not None and not present.problems and len(dest.with_key(present.key)) == 1
        if is_sound and present.kind in TRAVELLING and present.path not in spoken_for:
            shapes[present.key] = _shape(present)
            if not source.with_key(present.key):
                strangers[shapes[present.key]].append(present)
    alike = {}
    for artifact in incoming:
        shape, (taken, free) = _shape(artifact) if shapes else "", ids[artifact.key]
        keys = [key for id in taken if shapes.get(key := f"{artifact.kind}:{id}") == shape]
        found = [dest.with_key(key)[0] for key in keys]
        if free != artifact.id:
            found += strangers[shape][:_LOOKALIKES]
        alike[artifact.key] = {present.id or "": present for present in found}
    return alike


def _drop_mismatches(
    incoming: Sequence[Artifact],
    source: Project,
    alike: dict[str, dict[str, Artifact]],
    allowed: dict[str, set[str]],
) -> bool:
    """Strike out each lookalike that calls what the item's callee cannot become. Returns whether any did."""
    pending, has_struck = list(incoming), False
    while pending:
        artifact = pending.pop()
        for id, present in list(alike.get(artifact.key, {}).items()):
            if not all(
                _named_id(theirs) in allowed[key] if (key := _key(ours)) in allowed else ours == theirs
                for ours, theirs in zip(_allowlist(artifact), _allowlist(present), strict=True)
            ):
                del alike[artifact.key][id]
                allowed[artifact.key].remove(id)
                pending += source.callers(artifact)
                has_struck = True
    return has_struck


def _shape(artifact: Artifact) -> str:
    behaviour = without_secrets(dict(artifact.behaviour)) | {"id": None}
    if entries := _allowlist(artifact):
        behaviour["tool_allowlist"] = [
            _with_id(entry, "") if _named_id(entry) else entry for entry in entries
        ]
    return version_digest(version_of(artifact)._replace(behaviour=behaviour))


def _allowlist(artifact: Artifact) -> list[Any]:
    entries = artifact.behaviour.get("tool_allowlist") if artifact.kind == "code_tool" else None
    return entries if isinstance(entries, list) else []


def _named_id(entry: object) -> str | None:
    tool_id = parse_tool_id(entry)
    return tool_id.target if tool_id and tool_id.family in ("code", "mcp") else None


def _key(entry: str) -> str:
    tool_id = parse_tool_id(entry)
    return (tool_id.key or "") if tool_id and tool_id.family != "task" else ""


def _with_id(entry: str, id: str) -> str:
    scheme, family, _, *name = entry.split("::")
    return "::".join([scheme, family, id, *name])
