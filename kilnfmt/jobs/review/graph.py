"""Say who may call whom: for one tool, or for all."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.core.lookup import find_all, find_one
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import GivenTool, Project, RunConfig
from kilnfmt.core.schema import PYTHON_TYPES
from kilnfmt.core.shapes import Shape, Shapes, known_arguments
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where, projects_for
from kilnfmt.formats.registry import label_of
from kilnfmt.run.last_result import last_result
from kilnfmt.trust.status import Item, Status


class GraphNode(NamedTuple):
    """One thing that calls or is called."""

    label: str
    targets: list[int]
    """What it may call, by index in the list of nodes."""


class ToolDetails(Item):
    """An item, with how it is called, by what, and what it calls."""

    JSON_KEYS = (*Item.JSON_KEYS, "signature", "description", "callers", "callees", "tasks", "last_result")

    def __init__(self, item: Item) -> None:
        super().__init__(item.status, item.artifact, item.state, item.digest, item.record)
        project = item.status.project
        artifact = item.artifact
        self.signature = _signature(project, artifact)
        self.description = artifact.description
        self.callers = _caller_labels(project, artifact)
        self.callees = _callee_labels(project, artifact)
        self.tasks = project.tasks_given(artifact)
        self.last_result = last_result(item)


def _caller_labels(project: Project, artifact: Artifact) -> list[str]:
    callers = [
        *project.callers(artifact),
        *(other for other in project.related if artifact.key in other.calls),
    ]
    return [
        _label(project, caller) for caller in callers if caller.part_of is None and caller is not artifact
    ]


def _callee_labels(project: Project, artifact: Artifact) -> list[str]:
    labels = [_label(project, callee) for callee in project.callees(artifact) if callee is not artifact]
    # One server may provide several tools, and the code calls those by their own names.
    for call in project.allowed_calls(artifact):
        if call.found and call.is_served:
            labels.append(f"{call.name} (MCP tool)")
    return labels + _outside_callees(project, artifact)


def show_tool(project: Where, tool: str) -> ToolDetails:
    """A tool's signature, callers, callees and trust state."""
    found, artifact = find_one(projects_for(project, [tool]), tool)
    return ToolDetails(Status(found).item(artifact))


def call_graph(path: Where = None, *, tool: str | None = None) -> list[GraphNode]:
    """All tasks and all that can run, or all that one `tool`, task or run config reaches."""
    projects = projects_for(path, [tool] if tool else [])
    start = _start(projects, tool) if tool else None
    nodes: list[GraphNode] = []
    for project in projects:
        _add_project(nodes, project, start)
    return nodes


def _start(projects: Sequence[Project], name: str) -> Artifact:
    """The tool of that name, or else the task or run config. With neither, the error is about tools."""
    try:
        find_all(projects, name)
    except KilnfmtError as error:
        projects = [
            Project(p.format, p.tree, p.root, [*p.tasks, *(config.file for config in p.run_configs)])
            for p in projects
        ]
        try:
            find_all(projects, name)
        except KilnfmtError:
            raise error from None
    return find_one(projects, name)[1]


_Node = Artifact | RunConfig | GivenTool | str
"""A given tool is one of a server's. A string is the label of what calls nothing and is no artifact."""


def _add_project(nodes: list[GraphNode], project: Project, start: Artifact | None) -> None:
    reached = list(walk(_roots(project, start), partial(_targets, project), _key))
    numbers = {_key(node): number for number, node in enumerate(reached, len(nodes))}
    for node in reached:
        targets = dict.fromkeys(numbers[_key(target)] for target in _targets(project, node))
        nodes.append(GraphNode(_label(project, node), list(targets)))


def _roots(project: Project, start: Artifact | None) -> Sequence[_Node]:
    whole = [*(artifact for artifact in project.artifacts if artifact.part_of is None), *project.tasks]
    if start is None:
        return [artifact for artifact in whole if not project.format.is_grant(artifact.kind)]
    configs = [config for config in project.run_configs if config.file is start]
    return [*(artifact for artifact in whole if artifact is start), *configs]


def _targets(project: Project, node: _Node) -> Sequence[_Node]:
    if isinstance(node, str):
        return ()
    if isinstance(node, GivenTool):
        return project.with_key(node.key or "")
    if isinstance(node, RunConfig):
        return [target for tool in node.tools for target in _given(project, tool)]
    if configs := project.runs(node):
        return configs
    callees = [callee for callee in project.callees(node) if callee is not node]
    return [*callees, *_outside_callees(project, node)]


def _key(node: _Node) -> object:
    if isinstance(node, GivenTool):
        return node.key, node.name
    return node if isinstance(node, str) else id(node)


def _given(project: Project, tool: GivenTool) -> Sequence[_Node]:
    if tool.key:
        return [tool] if tool.is_served else project.with_key(tool.key)
    if not tool.found:
        return [f"{tool.id} (missing)"]
    notes = "provided by the host" if tool.is_callable else tool.kind
    if tool.archived:
        notes += ", archived"
    return [f"{tool.name} ({notes})"]


def _label(project: Project, node: _Node) -> str:
    if isinstance(node, str):
        return node
    if isinstance(node, GivenTool):
        return f"{node.name} ({node.kind})"
    if isinstance(node, RunConfig):
        return _run_config_label(node)
    kind = project.format.kinds.get(node.kind)
    notes = [] if kind and kind.goes_unsaid else [label_of(node.kind)]
    if node.archived:
        notes.append("archived")
    name = node.function_name or node.name
    return f"{name} ({', '.join(notes)})" if notes else name


def _run_config_label(config: RunConfig) -> str:
    notes = [config.kind]
    if config.is_default:
        notes.append("default")
    if config.file.problems:
        notes.append("unreadable")
    return f"{config.file.name} ({', '.join(notes)})"


def _outside_callees(project: Project, artifact: Artifact) -> list[str]:
    """Labels for what the artifact may call that is no artifact of the project."""
    labels = []
    for callee in project.allowed_calls(artifact):
        if callee.key and project.with_key(callee.key):
            continue
        if callee.found and callee.name:
            labels.append(f"{callee.name} (provided by the host)")
        else:
            labels.append(f"{callee.entry} (missing)")
    return labels


def _signature(project: Project, artifact: Artifact) -> str | None:
    """The call as the schema describes it, or as the one does that its host would derive."""
    derive = project.format.derive_schema
    return call_signature(artifact.function_name, derive(artifact) if derive else artifact.schema)


def call_signature(function: str | None, schema: object) -> str | None:
    if (shape := known_arguments(schema)) is None:
        return function and f"{function}(...)"
    parameters = (
        f"{name}: {_union(shapes)}{'' if name in shape.required else ' = ...'}"
        for name, shapes in shape.properties.items()
    )
    return f"{function}({', '.join(parameters)})"


def _union(shapes: Shapes) -> str:
    return " | ".join(dict.fromkeys(map(_type, shapes))) or "Never"


def _type(shape: Shape) -> str:
    if shape.values is not None:
        return " | ".join(map(repr, shape.values))
    if shape.type == "array":
        return f"list[{_union(shape.items)}]"
    return PYTHON_TYPES.get(shape.type, "Any")
