"""What a person must be told before a migration is written."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kilnfmt.core.graph import walk
from kilnfmt.core.model import REACHED_CODE, SERVER, Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.wording import first_few
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.model.tool_ids import parse_tool_id
from kilnfmt.formats.kiln.read.children import dig, text_at
from kilnfmt.formats.kiln.read.references import Referrers, describe
from kilnfmt.formats.kiln.write.writing import CACHES
from kilnfmt.jobs.migrate.plan.copies import Copy
from kilnfmt.jobs.migrate.record import Tie, mark
from kilnfmt.jobs.migrate.results import Note
from kilnfmt.jobs.migrate.source import holders, secret_keys
from kilnfmt.trees.base import is_within, join, relative
from kilnfmt.trees.checkouts import checkout_around, place_in_checkout
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.listed import OverlayTree


def stranded(tool: Artifact, source: Project, dest: Project) -> Iterator[Note]:
    """What the tool can call in the source and cannot in the destination."""
    for entry in tool.fields.get("tool_allowlist", ()) if tool.kind == "code_tool" else ():
        tool_id = parse_tool_id(entry)
        if tool_id is None or tool_id.family not in ("rag", "task"):
            continue
        if tool_id.family == "rag":
            what, key = "RAG config", f"rag_config:{tool_id.target}"
            ours, theirs = source.related_with_key(key), dest.related_with_key(key)
            is_there = theirs and (not ours or _rag_name(ours[0]) == _rag_name(theirs[0]))
        else:
            what = "task tool"
            ours, theirs = source.with_key(tool_id.key or ""), dest.with_key(tool_id.key or "")
            is_there = theirs and (not ours or ours[0].behaviour == theirs[0].behaviour)
        if not is_there:
            name = f"{ours[0].name} ({entry})" if ours else entry
            there = ", and its id names another one in the destination" if theirs else ""
            yield Note(
                f"{tool.name} calls the {what} {name}, which cannot travel{there}",
                f"make a {what} of that name in the destination with Kiln; then, there, run "
                f"`{_disallow(tool, entry)}` and `kilnfmt allow {tool.function_name} NAME`",
            )


def all_notes(
    copies: Sequence[Copy], ties: Mapping[str, Tie], source: Project, dest: Project, shown_dest: str
) -> Iterator[Note]:
    for copy in copies:
        artifact, tie = copy.original.artifact, ties.get(copy.original.artifact.key)
        yield from copy.notes
        if tie and tie.origin.source_id != artifact.id:
            yield Note(
                f"{tie.present.name} now follows the source's clone {artifact.id}, and keeps its id", ""
            )
        if tie and not copy.step.changes_anything:
            continue  # The rest was said when it arrived.
        yield from stranded(artifact, source, dest)
        yield from _dangling(artifact, source, dest)
        if artifact.kind == "tool_server" and (keys := secret_keys(artifact.data)):
            message = f"the secret values of the server {artifact.name} do not travel: {', '.join(keys)}"
            yield Note(
                message, "Kiln keeps them outside the project; enter any that it lacks in its settings"
            )
        if copy.present and not tie:
            yield from _on_present(copy, copy.present, shown_dest)
    yield from _namesakes(copies, dest, shown_dest)
    yield from _affected(copies, dest)
    for artifact in dest.unidentified:
        if artifact.kind != "code_judge" and all(artifact is not copy.present for copy in copies):
            problem = artifact.problems[0]
            message = f"in the destination, {problem.path}: {problem.message}; a clash with it may be missed"
            yield Note(message, problem.hint)


def _on_present(copy: Copy, present: Artifact, shown_dest: str) -> Iterator[Note]:
    step = copy.step
    if step.overwrites:
        message = f"{present.name} ({step.id}) is overwritten by {step.name}, and no record ties the two"
        yield Note(message, "if they are different tools, leave out --update to have both")
        sent = {name.partition("/")[0] for name in copy.sent} | CACHES
        for name in (name for name in present.siblings if name not in sent):
            message = f"{step.name} keeps the destination's {name}, which the source does not have"
            yield Note(message, "delete it if it belongs to the old version")
    elif present.archived and not copy.original.artifact.archived:
        undo = f"kilnfmt -C {shlex.quote(shown_dest)} archive --undo {shlex.quote(step.id)}"
        yield Note(f"the destination has {step.name} already, but archived", f"run `{undo}`")


def _disallow(tool: Artifact, entry: str) -> str:
    return f"kilnfmt allow {tool.function_name} --remove {shlex.quote(entry)}"


def _rag_name(config: Artifact) -> str | None:
    return text_at(config.data, "tool_name")


def _dangling(tool: Artifact, source: Project, dest: Project) -> Iterator[Note]:
    for entry in tool.fields.get("tool_allowlist", ()) if tool.kind == "code_tool" else ():
        tool_id = parse_tool_id(entry)
        if tool_id and tool_id.key and tool_id.family != "task" and not holders(source, tool_id.key):
            there = "".join(f"; in the destination it names {a.name}" for a in dest.with_key(tool_id.key)[:1])
            yield Note(
                f"{tool.name} may call {entry}, which is not in the source{there}",
                f"if that is a mistake, run `{_disallow(tool, entry)}`",
            )


def _namesakes(planned: Sequence[Copy], dest: Project, shown_dest: str) -> Iterator[Note]:
    replaced = {id(copy.present) for copy in planned}
    by_name = defaultdict(list)
    for artifact in dest.artifacts:
        if artifact.part_of is None and not artifact.archived and id(artifact) not in replaced:
            by_name[artifact.function_name].append(artifact)
    for copy in planned:
        step, name = copy.step, copy.original.artifact.function_name
        if name and step.action != "reuse" and not copy.original.artifact.archived and by_name[name]:
            other = by_name[name][0]
            choices = (f"{name[:58]}_{number}" for number in range(2, len(dest.artifacts) + 3))
            free = next(new for new in choices if not by_name[new])
            rename = f"kilnfmt -C {shlex.quote(shown_dest)} rename {shlex.quote(step.id)} --function {free}"
            hint = f"migrate with --rename {name}={free}, or afterwards run `{rename}`"
            if other.id == step.source_id:
                hint = f"to bring that version up to date pass --update; to have both, {hint}"
            message = f"the function name `{name}` becomes ambiguous: {other.name} ({other.id}) has it too"
            yield Note(message, hint)


def _affected(planned: Sequence[Copy], dest: Project) -> Iterator[Note]:
    """The destination's own tools and configs that will call something other than they did."""
    if not any(copy.step.action != "reuse" for copy in planned):
        return
    referrers, incoming = Referrers(dest), {id(copy.present) for copy in planned}
    for copy in (copy for copy in planned if copy.step.action != "reuse"):
        step = copy.step
        users = referrers.of(copy.present or copy.original.artifact._replace(id=step.id))
        if users := [user for user in users if id(user) not in incoming and user.data is not None]:
            message = (
                f"in the destination, {describe(users)} will now call the incoming {step.name} ({step.id})"
            )
            yield Note(message, "run `kilnfmt check` there")


def with_missing_code(
    copies: Sequence[Copy], source: Project, dest: Project
) -> tuple[list[Copy], list[Note]]:
    """A server entry whose program the destination lacks is a failure. The rest are warnings."""
    if source.location and place_in_checkout(source.location):
        source = _in_its_checkout(source, {})
    if not any(artifact.kind in REACHED_CODE for artifact in source.artifacts):
        return list(copies), []
    after = _in_its_checkout(dest, {path: data for copy in copies for path, data in copy.written.items()})
    result, notes = [], []
    for copy in copies:
        kind, name = copy.step.kind, copy.step.name
        ours, theirs = after.with_key(f"{kind}:{copy.step.id}"), source.with_key(copy.original.artifact.key)
        # An entry that was pointed elsewhere here no longer needs the source's program.
        if ours and theirs and _command(ours[0]) == _command(theirs[0]):
            held = _code_of(after, ours[0])
            marks = set(held.values())
            missing = [path for path, code in _code_of(source, theirs[0]).items() if code not in marks]
            files = first_few(missing, 10)
            if missing and copy.present and held.keys() >= set(missing):
                message = f"{name} runs the destination's {files}, which differs from the source's"
                notes.append(Note(message, "compare the two by hand"))
            elif missing and kind == SERVER:
                message = f"the server {name} starts {files}, which the destination does not have"
                hint = "copy that by hand, and give the entry the absolute path of the copy"
                copy = copy._replace(failures=[*copy.failures, Note(message, hint)])
            elif kind == SERVER and (own := _in_own_folder(source, theirs[0])):
                # With such a note, a move leaves the original where it is.
                message = f"the server {name} still starts the source's {first_few(own)}, not the copy of it"
                hint = "give the entry the absolute path of the copy"
                copy = copy._replace(notes=[*copy.notes, Note(message, hint)])
            elif missing:
                message = f"{name} runs {files} of the source's checkout, which does not travel"
                notes.append(Note(message, "copy that by hand, or install it where Kiln runs"))
        result.append(copy)
    return result, notes


def _in_own_folder(project: Project, server: Artifact) -> list[str]:
    folder = relative(server.folder or "", project.root)
    return [relative(path, folder) for path in _code_of(project, server) if is_within(path, folder)]


def _in_its_checkout(project: Project, written: Mapping[str, bytes]) -> Project:
    """A migration reads nothing outside a project, but a program may lie above it."""
    location = project.location or ""
    top, root = checkout_around(location) or location, place_in_checkout(location)
    files = {join(root, path): content for path, content in written.items()}
    return read_kiln(OverlayTree(FolderTree(top, confined=True), files), root)


def _command(artifact: Artifact) -> list[object]:
    return [dig(artifact.data, ("properties", key)) for key in ("command", "args")]


def _code_of(project: Project, artifact: Artifact) -> dict[str, str]:
    """The mark of each file that it reaches, by its path as seen from the project."""

    def onward(caller: Artifact) -> list[Artifact]:
        return [callee for callee in project.callees(caller) if callee.kind in REACHED_CODE]

    found = {}
    for code in walk(onward(artifact), onward):
        # What cannot be read is known to be the same only where it is.
        for path, content in (code.files or {code.path: os.fsencode(project.location or "")}).items():
            found[relative(path, project.root)] = mark(content)
    return found
