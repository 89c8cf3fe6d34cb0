"""Work out which files a migration writes in DEST."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln import layout
from kilnfmt.formats.kiln.documents import revised
from kilnfmt.formats.kiln.names import free_folder_name
from kilnfmt.migrate.gathering import ToolFiles, without_secrets
from kilnfmt.migrate.matching import Target, retargeted
from kilnfmt.migrate.values import Note, Step
from kilnfmt.trees.base import Missing, Unreadable, basename, fold, join
from kilnfmt.trust.diff import diff_versions
from kilnfmt.trust.digest import Version

_HOMES = {"code_tool": layout.TOOLS_FOLDER, "tool_server": layout.SERVERS_FOLDER}


class PlannedCopy(NamedTuple):
    original: ToolFiles
    step: Step
    present: Artifact | None
    replaces: Mapping[str, bytes]
    """The destination's files that the step was worked out from, by path."""
    not_copied: Sequence[Note]
    """What the source's folder holds and the destination's will not."""


def planned_copies(
    originals: Sequence[ToolFiles],
    targets: Mapping[str, Target],
    dest: Project,
    chosen: set[str],
    *,
    update: bool,
) -> list[PlannedCopy]:
    taken: dict[str, set[str]] = {kind: set() for kind in _HOMES}
    for kind in {original.artifact.kind for original in originals}:
        with suppress(Missing):
            taken[kind] = set(map(fold, dest.tree.entries(_HOMES[kind])))
    found = []
    for original in originals:
        artifact, (id, present) = original.artifact, targets[original.artifact.key]
        data, files = _rewritten(original, id, targets)
        if present:
            folder = present.folder or present.path
        else:
            name = free_folder_name(id, artifact.name, taken[artifact.kind])
            taken[artifact.kind].add(fold(name))
            folder = join(_HOMES[artifact.kind], name)
        step = Step(
            "add", artifact.kind, artifact.name, artifact.id, id, folder, files, artifact.path in chosen
        )
        copy = PlannedCopy(original, step, present, {}, original.left_behind)
        found.append(_onto(copy, present, data, dest, update) if present else copy)
    return found


def _rewritten(
    original: ToolFiles, id: str, targets: Mapping[str, Target]
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The tool's metadata and files under the destination's ids. With no id to change, no byte changes."""
    artifact, changes = original.artifact, dict[str, Any](id=id)
    if artifact.kind == "code_tool" and "tool_allowlist" in original.data:
        changes["tool_allowlist"] = retargeted(original.data["tool_allowlist"], targets)
    if (data := original.data | changes) == artifact.data:
        return data, original.files
    content = revised(artifact.kind, original.data, changes, like=artifact.files[artifact.path])
    return data, original.files | {basename(artifact.path): content}


def _onto(
    copy: PlannedCopy, present: Artifact, data: dict[str, Any], dest: Project, update: bool
) -> PlannedCopy:
    step, own, old = copy.step, basename(copy.original.artifact.path), {}
    for name in step.files:
        try:
            old[name] = dest.tree.read(join(step.folder, name))
        except Missing:
            continue
        except Unreadable as error:
            raise Unreadable(f"{dest.location}/{error.path}", error.cause, error.hint) from None
    differing = [name for name in old if _lf(old[name]) != _lf(step.files[name]) and name != own]
    held = present.fields and without_secrets(present.fields)
    if held is None or json.dumps(held, sort_keys=True) != json.dumps(data, sort_keys=True):
        differing.append(own)
    files = {name: content for name, content in step.files.items() if name not in old}
    replaces = {join(step.folder, name): content for name, content in old.items()}
    if update and differing:
        files |= {name: step.files[name] for name in differing}
        before = _version(
            held, {name: old[name] for name in files if name in old and (name != own or not held)}
        )
        after = _version(data, {name: content for name, content in files.items() if name != own})
        step = step._replace(action="update", files=files, diff=diff_versions(before, after))
        return copy._replace(step=step, replaces=replaces)
    # The two mean the same, so their metadata can differ only in what no host acts on.
    unsent = [name for name in differing if name != own]
    if own in differing and data.get("description") not in (None, (held or {}).get("description")):
        unsent.append("`description`")
    notes = [
        Note(f"the destination has {step.name} already, but another {name}", "pass --update to replace it")
        for name in unsent
    ]
    step = step._replace(action="reuse", files=files)
    return copy._replace(step=step, replaces=replaces, not_copied=[*copy.not_copied, *notes])


def _version(data: dict[str, Any] | None, files: Mapping[str, bytes]) -> Version:
    texts = {}
    for name, content in files.items():
        try:
            texts[name] = _lf(content).decode()
        except UnicodeDecodeError:
            texts[name] = f"{len(content):,} bytes that are not text, SHA-256 {sha256(content).hexdigest()}\n"
    fields = dict(data or {})
    if isinstance(fields.get("code"), str):
        texts["inline code"] = fields.pop("code")
    return Version("", fields, texts)


def _lf(content: bytes) -> bytes:
    """Git changes the line ends of text from one checkout to another."""
    return content if b"\0" in content else content.replace(b"\r\n", b"\n")
