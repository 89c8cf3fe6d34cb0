"""Change what a tool, a judge or a run config may call, by name."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.config import load_settings
from kilnfmt.check.engine import check
from kilnfmt.core.decoding import members, span
from kilnfmt.core.finding import Verdict, caused_since
from kilnfmt.core.lookup import Filter, find_all, find_one, meant_server
from kilnfmt.core.model import SERVER, AllowedCall, Artifact, Pointer
from kilnfmt.core.project import Project
from kilnfmt.core.wording import did_you_mean, first_few
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.model.documents import revised
from kilnfmt.formats.kiln.model.layout import GRANT
from kilnfmt.formats.kiln.model.tool_ids import BUILT_INS, CODE_PREFIX, parse_tool_id
from kilnfmt.formats.kiln.read.children import dig, text_at
from kilnfmt.formats.kiln.read.references import TOOL_LISTS, with_parents
from kilnfmt.formats.kiln.read.servers import served_id, served_tool
from kilnfmt.formats.kiln.write.writing import changing, update_files
from kilnfmt.formats.registry import FORMATS
from kilnfmt.jobs.stubs import keep_stubs_current
from kilnfmt.jobs.write.outcome import (
    Outcome,
    kiln_projects,
    on_disk,
    require_kind,
    require_metadata,
    rewrite,
)
from kilnfmt.trees.base import basename, fold, parent
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trust.status import Status

_FORMS = "give a code tool, a built-in such as `add` or `llm`, or SERVER:TOOL"

_TOOLS = TOOL_LISTS["run_config"]


def allow_tool(project: Where, tool: str, *callees: str, remove: bool = False) -> Outcome:
    """Add to the allowlist of a tool or a judge, or to a run config's tools. With `remove`, take from it.

    A callee is a code tool, a built-in's name, `SERVER:TOOL`, a RAG or task tool's name, or a full id.
    A run config can also be given a skill.
    """
    found, caller = _find_caller(kiln_projects(project, tool), tool)
    if caller.kind == "run_config":
        entries, notes = _changed_list(found, caller, _given_tools(caller), callees, remove)
        outcome = _give_tools(found, caller, entries)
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


def with_allowed(project: Project, caller: Artifact, callee: str) -> bytes:
    """The file of a tool or a judge, as `allow_tool` would write it."""
    entries, _ = _changed_list(project, caller, _allowlist(caller), [callee], remove=False)
    return _with_allowlist(caller, entries)


def _with_allowlist(caller: Artifact, entries: list[object]) -> bytes:
    changes: dict[str, object] = {"tool_allowlist": entries}
    if caller.kind != "code_tool":
        changes = {"properties": caller.fields["properties"] | changes}
    return revised(caller.kind, caller.fields, changes, like=caller.files[caller.path])


def _write_allowlist(project: Project, caller: Artifact, entries: list[object]) -> Outcome:
    files = {} if entries == _allowlist(caller) else {caller.path: _with_allowlist(caller, entries)}
    return rewrite(project, [(caller, files)])


def _find_caller(projects: Sequence[Project], name: str) -> tuple[Project, Artifact]:
    """A tool or a judge wins over a run config of the same name, which TASK/NAME still reaches."""
    try:
        project, artifact = find_one(projects, name)
        require_kind(artifact, ("code_tool", "code_judge"))
    except KilnfmtError as error:
        if found := _find_run_config(projects, name):
            return found
        _refuse_task(projects, name)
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
        elif (entry := _tool_id_for(project, caller, callee)) not in entries:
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
            raise KilnfmtError(message, f"take {other.entry} out with --undo, or rename one of the two")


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
    return named or [_tool_id_for(project, caller, callee)]


def _tool_id_for(project: Project, caller: Artifact, callee: str) -> str:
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
            f"nothing here is called `{callee}`", _unknown_callee_hint(project, caller, callee)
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


def _unknown_callee_hint(project: Project, caller: Artifact, callee: str) -> str:
    if hint := _served_tool_hint(project, callee) or meant_server([project], callee):
        return hint
    names = list(dict(_built_in_and_rag_tools(project)))
    tools = [artifact for artifact in project.artifacts if artifact.kind == "code_tool"]
    names += [each.function_name or each.name for each in (*tools, *_skills(project))]
    hint = did_you_mean(callee, (name for name in names if name != caller.function_name))
    return " ".join(filter(None, (hint, _unpinned_hint(project, callee)))) or _FORMS


def _unpinned_hint(project: Project, name: str) -> str | None:
    """Only a pin rules out that a server has a tool."""
    servers = (each for each in project.artifacts if each.kind == SERVER and not each.function_name)
    forms = [shlex.quote(f"{each.name}:{name}") for each in servers if not project.pin_of(each)]
    return f"if it is a server's tool, name that too: {first_few(forms)}" if forms else None


def _built_in_and_rag_tools(project: Project) -> Iterator[tuple[str, str]]:
    """Each name that one goes by, with its id. A live RAG tool comes after an archived one, and so wins."""
    for entry, (name, _) in BUILT_INS.items():
        yield name, entry
        yield entry.rpartition("::")[2], entry
    for config in sorted(project.related, key=lambda config: not config.archived):
        if config.kind == "rag_config" and (tool_name := text_at(config.data, "tool_name")):
            yield tool_name, f"kiln_tool::rag::{config.id}"


def _find_run_config(projects: Sequence[Project], name: str) -> tuple[Project, Artifact] | None:
    """`name` is an id, a name, a path, or TASK/NAME, in which either part may be an id."""
    found = []
    labels = []
    for project in projects:
        for config, task in _run_configs_named(project, name):
            found.append((project, config))
            labels.append(f"{task.name if task else '?'}/{config.name} ({config.id})")
    if len(found) > 1:
        message = f"`{name}` names {len(found)} run configs: {first_few(labels)}"
        raise KilnfmtError(message, "give TASK/NAME, an id or a path instead")
    return found[0] if found else None


def _run_configs_named(project: Project, name: str) -> list[tuple[Artifact, Artifact | None]]:
    """Each with its task."""
    pairs = list(with_parents(project, "run_config", "task"))
    only_configs = Project(project.format, project.tree, project.root, [config for config, _ in pairs])
    paths: set[str] = set()
    with suppress(KilnfmtError):
        paths = {config.path for _, config in find_all([only_configs], name)}
    return [(config, task) for config, task in pairs if config.path in paths or _is_named(name, task, config)]


def _refuse_task(projects: Sequence[Project], name: str) -> None:
    """Raise if `name` is a task's: only its run configs are given tools."""
    for project in projects:
        for task in project.tasks:
            if fold(name) not in _names(task):
                continue
            files = [config.file for config in project.runs(task) if config.file.kind == "run_config"]
            names = first_few([f"`{task.name}/{file.name}`" for file in files])
            hint = f"give one of its run configs: {names}" if files else "make a run config for it in Kiln"
            raise KilnfmtError(f"{task.name} is a task, and only its run configs are given tools", hint)


def _is_named(name: str, task: Artifact | None, config: Artifact) -> bool:
    first, _, second = fold(name).partition("/")
    if config.data is None and fold(name) in _names(config):
        return True
    return bool(task and first in _names(task) and second in _names(config))


def _names(document: Artifact) -> list[str | None]:
    """One that cannot be read has its folder's name, which Kiln makes of the id and the name."""
    guessed = fold(document.name).split(" - ", 1) if document.data is None else []
    return [document.id, fold(document.name), *guessed]


def _given_tools(config: Artifact) -> list[object]:
    require_metadata(config)
    if dig(config.data, (_TOOLS[0], "type")) == "mcp":
        message = f"{config.path} calls one MCP tool directly, and has no model to give tools to"
        raise KilnfmtError(message, "choose a run config that has a model")
    properties, holder, tools = (dig(config.data, _TOOLS[:depth]) for depth in (1, 2, 3))
    if not (
        isinstance(properties, dict) and isinstance(holder, dict | None) and isinstance(tools, list | None)
    ):
        raise KilnfmtError(f"{config.path}: `{'.'.join(map(str, _TOOLS))}` is not a list", "correct the file")
    return tools or []


def _give_tools(project: Project, config: Artifact, entries: list[object]) -> Outcome:
    """Refuses a list with which runs would newly fail. A run config is not approved, only its tools are."""
    folder = on_disk(project, parent(config.path))
    outcome = Outcome(config.id, config.name, None, folder, [], is_approved=True)
    if entries == _given_tools(config):
        return outcome
    content = _with_json_value(config.files[config.path].decode(), config.data, _TOOLS, entries).encode()
    after = read_kiln(OverlayTree(project.tree, {config.path: content}))
    verdicts = _new_verdicts(project, after, config)
    findings = [finding for verdict in verdicts for finding in verdict.findings]
    for finding in findings:
        if finding.severity == "error":
            raise KilnfmtError(f"{config.path} is left as it is, because {finding.message}", finding.hint)
    with changing(project.location or "") as change:
        change.expect(config.files)
        update_files(change, config.path, {basename(config.path): content})
    notes = [finding.message for finding in findings] + _unapproved_grants(after, config)
    return outcome._replace(changed=[on_disk(project, config.path)], notes=notes)


def _unapproved_grants(project: Project, config: Artifact) -> list[str]:
    return [
        f"{item.name} can start programs, and is not approved. Read and approve it with `kilnfmt trust`."
        for item in Status(project).unapproved
        if item.kind == GRANT and config.path in item.artifact.files
    ]


def _new_verdicts(before: Project, after: Project, config: Artifact) -> list[Verdict]:
    """What `check` says of the run config in `after`, and did not say `before`."""
    with CheckSession(FORMATS) as session:
        settings = load_settings(before, session.rules)

        def checked(projects: Sequence[Project], only: Filter) -> list[Verdict]:
            return check(projects, session, settings, only=only)

        return caused_since(checked([after], lambda _, a: a.path == config.path), [before], checked)


def _with_json_value(text: str, data: Any, pointer: Pointer, value: object) -> str:
    """The JSON text with one value set, laid out as its neighbours are. No other byte changes."""
    holder = dig(data, pointer[:-1])
    if not holder:
        return _with_json_value(text, data, pointer[:-1], {pointer[-1]: value})
    if pointer[-1] in holder:
        key_start, _ = span(text, pointer, key=True)
        start, end = span(text, pointer)
        new_key = ""
    else:
        *_, last = members(text, span(text, pointer[:-1])[0])
        key_start = last.key_start
        start = end = last.end
        new_key = f",\n{json.dumps(pointer[-1])}: "
    # The white space before that key, line break included, stands for each line break of the new text.
    margin = text[len(text[:key_start].rstrip()) : key_start]
    first_indent = re.match(r"\s*\{\s*\n([ \t]*)", text)
    indent = first_indent[1] if first_indent and "\n" in margin else None
    laid_out = new_key + json.dumps(value, indent=indent, ensure_ascii=False)
    return text[:start] + laid_out.replace("\n", margin) + text[end:]
