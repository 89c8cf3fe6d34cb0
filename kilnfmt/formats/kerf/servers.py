"""Read mcp.json, which Kerf hands whole to the program that calls the model."""

from typing import Any

from kilnfmt.core.decoding import Reading
from kilnfmt.core.model import Artifact
from kilnfmt.formats.kerf import layout
from kilnfmt.trees.base import Tree, join

# A server is described under Kiln's keys, so that every job shows both alike.
_KILN_KEYS = {
    "command": "command",
    "args": "args",
    "env": "env_vars",
    "url": "server_url",
    "headers": "headers",
}


def read_servers(tree: Tree, root: str) -> list[Artifact]:
    """One artifact for each server. A file with none that can be read is one artifact itself."""
    reading, path = Reading(tree), join(root, layout.SERVERS_FILE)
    data = reading.json_object(path)
    whole = Artifact(
        kind="kerf_file",
        id=layout.SERVERS_FILE,
        name=layout.SERVERS_FILE,
        path=path,
        behaviour=data or {},
        files=reading.files,
        problems=tuple(reading.problems),
    )
    servers = (data or {}).get("mcpServers")
    if not (isinstance(servers, dict) and servers and all(isinstance(s, dict) for s in servers.values())):
        return [whole]
    rest = {key: value for key, value in whole.behaviour.items() if key != "mcpServers"}
    return [
        whole._replace(
            kind="tool_server",
            id=f"{layout.SERVERS_FILE}#{name}",
            name=name,
            behaviour=_behaviour(name, server, rest),
        )
        for name, server in servers.items()
    ]


def _behaviour(name: str, server: dict[str, Any], rest: dict[str, Any]) -> dict[str, Any]:
    other = {key: value for key, value in server.items() if key not in _KILN_KEYS}
    return {
        "name": name,
        "type": "remote_mcp" if "url" in server and "command" not in server else "local_mcp",
        "properties": {_KILN_KEYS[key]: value for key, value in server.items() if key in _KILN_KEYS},
        **({"other_keys": other} if other else {}),
        **({"rest_of_file": rest} if rest else {}),
    }
