"""What one tool may call, resolved as Kiln does: an entry that does not load is dropped."""

from __future__ import annotations

from typing import Any, NamedTuple

from kilnfmt.core.model import AllowedCall, Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.model.tool_ids import parse_tool_id
from kilnfmt.formats.kiln.read.children import text_at
from kilnfmt.formats.kiln.run.loading import load
from kilnfmt.formats.kiln.run.replies import ARITHMETIC
from kilnfmt.run.job import CallRefused


class AllowedTool(NamedTuple):
    entry: str
    family: str
    """Those of `ToolId`, with "arithmetic" for the built-ins that kilnfmt has too."""
    name: str = ""
    description: str = ""
    schema: Any = None
    artifact: Artifact | None = None
    fields: Any = None
    fault: str = ""
    """Why it is dropped."""


def resolve_allowlist(project: Project, tool: Artifact) -> list[AllowedTool]:
    return [_resolve(project, callee) for callee in project.allowed_calls(tool)]


def _resolve(project: Project, callee: AllowedCall) -> AllowedTool:
    tool_id = parse_tool_id(callee.entry)
    assert tool_id
    target = AllowedTool(callee.entry, tool_id.family, callee.name or "", schema=callee.schema)
    if tool_id.family == "builtin":
        if (operation := ARITHMETIC.get(target.name)) is None:
            return target
        described = {name: {"type": "number", "description": getattr(operation, name)} for name in "ab"}
        schema = target.schema | {"properties": described}
        return target._replace(family="arithmetic", description=operation.description, schema=schema)
    if tool_id.key is None:
        for config in project.related_with_key(f"rag_config:{tool_id.target}"):
            return target._replace(description=text_at(config.data, "tool_description") or "")
    found = project.with_key(tool_id.key or "")
    if len(found) != 1:
        several = f"{len(found)} folders have this id, and Kiln would take whichever its disk lists first"
        return target._replace(fault=several if found else "nothing that can be read has this id")
    try:
        return target._replace(description=found[0].description, artifact=found[0], fields=load(found[0]))
    except CallRefused as refusal:
        return target._replace(fault=refusal.message)
