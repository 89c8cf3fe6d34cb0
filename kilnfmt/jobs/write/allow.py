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
    found, caller = _find_caller(kiln_projects(project, tool), tool)
    if caller.kind == "run_config":
        entries, notes = _changed_list(found, caller, given_tools(caller), callees, remove)
        outcome = give_tools(found, caller, entries)
    else:
        entries, notes = _changed_list(found, caller, _allowlist(caller), callees, remove)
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


def _find_caller(projects: Sequence[Project], name: str) -> tuple[Project, Artifact]:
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


def _changed_list(
    project: Project, caller: Artifact, before: list[object], callees: Sequence[str], remove: bool
) -> tuple[list[object], list[str]]:
    """The new list, and notes on it."""
    entries = list(before)
    notes = []
    for callee in callees:
        if remove:
            gone = _entries_named(project, caller, entries, callee)
            entries = [entry for entry in entries if entry not in gone]
        elif (entry := _tool_id_for(project, callee)) not in entries:
            notes += _validate_entry(project, caller, entries, entry)
            entries.append(entry)
    return entries, notes


def _resolved(project: Project, caller: Artifact, entries: list[object]) -> Sequence[AllowedCall]:
    """What each entry would let `caller` call. A judge or a run config is read as a code tool for this."""
    return project.allowed_calls(caller._replace(kind="code_tool", data={"tool_allowlist": entries}))


def _validate_entry(project: Project, caller: Artifact, entries: list[object], entry: str) -> list[str]:
    """Refuse an entry that would not work, and return what else is worth knowing of it."""
    if caller.kind == "code_tool" and entry == f"{CODE_PREFIX}{caller.id}":
        raise KilnfmtError(f"Kiln does not let {caller.name} list itself", "call run() directly")
    if (tool_id := parse_tool_id(entry)) and tool_id.family == "skill":
        return _validate_skill(project, caller, tool_id.target)
    callees = [callee for callee in _resolved(project, caller, [entry]) if callee.found]
    if not callees:
        raise KilnfmtError(f"{entry} names nothing that code in this project can call", _FORMS)
    notes = _validate_callee(project, callees[0])
    _require_no_namesake(project, caller, entries, callees[0])
    return notes


def _validate_callee(project: Project, callee: AllowedCall) -> list[str]:
    notes = []
    if callee.archived:
        notes.append(f"`{callee.name}` is archived")
    if callee.is_served and (servers := project.with_key(callee.key or "")):
        notes += _validate_served(project, servers[0], callee.name or "")
    return notes


def _require_no_namesake(
    project: Project, caller: Artifact, entries: list[object], callee: AllowedCall
) -> None:
    for other in _resolved(project, caller, entries):
        if other.found and other.name == callee.name:
            message = f"{caller.name} may already call another `{callee.name}`, and Kiln would call neither"
            raise KilnfmtError(message, f"take {other.entry} out with --remove, or rename one of the two")


def _validate_skill(project: Project, caller: Artifact, id: str) -> list[str]:
    if caller.kind != "run_config":
        raise KilnfmtError(
            f"a skill is read by a model, and {caller.name} is code", "give it to a run config"
        )
    skills = project.related_with_key(f"skill:{id}")
    if not skills:
        message = f"no skill that can be read has the id {id}"
        raise KilnfmtError(message, "give the name or the id of one in skills/")
    return [f"the skill {skills[0].name} is archived"] if skills[0].archived else []


def _validate_served(project: Project, server: Artifact, name: str) -> list[str]:
    """Only a pin can say which tools a server has, since listing them would start it."""
    command = f"`kilnfmt pin {shlex.quote(server.id or '')}`"
    if not (pin := project.pin_of(server)):
        return [f"whether {server.name} has a tool `{name}` is not known until {command} records its tools"]
    if pin.problems:
        problem = pin.problems[0]
        raise KilnfmtError(f"{problem.path}:{problem.line}: {problem.message}", problem.hint)
    if name not in pin.behaviour:
        listed = first_few([f"`{tool}`" for tool in pin.behaviour]) or "no tools"
        message = f"the server {server.name} has no tool `{name}`, according to {pin.path}"
        renew = f"it had {listed}; if it has this one by now, run {command} first"
        raise KilnfmtError(message, did_you_mean(name, pin.behaviour) or renew)
    return []


def _served_tool_hint(project: Project, name: str) -> str | None:
    """A hint, if `name` is that of a pinned server's tool."""
    for server in project.artifacts:
        if server.kind == SERVER and (pin := project.pin_of(server)) and name in pin.behaviour:
            return f"a server's tool is named with its server: {shlex.quote(f'{server.name}:{name}')}"
    return None


def _entries_named(project: Project, caller: Artifact, entries: list[object], callee: str) -> list[str]:
    """The entries that `callee` names. One that leads nowhere still answers to its id."""
    if callee in entries:
        return [callee]
    listed = _resolved(project, caller, entries)
    named = sorted({c.entry for c in listed if callee in (c.name, c.entry.removeprefix(CODE_PREFIX))})
    if len(named) > 1:
        raise KilnfmtError(f"`{callee}` names {' and '.join(named)}", "give one of those instead")
    return named or [_tool_id_for(project, callee)]


def _tool_id_for(project: Project, callee: str) -> str:
    """The entry for a callee, in any of the forms that `allow_tool` takes."""
    if (tool_id := parse_tool_id(callee)) and tool_id.family != "mcp":
        return callee
    built_in = dict(_built_in_and_rag_tools(project)).get(callee)
    if built_in and not _is_live_code_tool(project, callee):
        return built_in
    if served := served_tool(project, callee):
        return served_id(*served)
    try:
        find_all([project], callee)
    except KilnfmtError:
        if skills := [skill for skill in _skills(project) if callee in (skill.id, skill.name)]:
            return f"kiln_tool::skill::{min(skills, key=lambda skill: skill.archived).id}"
        raise KilnfmtError(
            f"nothing here is called `{callee}`", _unknown_callee_hint(project, callee)
        ) from None
    return _tool_id_of(find_one([project], callee)[1])


def _tool_id_of(artifact: Artifact) -> str:
    if artifact.kind == "tool_server" and artifact.function_name:
        return f"kiln_task::{artifact.id}"
    if artifact.kind == "tool_server":
        raise KilnfmtError(f"{artifact.name} is a server", f"name one of its tools, as {artifact.id}:TOOL")
    if artifact.kind == "code_judge" or artifact.id is None:
        raise KilnfmtError(f"{artifact.path} is not a code tool with an id", _FORMS)
    return f"{CODE_PREFIX}{artifact.id}"


def _is_live_code_tool(project: Project, function: str) -> bool:
    return any(
        a.kind == "code_tool" and a.function_name == function and not a.archived for a in project.artifacts
    )


def _skills(project: Project) -> list[Artifact]:
    return [skill for skill in project.related if skill.kind == "skill" and skill.id]


def _unknown_callee_hint(project: Project, callee: str) -> str:
    if hint := _served_tool_hint(project, callee) or meant_server([project], callee):
        return hint
    names = list(dict(_built_in_and_rag_tools(project)))
    tools = [artifact for artifact in project.artifacts if artifact.kind == "code_tool"]
    names += [each.function_name or each.name for each in (*tools, *_skills(project))]
    return did_you_mean(callee, names) or _FORMS


def _built_in_and_rag_tools(project: Project) -> Iterator[tuple[str, str]]:
    """Each name that one goes by, with its id. A live RAG tool comes after an archived one, and so wins."""
    for entry, (name, _) in BUILT_INS.items():
        yield name, entry
        yield entry.rpartition("::")[2], entry
    for config in sorted(project.related, key=lambda config: not config.archived):
        if config.kind == "rag_config" and (tool_name := text_at(config.data, "tool_name")):
            yield tool_name, f"kiln_tool::rag::{config.id}"
