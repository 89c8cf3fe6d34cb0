"""Small workflows, for the before and after of each n8n rule."""

import json
from typing import Any

from kilnfmt.check.rule import Example
from kilnfmt.formats.n8n.workflows import AI_NODES, CODE_TOOL

FILE = "workflow.json"
CITY: dict[str, Any] = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
_SANDBOX = {"kilnfmt.toml": 'n8n-profile = "sandbox"\n'}


def code(text: str, schema: Any = None, *, sandbox: bool = False, python: bool = False) -> Example:
    """A connected node with this code."""
    key = "pythonCode" if python else "jsCode"
    parameters: dict[str, Any] = {key: text}
    if python:
        parameters["language"] = "python"
    settings = _SANDBOX if sandbox else {}
    shown = {key: text} | settings
    if schema is not None:
        shown["inputSchema"] = json.dumps(schema)
        parameters |= {
            "specifyInputSchema": True,
            "schemaType": "manual",
            "inputSchema": shown["inputSchema"],
        }
    files = {FILE: _workflow([_node("Lookup", 1.3, parameters)])} | settings
    return Example(files, shown)


def parameters(*each: dict[str, Any], version: float = 1.3) -> Example:
    """A connected node for each set of parameters."""
    usual = {"jsCode": "return JSON.stringify(query);"}
    nodes = [_node(f"Lookup {number}", version, usual | own) for number, own in enumerate(each, 1)]
    shown = "\n".join(f'"parameters": {json.dumps(own)}' for own in each)
    return Example({FILE: _workflow(nodes)}, {FILE: shown})


def connections(*, connected: bool) -> Example:
    text = _workflow([_node("Lookup", 1.3, {"jsCode": "return query.trim();"})], connected)
    return Example({FILE: text}, {FILE: f'"connections": {json.dumps(json.loads(text)["connections"])}'})


def _node(name: str, version: float, own: dict[str, Any]) -> dict[str, Any]:
    described = {"description": "Looks something up."} | own
    return {"name": name, "type": CODE_TOOL, "typeVersion": version, "parameters": described}


def _workflow(tools: list[dict[str, Any]], connected: bool = True) -> str:
    agent = {"name": "Agent", "type": f"{AI_NODES}agent", "typeVersion": 2, "parameters": {}}
    link = {"ai_tool": [[{"node": "Agent", "type": "ai_tool", "index": 0}]]}
    links = {tool["name"]: link for tool in tools if connected}
    return json.dumps({"nodes": [agent, *tools], "connections": links}, indent=2)
