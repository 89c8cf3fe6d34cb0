"""One tool at a glance."""

from typing import Any

from kilnfmt.core.model import Artifact
from kilnfmt.core.paths import Paths
from kilnfmt.core.schema import PYTHON_TYPES
from kilnfmt.core.shapes import Shape, Shapes, TooComplex, arguments_of
from kilnfmt.formats.registry import label_of
from kilnfmt.report.graph import label, outside_callees
from kilnfmt.report.status import STATE_COLOURS, entry_json
from kilnfmt.report.terminal import Paint, visible
from kilnfmt.trust.status import Status


def tool_json(status: Status, artifact: Artifact) -> dict[str, Any]:
    project = status.project
    callers = [
        *project.callers(artifact),
        *(other for other in project.context if artifact.key in other.calls),
    ]
    callees = [label(project, callee) for callee in project.called_by(artifact) if callee is not artifact]
    for callee in project.callees(artifact):
        # One server may provide several tools, and the code calls those by their own names.
        if callee.found and callee.is_served:
            callees.append(f"{callee.name} (MCP tool)")
    return entry_json(status, status.entry(artifact), Paths(project.tree.root)) | {
        "signature": _signature(artifact),
        "description": artifact.description,
        "callers": [
            label(project, caller) for caller in callers if caller.part_of is None and caller is not artifact
        ],
        "callees": callees + outside_callees(project, artifact),
    }


def tool_text(status: Status, artifact: Artifact, paint: Paint) -> str:
    facts = tool_json(status, artifact)
    fields = {
        "signature": [facts["signature"]],
        "tells model": artifact.description.splitlines(),
        "id": [artifact.id],
        "path": [facts["path"]],
        "called by": facts["callers"] or ["nothing"],
        "may call": facts["callees"] or ["nothing"],
        "unreadable": facts["problems"],
        "digest": [facts["digest"]],
        "held up by": [
            f"{other.name}, which is not approved" for other in status.reaches_untrusted(artifact)
        ],
    }
    kind = label_of(artifact.kind) + (", archived" if artifact.archived else "")
    lines = [f"{paint(visible(artifact.name), 'bold')} ({kind})"]
    lines.append(f"  {'state':12} {paint(facts['state'], STATE_COLOURS[facts['state']])}")
    for title, values in fields.items():
        lines += [f"  {'' if n else title:12} {visible(v)}" for n, v in enumerate(filter(None, values))]
    return "\n".join(lines)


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
