"""Make an artifact of each node that runs code or commands: its identity, and what an approval covers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from kilnfmt.core.decoding import Refused
from kilnfmt.core.model import Artifact, Pointer, Problem, Source
from kilnfmt.formats.n8n.names import KIND, NODE_KIND
from kilnfmt.formats.n8n.node import DEFAULTS, CodeTool
from kilnfmt.formats.n8n.workflows import (
    AI_NODES,
    BASE_NODES,
    CODE_TOOL,
    Node,
    Workflow,
    settings_of,
    tool_name,
    workflows_anywhere,
    workflows_in,
)
from kilnfmt.trees.base import basename

_Places = dict[Pointer, str]
"""The parameters that hold code, each with its language."""

_SCRIPT: _Places = {("jsCode",): "javascript", ("pythonCode",): "python"}
_FUNCTION: _Places = {("functionCode",): "javascript"}
_COMMAND: _Places = {("command",): "shell"}
_SORTING: _Places = {("code",): "javascript"}
_WORKFLOW: _Places = {("workflowJson",): "workflow"}
_LANGCHAIN: _Places = {
    ("code", "execute", "code"): "javascript",
    ("code", "supplyData", "code"): "javascript",
}

EXECUTE_COMMAND = f"{BASE_NODES}executeCommand"
SSH = f"{BASE_NODES}ssh"
RUN_WORKFLOWS = (f"{BASE_NODES}executeWorkflow", f"{AI_NODES}toolWorkflow", f"{AI_NODES}retrieverWorkflow")
_CODE_BY_TYPE: dict[str, _Places] = {
    f"{BASE_NODES}code": _SCRIPT,
    f"{BASE_NODES}aiTransform": _SCRIPT,
    f"{BASE_NODES}function": _FUNCTION,
    f"{BASE_NODES}functionItem": _FUNCTION,
    f"{AI_NODES}code": _LANGCHAIN,
    EXECUTE_COMMAND: _COMMAND,
    SSH: _COMMAND,
}
_SORT_BY_CODE = (f"{BASE_NODES}sort", f"{BASE_NODES}itemLists")
# Nothing is known of a community node but the names of its parameters.
_IN_COMMUNITY_NODES: _Places = {
    **_SCRIPT,
    **_FUNCTION,
    **_COMMAND,
    **{(name,): "unknown" for name in ("code", "customCode", "script", "scriptCode")},
}
_SUFFIXES = {"javascript": ".js", "python": ".py", "shell": ".sh", "workflow": ".json", "unknown": ""}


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
    from kilnfmt.core.decoding import decode_leniently, line_and_column, span

    text = decode_leniently(path, data)
    place = line_and_column(text, span(text, tool.at(tool.code_key))[0])
    return Problem("invalid-metadata", path, message, "export the workflow from n8n again", *place)


def plain_type(node_type: object) -> str:
    """n8n offers many a node to agents under its type with "Tool" added."""
    return str(node_type).removesuffix("Tool")


def runs_code(node: Node) -> bool:
    return _code_places(node) is not None


def _code_places(node: Node) -> _Places | None:
    """None for a node that runs no code."""
    node_type = plain_type(node.get("type"))
    parameters = _parameters(node)
    if node.get("type") == CODE_TOOL:
        return None
    if node_type in _CODE_BY_TYPE:
        return _CODE_BY_TYPE[node_type]
    if node_type in _SORT_BY_CODE:
        return _SORTING if "code" in parameters else None
    if node_type in RUN_WORKFLOWS:
        # A workflow from n8n's database is exported, and so approved, by itself.
        return _WORKFLOW if parameters.get("source", "database") != "database" else None
    has_code = any(isinstance(_value_at(parameters, place), str) for place in _IN_COMMUNITY_NODES)
    return _IN_COMMUNITY_NODES if has_code and _is_community(node_type) else None


def _is_community(node_type: str) -> bool:
    if node_type.startswith((BASE_NODES, AI_NODES)):
        return False
    return "n8n-nodes-" in node_type or node_type.startswith("CUSTOM.")


def node_artifact(path: str, data: bytes, id: str, workflow: Workflow, pointer: Pointer) -> Artifact:
    """For a node that runs code and is no Code Tool. The artifact's `data` is its place in the file."""
    node = workflow.nodes[pointer]
    parameters = node.get("parameters", {})
    sources = []
    computed = []
    for place, language in (_code_places(node) or {}).items():
        code = _value_at(parameters, place)
        if not isinstance(code, str):
            continue
        name = ".".join(map(str, place)) + _SUFFIXES[language]
        sources.append(Source(name, path, code.removeprefix("="), language, (*pointer, "parameters", *place)))
        parameters = _without(parameters, place)
        if code.startswith("=") and "{{" in code:
            computed.append(place[0])
    behaviour = {"type": node["type"], "node": settings_of(node), "parameters": parameters}
    if computed:
        behaviour["expressions"] = computed
    if agents := workflow.agent_types(node):
        # A model then knows it by its name, and may fill in its parameters.
        behaviour |= {"connected_to": agents, "name": node["name"]}
    description = _value_at(parameters, ("toolDescription",))
    return Artifact(
        kind=NODE_KIND,
        id=id,
        name=str(node.get("name") or node["type"]),
        path=path,
        behaviour=behaviour,
        files={path: data},
        sources=tuple(sources),
        description=description if isinstance(description, str) else "",
        data=pointer,
    )


def _parameters(node: Node) -> dict[str, Any]:
    parameters = node.get("parameters")
    return parameters if isinstance(parameters, dict) else {}


def _value_at(value: Any, place: Pointer) -> Any:
    for step in place:
        value = value.get(step) if isinstance(value, dict) else None
    return value


def _without(fields: dict[Any, Any], place: Pointer) -> dict[Any, Any]:
    first, rest = place[0], place[1:]
    if rest:
        return fields | {first: _without(fields[first], rest)}
    return {key: value for key, value in fields.items() if key != first}
