"""The nodes that run code or commands and are no Code Tool, and what an approval of one covers."""

from __future__ import annotations

from typing import Any

from kilnfmt.core.model import Artifact, Pointer, Source
from kilnfmt.formats.n8n.names import NODE_KIND
from kilnfmt.formats.n8n.workflows import AI_NODES, BASE_NODES, CODE_TOOL, Node, Workflow, settings_of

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
