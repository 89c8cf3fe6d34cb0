"""What is written where the destination has the item already: it is merged, replaced or only completed."""

import json
from collections.abc import Mapping
from typing import Any

from kilnfmt.core.decoding import conflict_in
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.documents import serialise
from kilnfmt.formats.kiln.write.merge_text import merge_metadata
from kilnfmt.jobs.migrate.plan.copies import Copy, read_present
from kilnfmt.jobs.migrate.record import (
    Origin,
    Tie,
    as_text,
    keys_of,
    lf,
    mark,
    marks,
    recorded_metadata,
    with_key,
)
from kilnfmt.jobs.migrate.results import Note
from kilnfmt.jobs.migrate.source import without_secrets
from kilnfmt.trees.base import basename, is_within, join
from kilnfmt.trees.history import versions_of
from kilnfmt.trees.ignored import ignored_in_folder
from kilnfmt.trees.merging import MARKER_SIZE, merge_texts

THEIRS = ".theirs"
"""Added to the name of the source's version of a file that is not text, and so cannot hold a conflict."""
# A clone gets its own, which are no edit of the tool.
_OF_A_CLONE = ("name", "created_at", "created_by")


def completed(copy: Copy, present: Artifact, earlier: Origin | None, dest: Project) -> Copy:
    """`present` does the same as the item. It gains the files that it lacks, and loses nothing."""
    assert copy.origin
    old = read_present(dest, copy.step.folder, copy.sent)
    files = {name: content for name, content in copy.sent.items() if name not in old}
    unsent = _differing(copy, old)
    if copy.original.data.get("description") not in (None, present.fields.get("description")):
        unsent.append("`description`")
    message = f"the destination has {copy.step.name} already, but another"
    notes = [Note(f"{message} {name}", "pass --update to bring it up to date") for name in unsent]
    # The record says only what has arrived.
    origin = earlier or (None if unsent else copy.origin)
    if earlier and earlier.source == copy.origin.source:
        origin = earlier.with_files(copy.origin, files)
    step = copy.step._replace(action="reuse", files=files)
    return copy._replace(step=step, old=old, origin=origin, notes=[*copy.notes, *notes])


def replaced(copy: Copy, present: Artifact, dest: Project) -> Copy:
    """No record ties the two, so there is nothing to merge from."""
    old = read_present(dest, copy.step.folder, copy.sent)
    differing = _differing(copy, old)
    if without_secrets(present.fields) != json.loads(copy.sent[copy.metadata_file]):
        differing.append(copy.metadata_file)
    files = {name: content for name, content in copy.sent.items() if name in differing or name not in old}
    step = copy.step._replace(
        action="update" if differing else "reuse", files=files, overwrites=bool(differing)
    )
    return copy._replace(step=step, old=old)


def _differing(copy: Copy, old: Mapping[str, bytes]) -> list[str]:
    return [name for name in old if name != copy.metadata_file and lf(old[name]) != lf(copy.sent[name])]


def merged(copy: Copy, tie: Tie, dest: Project) -> Copy:
    """Merge what the source has changed since the record was made with what the destination has."""
    present, earlier, folder = tie.present, tie.origin, copy.step.folder
    old = read_present(dest, folder, {*copy.sent, *earlier.files})
    step = copy.step._replace(action="reuse", name=present.name, files={})
    copy = copy._replace(step=step, old=old)
    if conflicts := _unresolved(dest, tie):
        return copy._replace(origin=earlier, conflicts=conflicts)
    if present.data is None:
        problem = present.problems[0]
        return copy._replace(
            origin=earlier, failures=[Note(f"{problem.path}: {problem.message}", problem.hint)]
        )
    if copy.metadata_file not in old:
        failure = Note(f"{present.path} is spelt so that only some disks find it", "write it in lower case")
        return copy._replace(origin=earlier, failures=[failure])

    ours = _with_inline_code_moved_out(copy, tie)
    result = dict(ours)
    for name, theirs in copy.sent.items():
        if name == copy.metadata_file:
            result[name], is_clean = _merged_metadata(copy, tie, ours[name])
        elif mark(theirs) == earlier.files.get(name):
            continue
        else:
            name, result[name], is_clean = _merged_file(dest, tie, name, ours.get(name), theirs)
        if not is_clean:
            conflicts.append(name)
    files = {name: content for name, content in result.items() if content != old.get(name)}
    copy = _with_deletions(copy._replace(conflicts=conflicts, kept=_changed_only_here(copy, tie)), tie, dest)
    return copy._replace(
        step=step._replace(action="update" if files or copy.removed else "reuse", files=files)
    )


def _unresolved(dest: Project, tie: Tie) -> list[str]:
    """The names of the item's files that an earlier update has left in conflict."""
    names = [basename(tie.present.path), *tie.origin.files]
    found = read_present(dest, tie.present.folder or "", [*names, *(name + THEIRS for name in names)])
    changed = {
        name: content for name, content in found.items() if mark(content) != tie.origin.files.get(name)
    }
    return [
        name for name in changed if name.endswith(THEIRS) or conflict_in(name, as_text(changed[name]) or "")
    ]


def _with_inline_code_moved_out(copy: Copy, tie: Tie) -> dict[str, bytes]:
    """Code inside the metadata wins over tool.py, where a merge would then have no effect."""
    fields, ours = dict(tie.present.fields), dict(copy.old)
    code = fields.pop("code", None)
    is_own = isinstance(code, str) and "code" not in tie.origin.metadata and "code" not in copy.original.data
    if not is_own or tie.present.kind != "code_tool":
        return ours
    inline = code.encode(errors="replace")
    is_unchanged = mark(copy.sent[layout.TOOL_CODE]) == tie.origin.files.get(layout.TOOL_CODE)
    if is_unchanged and inline != ours.get(layout.TOOL_CODE):
        return ours
    return ours | {layout.TOOL_CODE: inline, layout.TOOL_FILE: serialise(fields, like=ours[layout.TOOL_FILE])}


def _merged_file(
    dest: Project, tie: Tie, name: str, ours: bytes | None, theirs: bytes
) -> tuple[str, bytes, bool]:
    """For a file that the source has changed: where to write what, and whether that is free of conflicts."""
    if ours is not None and lf(ours) == lf(theirs):
        return name, ours, True
    if tie.origin.files.get(name) == (None if ours is None else mark(ours)):
        return name, _with_line_ends(theirs, ours), True
    if as_text(theirs) is None or as_text(ours or b"") is None:
        return name + THEIRS, theirs, False
    result, is_clean = merge_texts(_base(dest, tie, name), lf(ours or b""), lf(theirs))
    return name, _with_line_ends(result, ours), is_clean


def _base(dest: Project, tie: Tie, name: str) -> bytes:
    """From the record, or else the destination's history. With neither, all that differs is a conflict."""
    texts, path = tie.origin.texts, join(tie.present.folder or "", name)
    recorded = [texts[name].encode(errors="replace")] if name in texts else []
    for versions in (recorded, versions_of(dest.location or "", path)):
        for version in versions:
            if mark(version) == tie.origin.files.get(name):
                return lf(version)
    return b""


def _with_line_ends(content: bytes, like: bytes | None) -> bytes:
    if like is None or b"\r\n" not in like or as_text(like) is None or as_text(content) is None:
        return content
    return lf(content).replace(b"\n", b"\r\n")


def _merged_metadata(copy: Copy, tie: Tie, mine: bytes) -> tuple[bytes, bool]:
    content = copy.sent[copy.metadata_file]
    ours, theirs = json.loads(mine), json.loads(content)
    base = recorded_metadata(tie.present, tie.origin) or _from_marks(tie.origin, ours, theirs)
    if copy.step.source_id != tie.origin.source_id:
        for key in _OF_A_CLONE:
            base = with_key(base, key, theirs)
    if marks(keys_of(base)) == marks(keys_of(theirs)):
        return mine, True
    result, is_clean = merge_metadata(serialise(base), mine, content, MARKER_SIZE, tie.present.kind)
    return mine if is_clean and json.loads(result) == ours else result, is_clean


def _from_marks(earlier: Origin, ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """With only hashes on record, a key that both sides have changed is a conflict."""
    base = ours | theirs
    sides = [(side, marks(keys_of(side))) for side in (ours, theirs)]
    for key in {*keys_of(ours), *keys_of(theirs)}:
        unknown = {key: None, "properties": {key.removeprefix("properties."): None}}
        same = (side for side, its in sides if its.get(key) == earlier.metadata.get(key))
        base = with_key(base, key, next(same, unknown if key in earlier.metadata else {}))
    return base


def _changed_only_here(copy: Copy, tie: Tie) -> list[str]:
    assert copy.origin
    then, now = tie.origin, copy.origin
    files, keys = marks(copy.old), marks(keys_of(without_secrets(tie.present.fields)))
    kept = [name for name, sent in now.files.items() if then.files.get(name) == sent != files.get(name)]
    for key, sent in now.metadata.items():
        if key not in _OF_A_CLONE and then.metadata.get(key) == sent != keys.get(key):
            kept.append(f"`{key}`")
    return kept


def _with_deletions(copy: Copy, tie: Tie, dest: Project) -> Copy:
    """See to the files that were sent before and are not now. Not all of them were deleted."""
    assert copy.origin
    earlier, original = tie.origin, copy.original
    absent = [name for name in earlier.files if name in copy.old and name not in copy.sent]
    ignored = ignored_in_folder(dest.location or "", [join(copy.step.folder, name) for name in absent])
    removed, unread, notes = [], [], list(copy.notes)
    for name in absent:
        if name in original.ignored or join(copy.step.folder, name) in ignored:
            continue
        if any(is_within(name, place) for place in original.unread):
            unread.append(name)
        elif copy.step.source_id != earlier.source_id:
            continue  # Kiln's clone has none of the files that lay beside the original.
        elif basename(name) == ".gitignore":
            message = f"the source has deleted {name}, which {copy.step.name} keeps"
            notes.append(Note(message, "delete it once it keeps none of your files out of git"))
        elif mark(copy.old[name]) == earlier.files[name]:
            removed.append(name)
        else:
            message = f"the source has deleted {name}, which {copy.step.name} keeps as you have changed it"
            notes.append(Note(message, "delete it if it is obsolete"))
    failures = [
        Note(
            f"{name} of {copy.step.name} cannot be read in the source, so it stays as it is", "mend it there"
        )
        for name in unread
    ]
    origin = copy.origin.with_files(earlier, unread)
    return copy._replace(removed=removed, origin=origin, notes=notes, failures=failures)
