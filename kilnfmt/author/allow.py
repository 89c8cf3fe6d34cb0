"""Change what a tool or a judge may call, by name."""

import re
from collections.abc import Iterator, Sequence

from kilnfmt.author.outcome import Outcome, find_tool, require_metadata, rewrite
from kilnfmt.core.lookup import find_all, find_one
from kilnfmt.core.model import AllowedCall, Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.wording import did_you_mean
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where
from kilnfmt.formats.kiln.children import text_at
from kilnfmt.formats.kiln.documents import revised
from kilnfmt.formats.kiln.tool_ids import BUILT_INS, CODE_PREFIX, parse_tool_id
from kilnfmt.trees.base import fold

_TRANSPORTS = {"local_mcp": "local", "remote_mcp": "remote"}
_FORMS = "give a code tool, a built-in such as `add` or `llm`, or SERVER:TOOL"


def allow_tool(project: Where, tool: str, *callees: str, remove: bool = False) -> Outcome:
    """Add to the tool's allowlist, or with `remove` take from it.

    A callee is a code tool, a built-in's name, `SERVER:TOOL`, a RAG or task tool's name, or a full id.
    """
    found, caller = find_tool(project, tool, ("code_tool", "code_judge"))
    require_metadata(caller)
    holder = caller.fields if caller.kind == "code_tool" else caller.fields["properties"]
    before = holder.get("tool_allowlist", [])
    if not isinstance(before, list):
        raise KilnfmtError(
            f"{caller.path}: `tool_allowlist` is not a list", "`kilnfmt check` shows the place"
        )
    entries, notes = list(before), []
    for callee in callees:
        if remove:
            gone = _listed(found, caller, entries, callee)
            entries = [entry for entry in entries if entry not in gone]
        elif (entry := _entry(found, callee)) not in entries:
            notes += _vet(found, caller, entries, entry)
            entries.append(entry)
    changes = {"tool_allowlist": entries}
    fields = changes if caller.kind == "code_tool" else {"properties": holder | changes}
    content = revised(caller.kind, caller.fields, fields, like=caller.files[caller.path])
    return rewrite(found, [(caller, {} if entries == before else {caller.path: content})])._replace(
        notes=notes
    )


def _resolved(project: Project, caller: Artifact, entries: list[object]) -> Sequence[AllowedCall]:
    return project.allowed_calls(caller._replace(kind="code_tool", data={"tool_allowlist": entries}))


def _vet(project: Project, caller: Artifact, entries: list[object], entry: str) -> list[str]:
    """Refuse an entry that would not work, and return what else is worth knowing of it."""
    if caller.kind == "code_tool" and entry == f"{CODE_PREFIX}{caller.id}":
        raise KilnfmtError(f"Kiln does not let {caller.name} list itself", "call run() directly")
    callee = next((callee for callee in _resolved(project, caller, [entry]) if callee.found), None)
    if callee is None:
        raise KilnfmtError(f"{entry} names nothing that code in this project can call", _FORMS)
    for other in _resolved(project, caller, entries):
        if other.found and other.name == callee.name:
            message = f"{caller.name} may already call another `{callee.name}`, and Kiln would call neither"
            raise KilnfmtError(message, f"take {other.entry} out with --remove, or rename one of the two")
    return [f"`{callee.name}` is archived"] if callee.archived else []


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
    if tool_id:
        callee = f"{tool_id.target}::{tool_id.name}"
    tools = [a for a in project.artifacts if a.kind == "code_tool"]
    named = dict(_other_tools(project))
    if callee in named and not any(a.function_name == callee and not a.archived for a in tools):
        return named[callee]
    if entry := _server_tool(project, callee):
        return entry
    try:
        find_all([project], callee)
    except KilnfmtError:
        hint = did_you_mean(callee, [*named, *(a.function_name or a.name for a in tools)]) or _FORMS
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


def _server_tool(project: Project, callee: str) -> str | None:
    """No server's name can hold one of the separators, since Kiln forbids them all in names."""
    parts = re.split(r"::|[:/.]", callee, maxsplit=1)
    servers = [
        a for a in project.artifacts if a.kind == "tool_server" and text_at(a.data, "type") in _TRANSPORTS
    ]
    spelt = re.sub(r"[\W_]", "", fold(parts[0]))
    named = [a for a in servers if a.id == parts[0]] or [
        a for a in servers if spelt and re.sub(r"[\W_]", "", fold(a.name)) == spelt
    ]
    named = [server for server in named if not server.archived] or named
    if len(parts) < 2 or not parts[1] or not named:
        return None
    if len(named) > 1:
        raise KilnfmtError(
            f"{len(named)} servers are called `{parts[0]}`", f"give an id: {named[0].id}:{parts[1]}"
        )
    return f"mcp::{_TRANSPORTS[named[0].fields['type']]}::{named[0].id}::{parts[1]}"
