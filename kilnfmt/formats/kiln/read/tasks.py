"""A project's tasks, and the tools that each of their run configs gives."""

import re
from bisect import bisect
from collections.abc import Callable, Iterator

from kilnfmt.core.decoding import span
from kilnfmt.core.graph import grouped
from kilnfmt.core.model import SERVER, Artifact, Pointer
from kilnfmt.core.places import text_of
from kilnfmt.core.project import GivenTool, Project, RunConfig
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.tool_ids import parse_tool_id
from kilnfmt.formats.kiln.read.children import children, text_at, unlisted
from kilnfmt.formats.kiln.read.references import allowed_calls, documents, given_entries
from kilnfmt.trees.base import Unreadable, parent
from kilnfmt.trees.folded import FoldedTree

_LABELS = {"run_config": "run config", "finetune": "fine-tune"}
_FAMILIES = {
    "builtin": "built-in",
    "code": "code tool",
    "mcp": "MCP tool",
    "rag": "RAG search",
    "skill": "skill",
    "task": "task tool",
}


def all_documents(view: FoldedTree, root: str, kind: str, step: str, file: str) -> list[Artifact]:
    """Each `root/step/*/file`, however it is spelt. A folder that cannot be listed is one with a problem."""
    failures: list[Unreadable] = []
    found = documents(view, root, kind, (step,), file, failures)
    return [document._replace(folder=parent(document.path)) for document in found] + unlisted(kind, failures)


def tasks_in(project: Project) -> list[Artifact]:
    return all_documents(FoldedTree(project.tree), project.root, "task", "tasks", "task.kiln")


def tasks_view(project: Project) -> FoldedTree:
    """For reading below the tasks. Twins among their folders come to light only by listing those."""
    view = FoldedTree(project.tree)
    children(view, project.root, ("tasks",), "task.kiln", [])
    return view


def _configs_of(view: FoldedTree, task: Artifact) -> Iterator[tuple[str, Artifact]]:
    """Its run configs and fine-tunes, each with the word for its kind."""
    if task.folder is None:
        return
    for kind, (step, file) in layout.CONFIGS.items():
        for config in all_documents(view, task.folder, kind, step, file):
            yield _LABELS[kind], config


def line_finder(document: Artifact) -> Callable[[Pointer], int]:
    """For many values of one file, where `json_line` would read it again for each."""
    text = text_of(document, document.path)
    ends = [end.start() for end in re.finditer(r"\r\n?|\n", text)]
    return lambda pointer: bisect(ends, span(text, pointer)[0]) + 1


def run_configs(project: Project) -> list[RunConfig]:
    view = tasks_view(project)
    found = []
    servers = grouped(
        (text_at(server.fields.get("properties"), "run_config_id"), server)
        for server in project.artifacts
        if server.kind == SERVER and text_at(server.data, "type") == "kiln_task"
    )
    for task in project.tasks:
        # A fine-tune is named by several ids, its own last.
        default = (text_at(task.data, "default_run_config_id") or "").rpartition("::")[2]
        for label, config in _configs_of(view, task):
            tools = list(_tools(project, config))
            run_by = servers.get(config.id, ()) if config.id else ()
            found.append(RunConfig(config, label, task, tools, config.id == default, run_by))
    return found


def _tools(project: Project, config: Artifact) -> Iterator[GivenTool]:
    calls = {call.pointer: call for call in allowed_calls(project, config)}
    line_of = line_finder(config)
    for pointer, entry in given_entries(config.kind, config.data):
        tool_id = parse_tool_id(entry)
        kind = _FAMILIES.get(tool_id.family if tool_id else "", "tool")
        tool = GivenTool(entry, entry, kind, pointer, line_of(pointer), found=False)
        if call := calls.get(pointer):
            # An id that only seems to be that of an unreadable file has neither a key nor a schema.
            is_found = bool(call.key or call.schema)
            tool = tool._replace(
                is_served=call.is_served,
                name=call.name or entry,
                found=is_found,
                archived=call.archived,
                key=call.key,
            )
        elif tool_id and tool_id.family == "skill":
            tool = tool._replace(is_callable=False)
            if skills := project.related_with_key(f"skill:{tool_id.target}"):
                tool = tool._replace(name=skills[0].name, found=True, archived=skills[0].archived)
        yield tool
