"""Say who may call whom: for one tool, or for all."""

from collections.abc import Sequence
from typing import NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.core.lookup import find_all, find_one
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.schema import PYTHON_TYPES
from kilnfmt.core.shapes import Shape, Shapes, known_arguments
from kilnfmt.core.tasks import GivenTool, RunConfig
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
        project, artifact = item.status.project, item.artifact
        self.signature, self.description = _signature(artifact), artifact.description
        callers = [*project.callers(artifact), *(a for a in project.related if artifact.key in a.calls)]
        self.callers = [_label(project, a) for a in callers if a.part_of is None and a is not artifact]
        self.tasks, self.last_result = project.tasks_given(artifact), last_result(item)
        self.callees = [_label(project, a) for a in project.callees(artifact) if a is not artifact]
        # One server may provide several tools, and the code calls those by their own names.
        self.callees += [
            f"{c.name} (MCP tool)" for c in project.allowed_calls(artifact) if c.found and c.is_served
        ]
        self.callees += _outside_callees(project, artifact)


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


_Thing = Artifact | RunConfig | GivenTool | str
"""A given tool is one of a server's. A string is the label of what calls nothing and is no artifact."""


def _add_project(nodes: list[GraphNode], project: Project, start: Artifact | None) -> None:
    def targets(thing: _Thing) -> Sequence[_Thing]:
        if isinstance(thing, str):
            return ()
        if isinstance(thing, GivenTool):
            return project.with_key(thing.key or "")
        if isinstance(thing, RunConfig):
            return [one for tool in thing.tools for one in _given(project, tool)]
        if configs := project.runs(thing):
            return configs
        callees = [callee for callee in project.callees(thing) if callee is not thing]
        return [*callees, *_outside_callees(project, thing)]

    def key(thing: _Thing) -> object:
        if isinstance(thing, GivenTool):
            return thing.key, thing.name
        return thing if isinstance(thing, str) else id(thing)

    roots = (*(artifact for artifact in project.artifacts if artifact.part_of is None), *project.tasks)
    starts: list[_Thing] = [root for root in roots if root is start]
    if start is None:
        starts += [root for root in roots if not project.format.is_grant(root.kind)]
    starts += [config for config in project.run_configs if config.file is start]
    things = list(walk(starts, targets, key))
    numbers = {key(thing): number for number, thing in enumerate(things, len(nodes))}
    for thing in things:
        label = thing if isinstance(thing, str) else _label(project, thing)
        nodes.append(GraphNode(label, list(dict.fromkeys(numbers[key(target)] for target in targets(thing)))))


def _given(project: Project, tool: GivenTool) -> Sequence[_Thing]:
    if tool.key:
        return [tool] if tool.is_served else project.with_key(tool.key)
    if not tool.found:
        return [f"{tool.id} (missing)"]
    kind = "provided by the host" if tool.is_callable else tool.kind
    return [f"{tool.name} ({kind}{', archived' * tool.archived})"]


def _label(project: Project, artifact: Artifact | RunConfig | GivenTool) -> str:
    if isinstance(artifact, GivenTool):
        return f"{artifact.name} ({artifact.kind})"
    if isinstance(artifact, RunConfig):
        notes = [
            artifact.kind,
            *["default"] * artifact.is_default,
            *["unreadable"] * bool(artifact.file.problems),
        ]
        return f"{artifact.file.name} ({', '.join(notes)})"
    kind = project.format.kinds.get(artifact.kind)
    notes = [] if kind and kind.goes_unsaid else [label_of(artifact.kind)]
    notes += ["archived"] if artifact.archived else []
    name = artifact.function_name or artifact.name
    return f"{name} ({', '.join(notes)})" if notes else name


def _outside_callees(project: Project, artifact: Artifact) -> list[str]:
    """Labels for what the artifact may call that is no artifact of the project."""
    return [
        f"{callee.name} (provided by the host)"
        if callee.found and callee.name
        else f"{callee.entry} (missing)"
        for callee in project.allowed_calls(artifact)
        if not (callee.key and project.with_key(callee.key))
    ]


def _signature(artifact: Artifact) -> str | None:
    """The call as the schema describes it."""
    if (shape := known_arguments(artifact.schema)) is None:
        return artifact.function_name and f"{artifact.function_name}(...)"
    parameters = (
        f"{name}: {_union(shapes)}{'' if name in shape.required else ' = ...'}"
        for name, shapes in shape.properties.items()
    )
    return f"{artifact.function_name}({', '.join(parameters)})"


def _union(shapes: Shapes) -> str:
    return " | ".join(dict.fromkeys(map(_type, shapes))) or "Never"


def _type(shape: Shape) -> str:
    if shape.values is not None:
        return " | ".join(map(repr, shape.values))
    if shape.type == "array":
        return f"list[{_union(shape.items)}]"
    return PYTHON_TYPES.get(shape.type, "Any")
