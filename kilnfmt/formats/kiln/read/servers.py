"""The MCP servers of a project, by the names that people type."""

import re

from kilnfmt.core.model import SERVER, Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.model.tool_ids import parse_tool_id
from kilnfmt.formats.kiln.read.children import text_at
from kilnfmt.trees.base import fold

TRANSPORTS = {"local_mcp": "local", "remote_mcp": "remote"}
"""The types of entry that are MCP servers, and what a tool id calls each."""


def served_id(server: Artifact, name: str) -> str:
    return f"mcp::{TRANSPORTS[server.fields['type']]}::{server.id}::{name}"


def served_tool(project: Project, typed: str) -> tuple[Artifact, str] | None:
    """The server and the tool's name, if `typed` is SERVER:TOOL or the full id of such a tool."""
    if (tool_id := parse_tool_id(typed)) and tool_id.family == "mcp":
        typed = f"{tool_id.target}::{tool_id.name}"
    # No server's name can hold one of the separators, since Kiln forbids them all in names.
    parts = re.split(r"::|[:/.]", typed, maxsplit=1)
    servers = [a for a in project.artifacts if a.kind == SERVER and text_at(a.data, "type") in TRANSPORTS]
    spelt = re.sub(r"[\W_]", "", fold(parts[0]))
    named = [a for a in servers if a.id == parts[0]] or [
        a for a in servers if spelt and re.sub(r"[\W_]", "", fold(a.name)) == spelt
    ]
    named = [server for server in named if not server.archived] or named
    if len(parts) < 2 or not parts[1] or not named:
        return None
    if len(named) > 1:
        raise KilnfmtError(
            f"{len(named)} servers are called `{parts[0]}`", f"give an id: {named[0].id}:{parts[1]}"
        )
    return named[0], parts[1]
