"""What a person must be told before a migration is written."""

import os
import shlex
from collections.abc import Container, Iterator, Mapping, Sequence

from kilnfmt.core.graph import walk
from kilnfmt.core.model import REACHED_CODE, SERVER, Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.wording import first_few
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.model.tool_ids import ToolId, parse_tool_id
from kilnfmt.formats.kiln.read.children import dig, text_at
from kilnfmt.formats.kiln.read.references import Referrers, describe
from kilnfmt.formats.kiln.write.writing import CACHES
from kilnfmt.jobs.migrate.plan.copies import Copy, written_files
from kilnfmt.jobs.migrate.record import Tie, short_hash
from kilnfmt.jobs.migrate.results import Note
from kilnfmt.jobs.migrate.source import find_by_key, secret_keys
from kilnfmt.trees.base import is_within, join, relative
from kilnfmt.trees.checkouts import checkout_around, place_in_checkout
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.listed import OverlayTree


def all_notes(
    copies: Sequence[Copy], ties: Mapping[str, Tie], source: Project, dest: Project, shown_dest: str
) -> Iterator[Note]:
    for copy in copies:
        yield from copy.notes
        yield from _on_copy(copy, ties.get(copy.original.artifact.key), source, dest, shown_dest)
    yield from _name_clashes(copies, dest, shown_dest)
    yield from _affected_callers(copies, dest)
    for artifact in dest.unidentified:
        if artifact.kind != "code_judge" and all(artifact is not copy.present for copy in copies):
            problem = artifact.problems[0]
            message = f"in the destination, {problem.path}: {problem.message}; a clash with it may be missed"
            yield Note(message, problem.hint)


def _on_copy(copy: Copy, tie: Tie | None, source: Project, dest: Project, shown_dest: str) -> Iterator[Note]:
    artifact = copy.original.artifact
    if tie and tie.origin.source_id != artifact.id:
        yield Note(f"{tie.present.name} now follows the source's clone {artifact.id}, and keeps its id", "")
    if tie and not copy.step.changes_anything:
        return  # The rest was said when it arrived.
    yield from unavailable_callees(artifact, source, dest)
    yield from _dangling(artifact, source, dest)
    if artifact.kind == "tool_server" and (keys := secret_keys(artifact.data)):
        message = f"the secret values of the server {artifact.name} do not travel: {', '.join(keys)}"
        yield Note(message, "Kiln keeps them outside the project; enter any that it lacks in its settings")
    if copy.present and not tie:
        yield from _on_present(copy, copy.present, shown_dest)


def unavailable_callees(tool: Artifact, source: Project, dest: Project) -> Iterator[Note]:
    """What the tool can call in the source and cannot in the destination."""
    for entry, tool_id in _allowlist(tool):
        if tool_id.family == "rag":
            what = "RAG config"
            ours = source.related_with_key(f"rag_config:{tool_id.target}")
            theirs = dest.related_with_key(f"rag_config:{tool_id.target}")
        elif tool_id.family == "task":
            what = "task tool"
            ours = source.with_key(tool_id.key or "")
            theirs = dest.with_key(tool_id.key or "")
        else:
            continue
        if _has_the_same(ours, theirs):
            continue
        name = f"{ours[0].name} ({entry})" if ours else entry
        message = f"{tool.name} calls the {what} {name}, which cannot travel"
        if theirs:
            message += ", and its id names another one in the destination"
        yield Note(
            message,
            f"make a {what} of that name in the destination with Kiln; then, there, run "
            f"`{_disallow(tool, entry)}` and `kilnfmt allow {tool.function_name} NAME`",
        )


def _allowlist(tool: Artifact) -> Iterator[tuple[str, ToolId]]:
    if tool.kind != "code_tool":
        return
    for entry in tool.fields.get("tool_allowlist", ()):
        if tool_id := parse_tool_id(entry):
            yield entry, tool_id


def _has_the_same(ours: Sequence[Artifact], theirs: Sequence[Artifact]) -> bool:
    """Whether what the destination has under an id is the source's RAG config or task tool."""
    if not theirs:
        return False
    if not ours:
        return True
    if ours[0].kind == "rag_config":
        return text_at(ours[0].data, "tool_name") == text_at(theirs[0].data, "tool_name")
    return ours[0].behaviour == theirs[0].behaviour


def _on_present(copy: Copy, present: Artifact, shown_dest: str) -> Iterator[Note]:
    step = copy.step
    if step.overwrites:
        message = f"{present.name} ({step.id}) is overwritten by {step.name}, and no record ties the two"
        yield Note(message, "if they are different tools, leave out --update to have both")
        sent = {name.partition("/")[0] for name in copy.sent} | CACHES
        for name in present.siblings:
            if name not in sent:
                message = f"{step.name} keeps the destination's {name}, which the source does not have"
                yield Note(message, "delete it if it belongs to the old version")
    elif present.archived and not copy.original.artifact.archived:
        undo = f"kilnfmt -C {shlex.quote(shown_dest)} archive --undo {shlex.quote(step.id)}"
        yield Note(f"the destination has {step.name} already, but archived", f"run `{undo}`")


def _disallow(tool: Artifact, entry: str) -> str:
    return f"kilnfmt allow {tool.function_name} --undo {shlex.quote(entry)}"


def _dangling(tool: Artifact, source: Project, dest: Project) -> Iterator[Note]:
    """The allowlist's entries that name nothing in the source either."""
    for entry, tool_id in _allowlist(tool):
        if tool_id.key and tool_id.family != "task" and not find_by_key(source, tool_id.key):
            message = f"{tool.name} may call {entry}, which is not in the source"
            if present := dest.with_key(tool_id.key):
                message += f"; in the destination it names {present[0].name}"
            yield Note(message, f"if that is a mistake, run `{_disallow(tool, entry)}`")


def _name_clashes(copies: Sequence[Copy], dest: Project, shown_dest: str) -> Iterator[Note]:
    taken = _function_names_that_stay(copies, dest)
    for copy in copies:
        step = copy.step
        name = copy.original.artifact.function_name
        if not name or name not in taken or step.action == "reuse" or copy.original.artifact.archived:
            continue
        other = taken[name]
        free = _free_function_name(name, taken)
        rename = f"kilnfmt -C {shlex.quote(shown_dest)} rename {shlex.quote(step.id)} --function {free}"
        hint = f"migrate with --rename {name}={free}, or afterwards run `{rename}`"
        if other.id == step.source_id:
            hint = f"to bring that version up to date pass --update; to have both, {hint}"
        yield Note(
            f"the function name `{name}` becomes ambiguous: {other.name} ({other.id}) has it too", hint
        )


def _function_names_that_stay(copies: Sequence[Copy], dest: Project) -> dict[str | None, Artifact]:
    """For each name, the first live tool of the destination that has it and is not replaced."""
    replaced = {id(copy.present) for copy in copies}
    by_name: dict[str | None, Artifact] = {}
    for artifact in dest.artifacts:
        if artifact.part_of is None and not artifact.archived and id(artifact) not in replaced:
            by_name.setdefault(artifact.function_name, artifact)
    return by_name


def _free_function_name(name: str, taken: Container[str | None]) -> str:
    stem = name[:58]  # A function name has at most 64 characters.
    number = 2
    while f"{stem}_{number}" in taken:
        number += 1
    return f"{stem}_{number}"


def _affected_callers(copies: Sequence[Copy], dest: Project) -> Iterator[Note]:
    """The destination's own tools and configs that will call something other than they did."""
    changed = [copy for copy in copies if copy.step.action != "reuse"]
    if not changed:
        return
    referrers = Referrers(dest)
    incoming = {id(copy.present) for copy in copies}
    for copy in changed:
        step = copy.step
        users = referrers.of(copy.present or copy.original.artifact._replace(id=step.id))
        if own := [user for user in users if id(user) not in incoming and user.data is not None]:
            message = (
                f"in the destination, {describe(own)} will now call the incoming {step.name} ({step.id})"
            )
            yield Note(message, "run `kilnfmt check` there")


def with_missing_code(
    copies: Sequence[Copy], source: Project, dest: Project
) -> tuple[list[Copy], list[Note]]:
    """Find the code of the source's checkout that a copy starts or imports, and that stays behind.

    A server entry whose program the destination lacks is a failure. The rest are warnings.
    """
    if source.location and place_in_checkout(source.location):
        source = _in_its_checkout(source, {})
    if not any(artifact.kind in REACHED_CODE for artifact in source.artifacts):
        return list(copies), []
    after = _in_its_checkout(dest, written_files(copies))
    result = []
    notes = []
    for copy in copies:
        copy, warning = _compare_code(copy, source, after)
        result.append(copy)
        if warning:
            notes.append(warning)
    return result, notes


def _compare_code(copy: Copy, source: Project, dest: Project) -> tuple[Copy, Note | None]:
    """`dest` is as it will be. Gives the copy with any failure or note of its own, and any other warning."""
    name = copy.step.name
    ours = dest.with_key(f"{copy.step.kind}:{copy.step.id}")
    theirs = source.with_key(copy.original.artifact.key)
    # An entry that was pointed elsewhere here no longer needs the source's program.
    if not ours or not theirs or _command(ours[0]) != _command(theirs[0]):
        return copy, None
    held = _code_of(dest, ours[0])
    missing = _lacking(held, _code_of(source, theirs[0]))
    files = first_few(missing, 10)
    if missing and copy.present and held.keys() >= set(missing):
        message = f"{name} runs the destination's {files}, which differs from the source's"
        return copy, Note(message, "compare the two by hand")
    if copy.step.kind == SERVER:
        return _with_program_faults(copy, missing, _in_own_folder(source, theirs[0])), None
    if missing:
        message = f"{name} runs {files} of the source's checkout, which does not travel"
        return copy, Note(message, "copy that by hand, or install it where Kiln runs")
    return copy, None


def _lacking(held: Mapping[str, str], needed: Mapping[str, str]) -> list[str]:
    """The paths of `needed` whose content is under no path of `held`."""
    hashes = set(held.values())
    return [path for path, content_hash in needed.items() if content_hash not in hashes]


def _with_program_faults(server: Copy, missing: Sequence[str], in_own_folder: Sequence[str]) -> Copy:
    name = server.step.name
    if missing:
        message = f"the server {name} starts {first_few(missing, 10)}, which the destination does not have"
        hint = "copy that by hand, and give the entry the absolute path of the copy"
        return server._replace(failures=[*server.failures, Note(message, hint)])
    if in_own_folder:
        # With such a note, a move leaves the original where it is.
        message = (
            f"the server {name} still starts the source's {first_few(in_own_folder)}, not the copy of it"
        )
        hint = "give the entry the absolute path of the copy"
        return server._replace(notes=[*server.notes, Note(message, hint)])
    return server


def _in_own_folder(project: Project, server: Artifact) -> list[str]:
    folder = relative(server.folder or "", project.root)
    return [relative(path, folder) for path in _code_of(project, server) if is_within(path, folder)]


def _in_its_checkout(project: Project, written: Mapping[str, bytes]) -> Project:
    """A migration reads nothing outside a project, but a program may lie above it."""
    location = project.location or ""
    top = checkout_around(location) or location
    root = place_in_checkout(location)
    files = {join(root, path): content for path, content in written.items()}
    return read_kiln(OverlayTree(FolderTree(top, confined=True), files), root)


def _command(artifact: Artifact) -> list[object]:
    return [dig(artifact.data, ("properties", key)) for key in ("command", "args")]


def _code_of(project: Project, artifact: Artifact) -> dict[str, str]:
    """The hash of each file that it reaches, by its path as seen from the project."""

    def onward(caller: Artifact) -> list[Artifact]:
        return [callee for callee in project.callees(caller) if callee.kind in REACHED_CODE]

    found = {}
    for code in walk(onward(artifact), onward):
        # What cannot be read is known to be the same only where it is.
        for path, content in (code.files or {code.path: os.fsencode(project.location or "")}).items():
            found[relative(path, project.root)] = short_hash(content)
    return found
