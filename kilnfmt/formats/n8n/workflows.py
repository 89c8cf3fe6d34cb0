"""Find the workflows in a JSON document, and follow their connections."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from kilnfmt.core.graph import grouped
from kilnfmt.core.model import Pointer

BASE_NODES = "n8n-nodes-base."
AI_NODES = "@n8n/n8n-nodes-langchain."
CODE_TOOL = f"{AI_NODES}toolCode"
NEWEST_VERSION = 1.3
NAME_LENGTH = 64

# n8n's API and its template library wrap workflows in "data" or "workflow", at most this deep.
_WRAPPERS = 4
# The last version of each type of node whose tool is named by a parameter, not after the node.
_NAMED_BY_PARAMETER = {CODE_TOOL: 1.1, f"{AI_NODES}toolWorkflow": 2.1, f"{AI_NODES}toolVectorStore": 1}
# Many types of node take tools, community ones among them, so only those known not to are ruled out.
_TAKES_NO_TOOLS = (
    r"n8n-nodes-base\.(?!.*(?:Tool|[aA]gent))"
    r"|@n8n/n8n-nodes-langchain\.(?:lm|memory|embeddings|outputParser|chain|tool(?!Executor)|.*[cC]hatTrigger)"
)
# n8n and the model act on none of these, or (the name, the parameters) only in ways hashed apart.
_COSMETIC = frozenset({"id", "name", "position", "notes", "notesInFlow", "color", "type", "parameters"})

Node = dict[str, Any]


class Workflow:
    """`nodes` holds each node by its place in the document. Nothing in it is known to be well formed."""

    def __init__(self, fields: dict[str, Any], nodes: dict[Pointer, Any]) -> None:
        self.fields = fields
        self.nodes: dict[Pointer, Node] = {at: node for at, node in nodes.items() if isinstance(node, dict)}

    def named(self, name: object) -> list[Node]:
        return self._by_name.get(name, []) if isinstance(name, str) else []

    def targets(self, node: Node) -> list[str]:
        """The names that the node's tool output is connected to, whether or not there are such nodes."""
        outputs = _field(_field(self.fields.get("connections"), node.get("name")), "ai_tool")
        names = (_field(link, "node") for output in _items(outputs) for link in _items(output))
        return list(dict.fromkeys(name for name in names if isinstance(name, str)))

    def agents(self, node: Node) -> list[Node]:
        """The nodes that can call this one as a tool."""
        reached = (other for name in self.targets(node) for other in self.named(name)[:1])
        return [other for other in reached if not re.match(_TAKES_NO_TOOLS, str(other.get("type")))]

    def agent_types(self, node: Node) -> list[str]:
        """Hashed, so that renaming an agent is no change, while a link to an MCP trigger is one."""
        return sorted({str(agent.get("type")) for agent in self.agents(node)})

    def tools_called(self, name: str, agent: Node) -> list[Node]:
        """The enabled tools that an agent knows by this name."""
        return self._by_tool_name.get((name, agent["name"]), [])

    @cached_property
    def _by_name(self) -> dict[str, list[Node]]:
        return grouped((n["name"], n) for n in self.nodes.values() if isinstance(n.get("name"), str))

    @cached_property
    def _by_tool_name(self) -> dict[tuple[str | None, str], list[Node]]:
        enabled = (node for node in self.nodes.values() if not node.get("disabled"))
        return grouped(((tool_name(node), target), node) for node in enabled for target in self.targets(node))


def workflows_in(document: Any) -> Iterator[Workflow]:
    """One workflow, a list of them, or nodes copied from the canvas with or without their connections."""
    if _is_code_tool(document):
        if _lists_nodes(document):
            yield _workflow_at(document, ())
        yield Workflow({}, {(): document})
        return
    if isinstance(document, list) and any(map(_is_code_tool, document)):
        yield _loose_nodes(document)
    yield from _wrapped_workflows(document, ())


def _wrapped_workflows(value: Any, at: Pointer) -> Iterator[Workflow]:
    if _lists_nodes(value):
        yield _workflow_at(value, at)
    if len(at) >= _WRAPPERS:
        return
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _wrapped_workflows(item, (*at, index))
    elif isinstance(value, dict):
        for key in ("data", "workflow", "workflows", "workflowData"):
            yield from _wrapped_workflows(value.get(key), (*at, key))


def workflows_anywhere(value: Any, at: Pointer = ()) -> Iterator[tuple[Pointer, Workflow]]:
    """All that looks like nodes, however it is wrapped. What a workflow holds besides them is data."""
    if isinstance(value, list):
        if not at:
            yield at, _loose_nodes(value)
        for index, item in enumerate(value):
            yield from workflows_anywhere(item, (*at, index))
    elif not isinstance(value, dict):
        return
    elif _lists_nodes(value):
        yield at, _workflow_at(value, at)
    elif not at and "type" in value and "parameters" in value:
        yield at, Workflow({}, {(): value})
    else:
        for key, member in value.items():
            yield from workflows_anywhere(member, (*at, key))


def _lists_nodes(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("nodes"), list)


def _workflow_at(fields: dict[str, Any], at: Pointer) -> Workflow:
    return Workflow(fields, {(*at, "nodes", index): node for index, node in enumerate(fields["nodes"])})


def _loose_nodes(document: list[Any]) -> Workflow:
    return Workflow({}, {(index,): node for index, node in enumerate(document)})


def settings_of(node: Node) -> dict[str, Any]:
    """All but its parameters that bears on how it runs. This is hashed."""
    settings = {key: value for key, value in node.items() if key not in _COSMETIC}
    return settings | {"typeVersion": version_of(node), "disabled": bool(node.get("disabled"))}


def version_of(node: Node) -> float:
    version = node.get("typeVersion")
    return version if isinstance(version, int | float) else NEWEST_VERSION


def is_named_by_parameter(node: Node) -> bool:
    return version_of(node) <= _NAMED_BY_PARAMETER.get(str(node.get("type")), 0)


def tool_name(node: Node) -> str | None:
    """What a model calls the node, if that can be told from the file."""
    kind = str(node.get("type"))
    if is_named_by_parameter(node):
        name = _field(node.get("parameters"), "name")
        return plain_text(name) if isinstance(name, str) else None
    if not isinstance(node.get("name"), str) or not (kind in _NAMED_BY_PARAMETER or kind.endswith("Tool")):
        return None
    name = re.sub(r"[^a-zA-Z0-9_-]+", "_", node["name"])
    return name if len(name) <= NAME_LENGTH else name[:NAME_LENGTH].rstrip("_-")


def plain_text(parameter: str) -> str | None:
    """A parameter's text, or None if n8n works it out on each run. A leading "=" marks an expression."""
    return None if parameter.startswith("=") and "{{" in parameter else parameter.removeprefix("=")


def _is_code_tool(value: Any) -> bool:
    return _field(value, "type") == CODE_TOOL and "parameters" in value


def _field(holder: Any, key: Any) -> Any:
    return holder.get(key) if isinstance(holder, dict) and isinstance(key, str) else None


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
