"""What a person must be told before a migration is written."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.model.tool_ids import parse_tool_id
from kilnfmt.formats.kiln.read.children import text_at
from kilnfmt.formats.kiln.read.references import Referrers, describe
from kilnfmt.formats.kiln.write.writing import CACHES
from kilnfmt.jobs.migrate.copies import Copy
from kilnfmt.jobs.migrate.gathering import holders, secret_keys
from kilnfmt.jobs.migrate.results import Note
from kilnfmt.jobs.migrate.ties import Tie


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
