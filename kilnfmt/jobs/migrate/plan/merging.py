"""What is written where the destination has the item already: it is merged, replaced or only completed."""

import json
from collections.abc import Mapping
from typing import Any

from kilnfmt.core.decoding import conflict_in
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.documents import serialise
from kilnfmt.formats.kiln.write.merge import merge_metadata
from kilnfmt.jobs.migrate.plan.copies import Copy, read_present
from kilnfmt.jobs.migrate.record import (
    Origin,
    Tie,
    as_text,
    keys_of,
    recorded_metadata,
    short_hash,
    short_hashes,
    with_key,
    with_lf,
)
from kilnfmt.jobs.migrate.results import Note
from kilnfmt.jobs.migrate.source import without_secrets
from kilnfmt.trees.base import basename, is_within, join
from kilnfmt.trees.history import versions_of
from kilnfmt.trees.ignored import ignored_in_folder
from kilnfmt.trees.repository import MARKER_SIZE, merge_texts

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
    origin = earlier
    if earlier is None and not unsent:
        origin = copy.origin
    elif earlier and earlier.source == copy.origin.source:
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
    return [
        name for name in old if name != copy.metadata_file and with_lf(old[name]) != with_lf(copy.sent[name])
    ]


def left_alone(copy: Copy, tie: Tie, dest: Project) -> Copy:
    """Neither the item nor its line of the record changes."""
    old = read_present(dest, copy.step.folder, {*copy.sent, *tie.origin.files})
    step = copy.step._replace(action="reuse", name=tie.present.name, files={})
    return copy._replace(step=step, old=old, origin=tie.origin)


def merged(copy: Copy, tie: Tie, dest: Project) -> Copy:
    """Merge what the source has changed since the record was made with what the destination has."""
    assert copy.origin
    # If it cannot be merged now, a later `update` must look for the changes in this source.
    waiting = tie.origin._replace(source=copy.origin.source)
    held = left_alone(copy, tie, dest)._replace(origin=waiting)
    if conflicts := _unresolved(dest, tie):
        return held._replace(conflicts=conflicts)
    if failure := _why_unmergeable(held, tie.present):
        return held._replace(failures=[failure])

    copy = held._replace(origin=copy.origin)
    result, conflicts = _merged_files(copy, tie, dest)
    files = {name: content for name, content in result.items() if content != copy.old.get(name)}
    copy = copy._replace(conflicts=conflicts, kept=_changed_only_here(copy, tie))
    copy = _with_deletions(copy, tie, dest)
    step = copy.step._replace(action="update" if files or copy.removed else "reuse", files=files)
    return copy._replace(step=step)


def _why_unmergeable(copy: Copy, present: Artifact) -> Note | None:
    if present.data is None:
        problem = present.problems[0]
        return Note(f"{problem.path}: {problem.message}", problem.hint)
    if copy.metadata_file not in copy.old:
        return Note(f"{present.path} is spelt so that only some disks find it", "write it in lower case")
    return None


def _merged_files(copy: Copy, tie: Tie, dest: Project) -> tuple[dict[str, bytes], list[str]]:
    """The item's files after the merge, and the names of those that hold a conflict."""
    ours = _with_inline_code_moved_out(copy, tie)
    result = dict(ours)
    conflicts = []
    for name, theirs in copy.sent.items():
        if name == copy.metadata_file:
            content, is_clean = _merged_metadata(copy, tie, ours[name])
        elif short_hash(theirs) == tie.origin.files.get(name):
            continue
        else:
            name, content, is_clean = _merged_file(dest, tie, name, ours.get(name), theirs)
        result[name] = content
        if not is_clean:
            conflicts.append(name)
    return result, conflicts


def _unresolved(dest: Project, tie: Tie) -> list[str]:
    """The names of the item's files that an earlier update has left in conflict."""
    names = [basename(tie.present.path), *tie.origin.files]
    found = read_present(dest, tie.present.folder or "", [*names, *(name + THEIRS for name in names)])
    unresolved = []
    for name, content in found.items():
        is_changed = short_hash(content) != tie.origin.files.get(name)
        if is_changed and (name.endswith(THEIRS) or conflict_in(name, as_text(content) or "")):
            unresolved.append(name)
    return unresolved


def _with_inline_code_moved_out(copy: Copy, tie: Tie) -> dict[str, bytes]:
    """Code inside the metadata wins over tool.py, where a merge would then have no effect."""
    ours = dict(copy.old)
    fields = dict(tie.present.fields)
    code = fields.pop("code", None)
    is_own = isinstance(code, str) and "code" not in tie.origin.metadata and "code" not in copy.original.data
    if not is_own or tie.present.kind != "code_tool":
        return ours
    inline = code.encode(errors="replace")
    is_unchanged = short_hash(copy.sent[layout.TOOL_CODE]) == tie.origin.files.get(layout.TOOL_CODE)
    if is_unchanged and inline != ours.get(layout.TOOL_CODE):
        return ours
    return ours | {layout.TOOL_CODE: inline, layout.TOOL_FILE: serialise(fields, like=ours[layout.TOOL_FILE])}


def _merged_file(
    dest: Project, tie: Tie, name: str, ours: bytes | None, theirs: bytes
) -> tuple[str, bytes, bool]:
    """For a file that the source has changed: where to write what, and whether that is free of conflicts."""
    if ours is not None and with_lf(ours) == with_lf(theirs):
        return name, ours, True
    if tie.origin.files.get(name) == (None if ours is None else short_hash(ours)):
        return name, _with_line_ends(theirs, ours), True
    if as_text(theirs) is None or as_text(ours or b"") is None:
        return name + THEIRS, theirs, False
    result, is_clean = merge_texts(_base(dest, tie, name), with_lf(ours or b""), with_lf(theirs))
    return name, _with_line_ends(result, ours), is_clean


def _base(dest: Project, tie: Tie, name: str) -> bytes:
    """From the record, or else the destination's history. With neither, all that differs is a conflict."""
    recorded_hash = tie.origin.files.get(name)
    if name in tie.origin.texts:
        recorded = tie.origin.texts[name].encode(errors="replace")
        if short_hash(recorded) == recorded_hash:
            return with_lf(recorded)
    for version in versions_of(dest.location or "", join(tie.present.folder or "", name)):
        if short_hash(version) == recorded_hash:
            return with_lf(version)
    return b""


def _with_line_ends(content: bytes, like: bytes | None) -> bytes:
    if like is None or b"\r\n" not in like or as_text(like) is None or as_text(content) is None:
        return content
    return with_lf(content).replace(b"\n", b"\r\n")


def _merged_metadata(copy: Copy, tie: Tie, mine: bytes) -> tuple[bytes, bool]:
    content = copy.sent[copy.metadata_file]
    ours = json.loads(mine)
    theirs = json.loads(content)
    base = recorded_metadata(tie.present, tie.origin) or _base_from_hashes(tie.origin, ours, theirs)
    if copy.step.source_id != tie.origin.source_id:
        for key in _OF_A_CLONE:
            base = with_key(base, key, theirs)
    if short_hashes(keys_of(base)) == short_hashes(keys_of(theirs)):
        return mine, True
    result, is_clean = merge_metadata(serialise(base), mine, content, MARKER_SIZE, tie.present.kind)
    if is_clean and json.loads(result) == ours:
        return mine, True
    return result, is_clean


def _base_from_hashes(earlier: Origin, ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """A base for the merge where the record has only hashes. A key that both have changed is a conflict."""
    base = ours | theirs
    our_hashes = short_hashes(keys_of(ours))
    their_hashes = short_hashes(keys_of(theirs))
    for key in {*our_hashes, *their_hashes}:
        recorded = earlier.metadata.get(key)
        if recorded == our_hashes.get(key):
            base = with_key(base, key, ours)
        elif recorded == their_hashes.get(key):
            base = with_key(base, key, theirs)
        elif key in earlier.metadata:
            unknown = {key: None, "properties": {key.removeprefix("properties."): None}}
            base = with_key(base, key, unknown)
        else:
            base = with_key(base, key, {})
    return base


def _changed_only_here(copy: Copy, tie: Tie) -> list[str]:
    assert copy.origin
    then = tie.origin
    now = copy.origin
    files = short_hashes(copy.old)
    keys = short_hashes(keys_of(without_secrets(tie.present.fields)))
    kept = [name for name, sent in now.files.items() if then.files.get(name) == sent != files.get(name)]
    for key, sent in now.metadata.items():
        if key not in _OF_A_CLONE and then.metadata.get(key) == sent != keys.get(key):
            kept.append(f"`{key}`")
    return kept


def _with_deletions(copy: Copy, tie: Tie, dest: Project) -> Copy:
    """See to the files that were sent before and are not now. Not all of them were deleted."""
    assert copy.origin
    removed = []
    unread = []
    notes = list(copy.notes)
    failures = []
    for name in _no_longer_sent(copy, tie.origin, dest):
        kept = f"the source has deleted {name}, which {copy.step.name} keeps"
        if any(is_within(name, place) for place in copy.original.unread):
            unread.append(name)
            message = f"{name} of {copy.step.name} cannot be read in the source, so it stays as it is"
            failures.append(Note(message, "mend it there"))
        elif copy.step.source_id != tie.origin.source_id:
            continue  # Kiln's clone has none of the files that lay beside the original.
        elif basename(name) == ".gitignore":
            notes.append(Note(kept, "delete it once it keeps none of your files out of git"))
        elif short_hash(copy.old[name]) == tie.origin.files[name]:
            removed.append(name)
        else:
            notes.append(Note(f"{kept} as you have changed it", "delete it if it is obsolete"))
    origin = copy.origin.with_files(tie.origin, unread)
    return copy._replace(removed=removed, origin=origin, notes=notes, failures=failures)


def _no_longer_sent(copy: Copy, earlier: Origin, dest: Project) -> list[str]:
    """The files that came before and do not now, less those that git ignores on either side."""
    absent = [name for name in earlier.files if name in copy.old and name not in copy.sent]
    paths = {name: join(copy.step.folder, name) for name in absent}
    ignored = ignored_in_folder(dest.location or "", list(paths.values()))
    return [name for name in absent if name not in copy.original.ignored and paths[name] not in ignored]
