"""Who names which tool in a Kiln project, and what each name resolves to."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from kilnfmt.core.decoding import Reading, Refused, as_utf8, parse_json
from kilnfmt.core.graph import grouped
from kilnfmt.core.model import SERVER, AllowedCall, Artifact, Pointer
from kilnfmt.core.project import Project
from kilnfmt.core.wording import first_few
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.tool_ids import (
    BUILT_INS,
    CODE_PREFIX,
    PLAIN_TASK_SCHEMA,
    RAG_SCHEMA,
    ToolId,
    artifact_keys,
    parse_tool_id,
)
from kilnfmt.formats.kiln.read.children import children, dig, list_at, text_at
from kilnfmt.formats.kiln.read.servers import known_tools, read_pins, served_id
from kilnfmt.trees.base import Tree, Unreadable, basename, join, parent

TOOL_LISTS: dict[str, Pointer] = {
    "code_tool": ("tool_allowlist",),
    "code_judge": ("properties", "tool_allowlist"),
    layout.UNKNOWN_JUDGE: ("properties", "tool_allowlist"),
    "run_config": ("run_config_properties", "tools_config", "tools"),
    "finetune": ("run_config", "tools_config", "tools"),
}
_SINGLE_MCP_TOOL = ("run_config_properties", "tool_reference", "tool_id")
_PREFIXES = {"code_tool": CODE_PREFIX, "rag_config": "kiln_tool::rag::"}

_RELATED = {
    "task": (("tasks",), "task.kiln"),
    "run_config": (("tasks", "run_configs"), "task_run_config.kiln"),
    "finetune": (("tasks", "finetunes"), "finetune.kiln"),
    "rag_config": (("rag_configs",), "rag_config.kiln"),
    "skill": (("skills",), "skill.kiln"),
    "eval": (("tasks", "evals"), "eval.kiln"),
}


def project_id(project: Project) -> str | None:
    return _project_file(project).id


def read_related(project: Project) -> list[Artifact]:
    found = [_project_file(project)]
    for kind in _RELATED:
        found += documents(project.tree, project.root, kind, *_RELATED[kind])
    return found + read_pins(project)


def run_config_calls(tree: Tree, root: str) -> dict[str | None, tuple[str, ...]]:
    """The calls of each run config, by its id. A task that is used as a tool can make them all."""
    calls: dict[str | None, tuple[str, ...]] = {}
    for config in documents(tree, root, "run_config", *_RELATED["run_config"]):
        calls[config.id] = tuple(dict.fromkeys((*calls.get(config.id, ()), *config.calls)))
    return calls


def tool_entries(kind: str, data: Any) -> Iterator[tuple[Pointer, str]]:
    """Every tool id that a parsed file of this kind lists, with its place in the file."""
    if kind not in TOOL_LISTS:
        return
    for index, entry in enumerate(list_at(data, TOOL_LISTS[kind])):
        if isinstance(entry, str):
            yield (*TOOL_LISTS[kind], index), entry
    if kind == "run_config" and isinstance(entry := dig(data, _SINGLE_MCP_TOOL), str):
        yield _SINGLE_MCP_TOOL, entry


def given_entries(kind: str, data: Any) -> Iterator[tuple[Pointer, str]]:
    """Of a run config, Kiln reads the list or the single reference, as its type says, and drops the other."""
    is_mcp = kind == "run_config" and dig(data, ("run_config_properties", "type")) == "mcp"
    for pointer, entry in tool_entries(kind, data):
        if is_mcp == (pointer == _SINGLE_MCP_TOOL):
            yield pointer, entry


def offered_tools(config: Artifact) -> list[tuple[Pointer, ToolId]]:
    """The tools and skills that a run config gives to its model. One of the type `mcp` has no model."""
    if dig(config.data, ("run_config_properties", "type")) == "mcp":
        return []
    entries = (pair for pair in tool_entries(config.kind, config.data) if pair[0] != _SINGLE_MCP_TOOL)
    return [(pointer, tool_id) for pointer, entry in entries if (tool_id := parse_tool_id(entry))]


def with_parents(project: Project, kind: str, parent_kind: str) -> Iterator[tuple[Artifact, Artifact | None]]:
    """Each file of a kind, with the one in whose folder it lies: a run config's task, or a judge's eval."""
    parents = {parent(related.path): related for related in project.related if related.kind == parent_kind}
    for artifact in (*project.artifacts, *project.related):
        if artifact.kind == kind:
            yield artifact, parents.get(parent(parent(parent(artifact.path))))


def allowed_calls(project: Project, artifact: Artifact) -> list[AllowedCall]:
    entries = tool_entries(artifact.kind, artifact.data)
    callees = [callee for pointer, entry in entries if (callee := _resolve(project, pointer, entry))]
    # Only code makes calls that are held to a schema, and finding a server's may mean parsing its program.
    return [_with_served_schema(project, callee) for callee in callees] if artifact.sources else callees


def callable_tools(project: Project) -> list[AllowedCall]:
    """All that an allowlist could name, or does. An archived tool counts only if one does."""
    entries = dict.fromkeys(BUILT_INS)
    for artifact in (*project.artifacts, *project.related):
        if artifact.kind in ("code_tool", "code_judge"):
            entries |= dict.fromkeys(entry for _, entry in tool_entries(artifact.kind, artifact.data))
        entries |= dict.fromkeys(_tool_ids_of(project, artifact))
    callees = (_resolve(project, (), entry) for entry in entries)
    return [_with_served_schema(project, each) for each in callees if each and each.found and each.name]


def _tool_ids_of(project: Project, artifact: Artifact) -> list[str]:
    """The entries by which an allowlist can name a live artifact, or the tools that it serves."""
    if artifact.id is None or artifact.archived:
        return []
    if prefix := _PREFIXES.get(artifact.kind):
        return [prefix + artifact.id]
    if artifact.kind == SERVER and artifact.function_name:
        return [f"kiln_task::{artifact.id}"]
    if artifact.kind == SERVER:
        return [served_id(artifact, name) for name in known_tools(project, artifact).tools]
    return []


def callable_by_name(project: Project) -> dict[str, AllowedCall]:
    """What new code could call: each name that only one live tool has."""
    named = grouped((callee.name or "", callee) for callee in callable_tools(project) if not callee.archived)
    return {name: callees[0] for name, callees in named.items() if len(callees) == 1}


def _resolve(project: Project, pointer: Pointer, entry: str) -> AllowedCall | None:
    tool_id = parse_tool_id(entry)
    if tool_id is None or tool_id.family in ("skill", "unmanaged"):
        return None
    if tool_id.family == "builtin":
        return AllowedCall(entry, pointer, *BUILT_INS[entry], takes_any_keyword=entry.endswith("_numbers"))
    if tool_id.key:
        targets = project.with_key(tool_id.key)
    else:
        targets = project.related_with_key(f"rag_config:{tool_id.target}")
    is_served = tool_id.family == "mcp"
    if not targets:
        return AllowedCall(
            entry, pointer, tool_id.name, found=_is_unparsed(project, tool_id.target), is_served=is_served
        )
    target = targets[0]
    name, schema = _name_and_schema(project, tool_id, target)
    # Most servers pass over an argument that their schema does not forbid.
    is_open = is_served or any(re.search(r"def run\([^)]*\*\*", source.text) for source in target.sources)
    call = AllowedCall(entry, pointer, name, schema, True, target.archived, is_open, tool_id.key, is_served)
    if target.sources:
        call = call._replace(code=target.sources[0].text)
    if target.archived:
        call = call._replace(successor=successor_of(project, target))
    return call


def _name_and_schema(project: Project, tool_id: ToolId, target: Artifact) -> tuple[str | None, Any]:
    if tool_id.family == "rag":
        return text_at(target.data, "tool_name"), RAG_SCHEMA
    if tool_id.family == "task":
        return target.function_name, task_schema(project, target)
    if tool_id.family == "mcp":
        # It counts as found whatever the pin says, or a pin could hide it from a review.
        return tool_id.name, None
    return target.function_name, target.schema


def _with_served_schema(project: Project, call: AllowedCall) -> AllowedCall:
    servers = project.with_key(call.key or "") if call.is_served else ()
    if not servers:
        return call
    listed = known_tools(project, servers[0]).tools.get(call.name or "", {})
    return call._replace(schema=listed.get("inputSchema"), reply_schema=listed.get("outputSchema"))


def successor_of(project: Project, tool: Artifact) -> str | None:
    """Kiln's app lets only one live tool have a function name."""
    live = [other for other in project.in_family(project.family_of(tool)) if not other.archived]
    live = [other for other in live if other.function_name == tool.function_name] or live
    return live[0].id if len(live) == 1 else None


def _is_unparsed(project: Project, id: str) -> bool:
    """Whether the id seems to be that of a file that does not parse, which is not its callers' fault."""
    return any(basename(artifact.folder or "").startswith(f"{id} - ") for artifact in project.unidentified)


def task_schema(project: Project, server: Artifact) -> Any:
    tasks = project.related_with_key(f"task:{dig(server.data, ('properties', 'task_id'))}")
    if not tasks:
        return None
    text = text_at(tasks[0].data, "input_json_schema")
    try:
        return parse_json(tasks[0].path, text) if text else PLAIN_TASK_SCHEMA
    except Refused:
        return None


def _project_file(project: Project) -> Artifact:
    return _document(project.tree, "project_file", join(project.root, layout.PROJECT_FILE), None)


def documents(
    tree: Tree,
    root: str,
    kind: str,
    steps: tuple[str, ...],
    file: str,
    failures: list[Unreadable] | None = None,
) -> list[Artifact]:
    """A folder that cannot be listed goes in `failures`. For `check`, the search for judges reports it."""
    folders = [
        folder for folder, _ in children(tree, root, steps, file, [] if failures is None else failures)
    ]
    tree.prefetch([join(folder, file) for folder in folders])
    return [_document(tree, kind, join(folder, file), folder) for folder in folders]


def _document(tree: Tree, kind: str, path: str, folder: str | None) -> Artifact:
    reading = Reading(tree)
    data = reading.json_object(path)
    return Artifact(
        kind=kind,
        id=text_at(data, "id"),
        name=text_at(data, "name") or basename(folder or path),
        path=path,
        behaviour={},
        files=reading.files,
        calls=artifact_keys([entry for _, entry in tool_entries(kind, data)]),
        problems=tuple(reading.problems),
        archived=dig(data, ("is_archived",)) is True,
        data=data,
    )


class Referrers:
    """The tools, judges, run configs and fine-tunes that name each artifact."""

    def __init__(self, project: Project) -> None:
        self._by_key: dict[str, list[Artifact]] = defaultdict(list)
        self._unparsed = []
        # Tests go with their tool, and a task used as a tool refers through its run config.
        for artifact in (*project.artifacts, *project.related):
            if artifact.kind not in TOOL_LISTS:
                continue
            for key in artifact.calls:
                self._by_key[key].append(artifact)
            if artifact.data is None:
                self._unparsed.append(artifact)

    def of(self, target: Artifact) -> list[Artifact]:
        """Includes each file that does not parse and mentions the id, or that cannot be read at all."""
        if target.id is None:
            return []
        mention = f"::{target.id}".encode("utf-8", "surrogatepass")
        unsure = [
            artifact
            for artifact in self._unparsed
            if mention in as_utf8(artifact.files.get(artifact.path, mention))
        ]
        return [other for other in (*self._by_key.get(target.key, ()), *unsure) if other is not target]


def describe(referrers: list[Artifact]) -> str:
    """Name the first few, for a message."""
    names = [
        f"{other.path} (unreadable)"
        if other.data is None
        else f"the {other.kind.replace('_', ' ')} {other.name}"
        for other in referrers
    ]
    return first_few(names)
