"""Put a tool's successor in its place, as is needed after every edit in Kiln's app."""

import json
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from kilnfmt.core.lookup import find_all, find_one
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.documents import revised, serialise
from kilnfmt.formats.kiln.model.tool_ids import CODE_PREFIX
from kilnfmt.formats.kiln.read.children import dig, files_under
from kilnfmt.formats.kiln.read.prompts import old_name_notes
from kilnfmt.formats.kiln.read.references import Referrers, describe, tool_entries
from kilnfmt.formats.kiln.write.renaming import Renaming, rename_calls, with_value
from kilnfmt.formats.kiln.write.writing import changing, update_files
from kilnfmt.jobs.stubs import keep_stubs_current
from kilnfmt.jobs.write.outcome import (
    Outcome,
    Rewrite,
    as_read,
    check_folder,
    files_written,
    find_tool,
    outcome_of,
    require_metadata,
)
from kilnfmt.trees.base import FILE, Unreadable, fold, join, parent, relative
from kilnfmt.trees.ignored import ignored_in_folder
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trust.policy import carry_to_rewrite, carry_to_successor


def replace_tool(project: Where, old: str, new: str) -> Outcome:
    """Point all that uses `old` at `new`, copy its tests and snapshots there, and archive it.

    All of that is written, or none. The result describes `new`, which is not approved by this.
    """
    found, successor = find_tool(project, new, ("code_tool",))
    original = _find_original(found, old, successor)
    users = Referrers(found).of(original)
    _require_replaceable(found, original, successor, users)
    renaming = rename_calls(found, original, successor.function_name or "", successor)
    # A fine-tune records what it was trained with, and Kiln lets no tool list itself.
    staying = [user for user in users if user.kind == "finetune" or user is successor]
    copies, notes = _files_to_copy(found, original, successor)
    rewrites: list[Rewrite] = [
        (successor, copies),
        *_user_rewrites(users, staying, renaming, original, successor),
        # Archiving comes last: after a kill, the same command then finishes the job.
        _archiving(original),
    ]
    after = _write(found, rewrites, original, successor)
    keep_stubs_current(project, found.location)
    if staying:
        notes.append(f"{original.name} is still named by {describe(staying)}")
    notes += _name_notes(found, original, successor, renaming.mentions)
    changed = [path for _, files in rewrites for path in files]
    outcome = outcome_of(after, after.with_key(successor.key)[0], changed)
    return outcome._replace(notes=notes, verdicts=check_folder(after, successor.folder))


def _user_rewrites(
    users: Sequence[Artifact],
    staying: Sequence[Artifact],
    renaming: Renaming,
    original: Artifact,
    successor: Artifact,
) -> Iterator[Rewrite]:
    renamed = {id(caller): files for caller, files in renaming.callers}
    unchanged = set(map(id, staying))
    for user in users:
        if id(user) not in unchanged:
            files = renamed.get(id(user), {})
            yield user, files | {user.path: _with_successor(user, files, original, successor)}
    # An eval may look for calls by the old function name without listing the tool.
    listing = set(map(id, users))
    for caller, files in renaming.callers:
        if id(caller) not in listing:
            yield caller, files


def _archiving(tool: Artifact) -> Rewrite:
    content = revised(tool.kind, tool.fields, {"is_archived": True}, like=tool.files[tool.path])
    return tool, {} if tool.archived else {tool.path: content}


def _find_original(project: Project, old: str, successor: Artifact) -> Artifact:
    """A function name that both have means the other one."""
    named = find_all([project], old, archived_too=True)
    others = [a for _, a in named if a is not successor and a.kind == "code_tool"]
    if len(others) > 1 and sum(not other.archived for other in others) != 1:
        ids = ", ".join(str(other.id) for other in others[:5])
        raise KilnfmtError(f"`{old}` names {len(others)} tools that could be replaced: {ids}", "give an id")
    if not others:
        is_same = find_one([project], old)[1] is successor
        fault = "cannot replace itself" if is_same else "can only replace another code tool"
        raise KilnfmtError(f"{successor.name} {fault}", "`kilnfmt list` shows the ids")
    return min(others, key=lambda other: other.archived)


def _require_replaceable(
    project: Project, original: Artifact, successor: Artifact, users: Sequence[Artifact]
) -> None:
    for artifact in (original, successor, *users):
        require_metadata(artifact)
    if successor.problems:
        problem = successor.problems[0]
        raise KilnfmtError(f"{problem.path}: {problem.message}", problem.hint)
    for tool in (original, successor):
        if tool.id is None or len(project.with_key(tool.key)) > 1:
            raise KilnfmtError(f"{tool.path} has no id of its own", "`kilnfmt check` shows the place")
    if successor.archived:
        hint = "give the old tool first, or bring this one back with `kilnfmt archive --undo`"
        raise KilnfmtError(f"{successor.name} is archived itself", hint)


def _with_successor(
    user: Artifact, files: dict[str, bytes], original: Artifact, successor: Artifact
) -> bytes:
    """The user's `.kiln` file, naming the successor once where it named the original."""
    data: Any = json.loads(files[user.path]) if user.path in files else user.data
    old = f"{CODE_PREFIX}{original.id}"
    new = f"{CODE_PREFIX}{successor.id}"
    for pointer in {pointer for pointer, entry in tool_entries(user.kind, data) if entry == old}:
        if isinstance(pointer[-1], str):
            data = with_value(data, pointer, new)
        else:
            data = with_value(data, pointer[:-1], _replaced_once(dig(data, pointer[:-1]), old, new))
    return serialise(data, like=user.files[user.path])


def _replaced_once(entries: list[object], old: str, new: str) -> list[object]:
    """`new` stands where either of the two first stood, and nowhere else."""
    replaced: list[object] = []
    for entry in entries:
        if entry not in (old, new):
            replaced.append(entry)
        elif new not in replaced:
            replaced.append(new)
    return replaced


def _files_to_copy(
    project: Project, original: Artifact, successor: Artifact
) -> tuple[dict[str, bytes], list[str]]:
    """The tests, snapshots and data to copy, by their new paths, and notes on what is not copied."""
    failures: list[Unreadable] = []
    source = original.folder or ""
    dest = successor.folder or ""
    copies = {}
    notes = []
    taken = {fold(path): path for path, _ in files_under(project.tree, dest, failures)}
    found = list(files_under(project.tree, source, failures))
    ignored = ignored_in_folder(project.location or "", [path for path, _ in found])
    for path, kind in found:
        name = relative(path, source)
        if fold(name) in (layout.TOOL_FILE, layout.TOOL_CODE) or name.startswith("."):
            continue
        if path in ignored:
            notes.append(f"git ignores {path}, so it was not copied")
        elif kind != FILE:
            notes.append(f"{path} is not a plain file, and was not copied")
        elif (own := taken.get(fold(join(dest, name)))) is None:
            copies[join(dest, name)] = project.tree.read(path)
        elif project.tree.read(own) != project.tree.read(path):
            notes.append(f"{own} was there already, and is kept in place of {path}")
    if failures:
        raise failures[0]
    return copies, notes


def _write(project: Project, rewrites: Sequence[Rewrite], original: Artifact, successor: Artifact) -> Project:
    """Gives the project as it then is. The first of `rewrites` holds the files that are copied."""
    written = files_written(rewrites)
    after = read_kiln(OverlayTree(project.tree, written))
    _, copies = rewrites[0]
    modes = _modes_of_originals(project, copies, original, successor)
    with changing(project.location or "") as change:
        for artifact, files in rewrites:
            change.expect(as_read(project, artifact))
            # Its `.kiln` file comes last, so that after a kill it is still found to name the original.
            for path in sorted(files, key=lambda path: path == artifact.path):
                name = relative(path, parent(artifact.path))
                update_files(change, artifact.path, {name: files[path]}, modes)
        carry_to_rewrite(project, after, {path: data for path, data in written.items() if path not in copies})
        old_tests = project.with_key(f"tool_tests:{original.id}")
        new_tests = after.with_key(f"tool_tests:{successor.id}")
        for old, new in zip(old_tests, new_tests, strict=False):
            change.last_step = carry_to_successor(project, old, new)
    return after


def _modes_of_originals(
    project: Project, copies: Iterable[str], original: Artifact, successor: Artifact
) -> dict[str, int]:
    """For each copy, by its name in the folder, the mode of the file that it was copied from."""
    names = [relative(path, successor.folder or "") for path in copies]
    return {name: project.tree.mode_of(join(original.folder or "", name)) or 0 for name in names}


def _name_notes(
    project: Project, original: Artifact, successor: Artifact, mentions: Sequence[str]
) -> list[str]:
    old = original.function_name or ""
    if old == successor.function_name:
        return []
    command = shlex.join(["kilnfmt", "rename", successor.id or "", "--function", old])
    notes = old_name_notes(project, old, mentions)
    return [*notes, f"prompts that say `{old}` are not changed; `{command}` takes that name over"]
