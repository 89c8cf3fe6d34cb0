"""Change what a tool, a judge or a run config may call, by name."""

import shlex
from collections.abc import Iterator, Sequence

from kilnfmt.core.lookup import find_all, find_one, meant_server
from kilnfmt.core.model import SERVER, AllowedCall, Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.wording import did_you_mean, first_few
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where
from kilnfmt.formats.kiln.model.documents import revised
from kilnfmt.formats.kiln.model.tool_ids import BUILT_INS, CODE_PREFIX, parse_tool_id
from kilnfmt.formats.kiln.read.children import text_at
from kilnfmt.formats.kiln.read.servers import served_id, served_tool
from kilnfmt.jobs.stubs import keep_stubs_current
from kilnfmt.jobs.write.outcome import Outcome, kiln_projects, require_kind, require_metadata, rewrite
from kilnfmt.jobs.write.run_configs import find_run_config, give_tools, given_tools, refuse_task

_FORMS = "give a code tool, a built-in such as `add` or `llm`, or SERVER:TOOL"


def allow_tool(project: Where, tool: str, *callees: str, remove: bool = False) -> Outcome:
    """Add to the allowlist of a tool or a judge, or to a run config's tools. With `remove`, take from it.

    A callee is a code tool, a built-in's name, `SERVER:TOOL`, a RAG or task tool's name, or a full id.
    A run config can also be given a skill.
    """
    found, caller = _caller(kiln_projects(project, tool), tool)
    if caller.kind == "run_config":
        entries, notes = _changed(found, caller, given_tools(caller), callees, remove)
        outcome = give_tools(found, caller, entries)
    else:
        entries, notes = _changed(found, caller, _allowlist(caller), callees, remove)
        outcome = _write_allowlist(found, caller, entries)
    keep_stubs_current(project, found.location)
    return outcome._replace(notes=outcome.notes or notes)


def _allowlist(caller: Artifact) -> list[object]:
    require_metadata(caller)
    holder = caller.fields if caller.kind == "code_tool" else caller.fields["properties"]
    entries = holder.get("tool_allowlist", [])
    if not isinstance(entries, list):
        raise KilnfmtError(
            f"{caller.path}: `tool_allowlist` is not a list", "`kilnfmt check` shows the place"
        )
    return entries


def _write_allowlist(project: Project, caller: Artifact, entries: list[object]) -> Outcome:
    changes: dict[str, object] = {"tool_allowlist": entries}
    if caller.kind != "code_tool":
        changes = {"properties": caller.fields["properties"] | changes}
    content = revised(caller.kind, caller.fields, changes, like=caller.files[caller.path])
    files = {} if entries == _allowlist(caller) else {caller.path: content}
    return rewrite(project, [(caller, files)])


def _caller(projects: Sequence[Project], name: str) -> tuple[Project, Artifact]:
    """A tool or a judge wins over a run config of the same name, which TASK/NAME still reaches."""
    try:
        project, artifact = find_one(projects, name)
        require_kind(artifact, ("code_tool", "code_judge"))
    except KilnfmtError as error:
        if found := find_run_config(projects, name):
            return found
        refuse_task(projects, name)
        configs = [a.name for project in projects for a in project.related if a.kind == "run_config"]
        if meant := did_you_mean(name.rpartition("/")[2], configs, 0.8):
            raise KilnfmtError(f"no tool, judge or run config is called `{name}`", meant) from None
        raise error
    return project, artifact


def _changed(
    project: Project, caller: Artifact, before: list[object], callees: Sequence[str], remove: bool
) -> tuple[list[object], list[str]]:
    """The new list, and notes on it."""
    entries, notes = list(before), []
    for callee in callees:
        if remove:
            gone = _listed(project, caller, entries, callee)
            entries = [entry for entry in entries if entry not in gone]
        elif (entry := _entry(project, callee)) not in entries:
            notes += _vet(project, caller, entries, entry)
            entries.append(entry)
    return entries, notes


def _resolved(project: Project, caller: Artifact, entries: list[object]) -> Sequence[AllowedCall]:
    return project.allowed_calls(caller._replace(kind="code_tool", data={"tool_allowlist": entries}))


def _vet(project: Project, caller: Artifact, entries: list[object], entry: str) -> list[str]:
    """Refuse an entry that would not work, and return what else is worth knowing of it."""
    if caller.kind == "code_tool" and entry == f"{CODE_PREFIX}{caller.id}":
        raise KilnfmtError(f"Kiln does not let {caller.name} list itself", "call run() directly")
    if (tool_id := parse_tool_id(entry)) and tool_id.family == "skill":
        return _vet_skill(project, caller, tool_id.target)
    callee = next((callee for callee in _resolved(project, caller, [entry]) if callee.found), None)
    if callee is None:
        raise KilnfmtError(f"{entry} names nothing that code in this project can call", _FORMS)
    notes = [f"`{callee.name}` is archived"] if callee.archived else []
    for server in project.with_key(callee.key or "")[:1] if callee.is_served else ():
        notes += _vet_served(project, server, callee.name or "")
    for other in _resolved(project, caller, entries):
        if other.found and other.name == callee.name:
            message = f"{caller.name} may already call another `{callee.name}`, and Kiln would call neither"
            raise KilnfmtError(message, f"take {other.entry} out with --remove, or rename one of the two")
    return notes


def _vet_skill(project: Project, caller: Artifact, id: str) -> list[str]:
    if caller.kind != "run_config":
        raise KilnfmtError(
            f"a skill is read by a model, and {caller.name} is code", "give it to a run config"
        )
    for skill in project.related_with_key(f"skill:{id}"):
        return [f"the skill {skill.name} is archived"] if skill.archived else []
    raise KilnfmtError(
        f"no skill that can be read has the id {id}", "give the name or the id of one in skills/"
    )


def _vet_served(project: Project, server: Artifact, name: str) -> list[str]:
    """Only a pin can say which tools a server has, since listing them would start it."""
    command = f"`kilnfmt pin {shlex.quote(server.id or '')}`"
    if not (pin := project.pin_of(server)):
        return [f"whether {server.name} has a tool `{name}` is not known until {command} records its tools"]
    for problem in pin.problems:
        raise KilnfmtError(f"{problem.path}:{problem.line}: {problem.message}", problem.hint)
    if name not in pin.behaviour:
        listed = first_few([f"`{tool}`" for tool in pin.behaviour]) or "no tools"
        message = f"the server {server.name} has no tool `{name}`, according to {pin.path}"
        renew = f"it had {listed}; if it has this one by now, run {command} first"
        raise KilnfmtError(message, did_you_mean(name, pin.behaviour) or renew)
    return []


def _meant_served(project: Project, name: str) -> str | None:
    """A hint, if `name` is that of a pinned server's tool."""
    for server in (artifact for artifact in project.artifacts if artifact.kind == SERVER):
        if (pin := project.pin_of(server)) and name in pin.behaviour:
            return f"a server's tool is named with its server: {shlex.quote(f'{server.name}:{name}')}"
    return None


def _listed(project: Project, caller: Artifact, entries: list[object], callee: str) -> list[str]:
    """The entries that `callee` names. One that leads nowhere still answers to its id."""
    if callee in entries:
        return [callee]
    listed = _resolved(project, caller, entries)
    named = sorted({c.entry for c in listed if callee in (c.name, c.entry.removeprefix(CODE_PREFIX))})
    if len(named) > 1:
        raise KilnfmtError(f"`{callee}` names {' and '.join(named)}", "give one of those instead")
    return named or [_entry(project, callee)]


def _entry(project: Project, callee: str) -> str:
    if (tool_id := parse_tool_id(callee)) and tool_id.family != "mcp":
        return callee
    tools = [a for a in project.artifacts if a.kind == "code_tool"]
    named = dict(_other_tools(project))
    if callee in named and not any(a.function_name == callee and not a.archived for a in tools):
        return named[callee]
    if served := served_tool(project, callee):
        return served_id(*served)
    try:
        find_all([project], callee)
    except KilnfmtError:
        skills = [skill for skill in project.related if skill.kind == "skill" and skill.id]
        if alike := [skill for skill in skills if callee in (skill.id, skill.name)]:
            return f"kiln_tool::skill::{min(alike, key=lambda skill: skill.archived).id}"
        names = [*named, *(a.function_name or a.name for a in (*tools, *skills))]
        hint = _meant_served(project, callee) or meant_server([project], callee)
        hint = hint or did_you_mean(callee, names) or _FORMS
        raise KilnfmtError(f"nothing here is called `{callee}`", hint) from None
    artifact = find_one([project], callee)[1]
    if artifact.kind == "tool_server" and artifact.function_name:
        return f"kiln_task::{artifact.id}"
    if artifact.kind == "tool_server":
        raise KilnfmtError(f"{artifact.name} is a server", f"name one of its tools, as {artifact.id}:TOOL")
    if artifact.kind == "code_judge" or artifact.id is None:
        raise KilnfmtError(f"{artifact.path} is not a code tool with an id", _FORMS)
    return f"{CODE_PREFIX}{artifact.id}"


def _other_tools(project: Project) -> Iterator[tuple[str, str]]:
    """The built-ins and the RAG tools, by each name that they go by."""
    for entry, (name, _) in BUILT_INS.items():
        yield from ((name, entry), (entry.rpartition("::")[2], entry))
    for config in sorted(project.related, key=lambda config: not config.archived):
        if config.kind == "rag_config" and (tool_name := text_at(config.data, "tool_name")):
            yield tool_name, f"kiln_tool::rag::{config.id}"
