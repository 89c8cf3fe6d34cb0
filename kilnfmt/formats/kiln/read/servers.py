"""The MCP servers of a project, by the names that people type, and their pins.

A pin is a file beside a server's entry that records what the server tells a model of its tools.
It comes from the project and is in no digest, so it may only ever add findings.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from kilnfmt.core.command_line import launched
from kilnfmt.core.decoding import Refused, decode_leniently, parse_object, unreadable
from kilnfmt.core.graph import grouped
from kilnfmt.core.model import PIN, SERVER, Artifact, Problem
from kilnfmt.core.project import Project, ServedTools
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.model.layout import PIN_FILE
from kilnfmt.formats.kiln.model.tool_ids import parse_tool_id
from kilnfmt.formats.kiln.read.children import text_at
from kilnfmt.trees.base import Missing, Unreadable, fold, join

TRANSPORTS = {"local_mcp": "local", "remote_mcp": "remote"}
"""The types of entry that are MCP servers, and what a tool id calls each."""

HOME_FROM_KILN = "../../../"
"""The way to the home folder from the one in which Kiln starts a server."""

VERSION = 1
UPGRADE = "upgrade kilnfmt"
_AGAIN = "restore it from git, or write it again with `kilnfmt pin`"


def served_id(server: Artifact, name: str) -> str:
    return f"mcp::{TRANSPORTS[server.fields['type']]}::{server.id}::{name}"


def served_tool(project: Project, typed: str) -> tuple[Artifact, str] | None:
    """The server and the tool's name, if `typed` is SERVER:TOOL or the full id of such a tool."""
    if (tool_id := parse_tool_id(typed)) and tool_id.family == "mcp":
        typed = f"{tool_id.target}::{tool_id.name}"
    # No server's name can hold one of the separators, since Kiln forbids them all in names.
    parts = re.split(r"::|[:/.]", typed, maxsplit=1)
    if len(parts) < 2 or not parts[1]:
        return None
    server, tool = parts
    named = servers_called(project, server)
    named = [each for each in named if not each.archived] or named
    if len(named) > 1:
        raise KilnfmtError(f"{len(named)} servers are called `{server}`", f"give an id: {named[0].id}:{tool}")
    return (named[0], tool) if named else None


def servers_called(project: Project, typed: str) -> list[Artifact]:
    """By id, or else by name, whatever its case and punctuation."""
    servers = [a for a in project.artifacts if a.kind == SERVER and text_at(a.data, "type") in TRANSPORTS]
    if with_id := [server for server in servers if server.id == typed]:
        return with_id
    letters = _letters_of(typed)
    if not letters:
        return []
    return [server for server in servers if _letters_of(server.name) == letters]


def _letters_of(name: str) -> str:
    return re.sub(r"[\W_]", "", fold(name))


def command_here(properties: Mapping[str, Any], root: str) -> dict[str, Any]:
    """The `command`, `args` and `cwd` that do what Kiln would, but in this clone and from any folder."""
    if words := launched(properties):
        command, *args = map(os.path.expanduser, words)
        return {"command": command, "args": args, "cwd": root}
    command, *args = (
        os.path.expanduser(word.replace(HOME_FROM_KILN, "~/", 1)) if word.startswith(HOME_FROM_KILN) else word
        for word in (properties["command"], *properties.get("args", ()))
    )
    return {"command": command, "args": args}


def secret_variables(fields: dict[str, Any]) -> dict[str, str]:
    """For each secret, the variable of the user's that holds it."""
    if fields["type"] == "remote_mcp":
        keys = fields["properties"].get("secret_header_keys", ())
        return {key: key.upper().replace("-", "_") for key in keys}
    return {key: key for key in fields["properties"].get("secret_env_var_keys", ())}


def pin_path(server: Artifact) -> str:
    return join(server.folder or "", PIN_FILE)


def read_pins(project: Project) -> list[Artifact]:
    servers = [a for a in project.artifacts if a.kind == SERVER and a.folder]
    project.tree.prefetch(list(map(pin_path, servers)))
    pins = []
    for server in servers:
        try:
            pins.append(parse_pin(server, project.tree.read(pin_path(server))))
        except Missing:
            continue
        except Unreadable as error:
            pins.append(_blank(server)._replace(problems=(unreadable(error),)))
    return pins


def parse_pin(server: Artifact, content: bytes) -> Artifact:
    """Its `behaviour` has each tool by name. Of two with one name that is the first, as in Kiln."""
    pin = _blank(server)._replace(files={pin_path(server): content})
    try:
        data = parse_object(pin.path, decode_leniently(pin.path, content))
    except Refused as refusal:
        return pin._replace(problems=(refusal.problem._replace(hint=_AGAIN),))
    # What is not a sound pin is still searched for prompt injection and invisible characters.
    pin = pin._replace(data=data)
    version = data.get("version")
    if type(version) is int and version > VERSION:
        message = f"{PIN_FILE} is of version {version}, and this kilnfmt reads only version {VERSION}"
        return pin._replace(problems=(Problem("invalid-pin", pin.path, message, UPGRADE),))
    if fault := _fault(data):
        return pin._replace(problems=(Problem("invalid-pin", pin.path, f"in {PIN_FILE}, {fault}", _AGAIN),))
    return pin._replace(behaviour={tool["name"]: tool for tool in reversed(data["tools"])})


def known_tools(project: Project, server: Artifact) -> ServedTools:
    """By its pin or, with none, by the source of its program."""
    if pin := project.pin_of(server):
        return ServedTools(pin.behaviour, is_complete=not pin.problems)
    served = project.served_by(server) if text_at(server.data, "type") == "local_mcp" else None
    return served or ServedTools({}, is_complete=False)


def in_order(listing: Mapping[str, Any]) -> dict[str, Any]:
    """The pin of a server's instructions and tools, the same in whatever order it has sent them."""
    tools = [{"name": tool["name"]} | _sorted(tool) for tool in listing["tools"]]
    pin: dict[str, Any] = {"version": VERSION}
    if listing.get("instructions"):
        pin["instructions"] = listing["instructions"]
    pin["tools"] = sorted(tools, key=lambda tool: tool["name"])
    return pin


def pin_parts(pin: Mapping[str, Any]) -> dict[str, str]:
    """A text for each tool and each other key, so that a diff says whose lines it shows."""
    parts = []
    if pin.get("instructions"):
        parts.append(("instructions", pin["instructions"]))
    parts += [(f"tool {tool['name']}", tool) for tool in in_order(pin)["tools"]]
    parts += [(f"key {key}", pin[key]) for key in sorted(pin.keys() - {"version", "instructions", "tools"})]
    return {name: "".join(map(pin_text, values)) for name, values in grouped(parts).items()}


def pin_text(value: Any) -> str:
    """What draws nothing is written as an escape, so that it shows in any diff."""
    lines = json.dumps(value, indent=2, ensure_ascii=False).split("\n")
    return "".join(f"{line if line.isprintable() else ''.join(map(_escaped, line))}\n" for line in lines)


def _escaped(character: str) -> str:
    return character if character.isprintable() else json.dumps(character)[1:-1]


def _sorted(value: Any, key: str = "", is_data: bool = False) -> Any:
    """`key` is the keyword that holds `value`. Inside a default or the like, no key is a keyword."""
    is_data = is_data or key in ("default", "const", "examples")
    if isinstance(value, dict):
        are_names = key in ("properties", "patternProperties", "$defs", "definitions")
        return {name: _sorted(value[name], "" if are_names else name, is_data) for name in sorted(value)}
    if not isinstance(value, list):
        return value
    items = [_sorted(item, "", is_data or key == "enum") for item in value]
    # To a schema these are sets, and servers often make them from one.
    return sorted(items, key=json.dumps) if key in ("required", "enum", "type") and not is_data else items


def _blank(server: Artifact) -> Artifact:
    return Artifact(PIN, server.id, server.name, pin_path(server), {}, {}, folder=server.folder)


def _fault(data: dict[str, Any]) -> str | None:
    if type(data.get("version")) is not int or data["version"] != VERSION:
        return f"`version` must be {VERSION}"
    if not isinstance(data.get("tools"), list):
        return "`tools` must be a list"
    for number, tool in enumerate(data["tools"], 1):
        if text_at(tool, "name") is None or not isinstance(tool.get("inputSchema"), dict):
            return f"tool {number} must have a `name` and an `inputSchema`"
    return None
