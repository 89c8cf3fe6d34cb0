"""Give each node of a file that runs code its identity, and say what an approval of a Code Tool covers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from kilnfmt.core.decoding import Refused
from kilnfmt.core.model import Artifact, Problem, Source
from kilnfmt.formats.n8n.code_nodes import node_artifact, runs_code
from kilnfmt.formats.n8n.names import KIND
from kilnfmt.formats.n8n.node import DEFAULTS, CodeTool
from kilnfmt.formats.n8n.workflows import (
    CODE_TOOL,
    Workflow,
    settings_of,
    tool_name,
    workflows_anywhere,
    workflows_in,
)
from kilnfmt.trees.base import basename


def artifacts_in(path: str, data: bytes, document: Any) -> list[Artifact]:
    artifacts = []
    for label, workflow in _labelled_workflows(document):
        prefix = f"{basename(path)}#{label}/" if label else f"{basename(path)}#"
        tools = {at: node for at, node in workflow.nodes.items() if node.get("type") == CODE_TOOL}
        for at, own in zip(tools, _labels(list(tools.values())), strict=True):
            artifacts.append(_tool_artifact(path, data, prefix + own, CodeTool(workflow, at)))
        others = {at: node for at, node in workflow.nodes.items() if runs_code(node)}
        for at, own in zip(others, _labels(list(others.values())), strict=True):
            artifacts.append(node_artifact(path, data, prefix + own, workflow, at))
    return artifacts


def _labelled_workflows(document: Any) -> Iterator[tuple[str, Workflow]]:
    """The labels go into stored ids, so those of the usual shapes depend on no workflow found elsewhere."""
    usual = list(workflows_in(document))
    labels = _labels([each.fields for each in usual]) if len(usual) > 1 else [""] * len(usual)
    yield from zip(labels, usual, strict=True)
    seen = {at for workflow in usual for at in workflow.nodes}
    for at, workflow in workflows_anywhere(document):
        if seen.isdisjoint(workflow.nodes):
            yield "/".join(map(str, at)), workflow


def _labels(items: Sequence[dict[str, Any]]) -> list[str]:
    """Each item's id, or failing that its name: neither changes when the items are reordered."""
    ids = Counter(str(item.get("id") or "") for item in items)
    labels: dict[str, None] = {}
    for index, item in enumerate(items):
        own = str(item.get("id") or "")
        label = own if own and ids[own] == 1 else str(item.get("name") or "unnamed")
        while label in labels:
            label += f"~{index}"
        labels[label] = None
    return list(labels)


def _tool_artifact(path: str, data: bytes, id: str, tool: CodeTool) -> Artifact:
    name = tool.node.get("name")
    if not (isinstance(name, str) and name):
        name = "Code Tool"
    description = tool.parameters["description"]
    artifact = Artifact(
        kind=KIND,
        id=id,
        name=name,
        path=path,
        behaviour=_tool_behaviour(tool),
        files={path: data},
        function_name=tool_name(tool.node) or None,
        description=description.removeprefix("=") if isinstance(description, str) else "",
        schema=tool.schema,
        data=tool,
    )
    code = tool.parameters[tool.code_key]
    if not isinstance(tool.node.get("parameters", {}), dict):
        fault = "`parameters` must be an object"
    elif not isinstance(code, str):
        fault = f"`{tool.code_key}` must be a string"
    else:
        role, language = ("code.py", "python") if tool.is_python else ("code.js", "javascript")
        source = Source(role, path, code.removeprefix("="), language, tool.at(tool.code_key))
        return artifact._replace(sources=(source,))
    return artifact._replace(problems=(_problem(path, data, tool, f"{name}: {fault}"),))


def _tool_behaviour(tool: CodeTool) -> dict[str, Any]:
    behaviour = {
        "name": tool_name(tool.node) or tool.parameters["name"],
        "description": tool.parameters["description"],
        "language": tool.parameters["language"],
        "connected_to": tool.workflow.agent_types(tool.node),
        "node": settings_of(tool.node),
    }
    if tool.has_schema:
        as_text = tool.is_computed(tool.schema_key) or isinstance(tool.schema_json, Refused)
        behaviour[tool.schema_key] = tool.parameters[tool.schema_key] if as_text else tool.schema_json
    if tool.is_computed(tool.code_key):
        behaviour["code_is_expression"] = True
    if unknown := {key: value for key, value in tool.written.items() if key not in DEFAULTS}:
        behaviour["parameters"] = unknown
    return behaviour


def _problem(path: str, data: bytes, tool: CodeTool, message: str) -> Problem:
    from kilnfmt.core.decoding import decode_leniently, line_and_column
    from kilnfmt.core.positions import span

    text = decode_leniently(path, data)
    place = line_and_column(text, span(text, tool.at(tool.code_key))[0])
    return Problem("invalid-metadata", path, message, "export the workflow from n8n again", *place)
