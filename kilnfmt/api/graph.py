"""Say who may call whom: for one tool, or for all."""

from typing import NamedTuple

from kilnfmt.core.lookup import find_one
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.schema import PYTHON_TYPES
from kilnfmt.core.shapes import Shape, Shapes, TooComplex, arguments_of
from kilnfmt.formats.discovery import Where, projects_for
from kilnfmt.formats.registry import label_of
from kilnfmt.trust.status import Item, Status


class GraphNode(NamedTuple):
    """One thing that calls or is called."""

    label: str
    targets: list[int]
    """What it may call, by index in the list of nodes."""


class ToolDetails(Item):
    """An item, with how it is called, by what, and what it calls."""

    JSON_KEYS = (*Item.JSON_KEYS, "signature", "description", "callers", "callees")

    def __init__(self, item: Item) -> None:
        super().__init__(item.status, item.artifact, item.state, item.digest, item.record)
        project, artifact = item.status.project, item.artifact
        self.signature, self.description = _signature(artifact), artifact.description
        callers = [*project.callers(artifact), *(a for a in project.related if artifact.key in a.calls)]
        self.callers = [_label(project, a) for a in callers if a.part_of is None and a is not artifact]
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
    """All that can run, or all that `tool` reaches, and whatever else those may call, such as built-ins."""
    projects = projects_for(path, [tool] if tool else [])
    start = find_one(projects, tool)[1] if tool else None
    nodes: list[GraphNode] = []
    for project in projects:
        artifacts = project.reach(
            a for a in project.artifacts if a.part_of is None and (not tool or a is start)
        )
        numbers: dict[object, int] = {id(artifact): len(nodes) + n for n, artifact in enumerate(artifacts)}
        nodes += [GraphNode(_label(project, artifact), []) for artifact in artifacts]
        for artifact in artifacts:
            targets = nodes[numbers[id(artifact)]].targets
            targets += [numbers[id(callee)] for callee in project.callees(artifact) if callee is not artifact]
            for other in _outside_callees(project, artifact):
                if other not in numbers:
                    numbers[other] = len(nodes)
                    nodes.append(GraphNode(other, []))
                targets.append(numbers[other])
    return nodes


def _label(project: Project, artifact: Artifact) -> str:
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
    try:
        shape = arguments_of(artifact.schema)
    except TooComplex:
        shape = None
    if shape is None:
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
