"""Whether Kiln would load a tool, a judge or a server entry, and with which settings."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

from kilnfmt.core.decoding import Reading
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.schema import schema_fault
from kilnfmt.formats.kiln.code import ENTRY_POINTS, code_fault
from kilnfmt.formats.kiln.layout import PROJECT_FILE
from kilnfmt.formats.kiln.names import FUNCTION_NAME, name_fault
from kilnfmt.formats.kiln.tool_ids import CODE_PREFIX, parse_tool_id
from kilnfmt.run.job import CallRefused
from kilnfmt.run.support import require_readable
from kilnfmt.trees.base import join

_PROJECT_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("id", "created_at", "created_by", "name", "model_type"), (str,)),
    "v": (int,),
    "description": (str, type(None)),
}
_TOOL_TYPES = _PROJECT_TYPES | {
    "is_archived": (bool,),
    "tool_function_name": (str,),
    "tool_description": (str,),
    "parameters_schema": (dict,),
    "timeout_seconds": (int,),
    "tool_allowlist": (list,),
}
_TIME_AS_SAVED = r"2\d{3}-\d\d-\d\dT[0-2]\d:\d\d:\d\d(?<!T24:00:00)(\.\d{6})?(Z|[+-]\d\d:[0-5]\d)?"


def load(artifact: Artifact) -> dict[str, Any]:
    """The artifact's fields as Kiln would hold them. Raises `CallRefused` if Kiln would refuse it."""
    require_readable(artifact)
    for source in artifact.sources:
        if fault := code_fault(source.text, ENTRY_POINTS[artifact.kind]):
            raise CallRefused(f"Kiln would not load {source.path}: it {fault}", "`kilnfmt check` shows more")
    return _fields(artifact.kind, artifact.path, artifact.data)


def load_project(project: Project) -> None:
    """Kiln reaches no tool of a project that it cannot load. A tool with no project may still be tried."""
    if PROJECT_FILE in project.tree.entries(project.root):
        reading, path = Reading(project.tree), join(project.root, PROJECT_FILE)
        data = reading.json_object(path)
        for problem in reading.problems:
            raise CallRefused(f"Kiln would not load {path}: {problem.message}", problem.hint)
        _fields("project_file", path, data or {})


def _fields(kind: str, path: str, data: dict[str, Any]) -> dict[str, Any]:
    if is_plainly_valid(kind, data):
        return data
    from kilnfmt.formats.kiln.documents import canonical, refusals

    for _, message, hint in refusals(kind, data):
        raise CallRefused(f"Kiln would not load {path}: {message}", hint)
    return canonical(kind, data)


def is_plainly_valid(kind: str, data: dict[str, Any]) -> bool:
    """Accept at sight what is as Kiln saves it: importing pydantic would double the time of a short run.

    False means only that the model must decide.
    """
    if kind == "project_file":
        return _is_as_saved(data, _PROJECT_TYPES, "project")
    return kind == "code_tool" and _is_as_saved(data, _TOOL_TYPES, kind) and _is_plain_tool(data)


def _is_as_saved(data: dict[str, Any], types: dict[str, tuple[type, ...]], model_type: str) -> bool:
    return (
        data.keys() == types.keys()
        and all(type(data[key]) in types[key] for key in data)
        and (data["v"], data["model_type"]) == (1, model_type)
        and not name_fault(data["name"])
        and _is_time(data["created_at"])
    )


def _is_plain_tool(tool: dict[str, Any]) -> bool:
    schema, entries = tool["parameters_schema"], tool["tool_allowlist"]
    return bool(
        schema.get("type") == "object"
        and tool["timeout_seconds"] >= 1
        and tool["tool_description"]
        and not re.search("[\ud800-\udfff]", tool["tool_description"])
        and re.fullmatch(FUNCTION_NAME, tool["tool_function_name"])
        and "properties" in schema
        and not schema_fault(schema)
        and all(found and found.family not in ("skill", "unmanaged") for found in map(parse_tool_id, entries))
        and len({*entries, CODE_PREFIX + tool["id"]}) == len(entries) + 1
    )


def _is_time(text: str) -> bool:
    try:
        return bool(re.fullmatch(_TIME_AS_SAVED, text) and datetime.fromisoformat(text))
    except ValueError:
        return False
