"""Whether Kiln would load a tool's code, or a file that is just as Kiln writes them.

Loading pydantic takes a third of a commit hook's time, so `models` is asked only about other files.
"""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

from kilnfmt.core.schema import schema_fault
from kilnfmt.formats.kiln.model.names import FUNCTION_NAME, name_fault
from kilnfmt.formats.kiln.model.tool_ids import CODE_PREFIX, parse_tool_id
from kilnfmt.languages.python.parsing import SyntaxFault, parse_python
from kilnfmt.languages.python.signatures import definitions

CODE_BYTES = 64 * 1024
ENTRY_POINTS = {"code_tool": "run", "code_judge": "score"}
KILN_CODE = ("code_tool", "code_judge")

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
_MODELS = {"project_file": ("project", _PROJECT_TYPES), "code_tool": ("code_tool", _TOOL_TYPES)}
_TIMESTAMP = r"2\d{3}-\d\d-\d\dT([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?(Z|[+-][01]\d:[0-5]\d)?"


def code_size(text: str) -> int:
    return len(text.encode("utf-8", "surrogatepass"))


def code_fault(text: str, entry_point: str) -> str | None:
    """Why Kiln would refuse this code, or why the running Python cannot tell."""
    if code_size(text) > CODE_BYTES:
        return f"has {code_size(text):,} bytes, and Kiln takes at most {CODE_BYTES:,}"
    module = parse_python(text)
    if isinstance(module, SyntaxFault) and module.needs:
        return f"cannot be checked at line {module.line}: {module.message}; {module.hint}"
    if isinstance(module, SyntaxFault):
        return f"has a syntax error on line {module.line}: {module.message}"
    return None if definitions(module, entry_point) else f"must define `{entry_point}` at its top level"


def is_plainly_valid(kind: str, data: dict[str, Any]) -> bool:
    """False means only that the models must decide."""
    if kind not in _MODELS:
        return False
    model_type, types = _MODELS[kind]
    return (
        _has_just_these_fields(data, types)
        and data["v"] == 1
        and data["model_type"] == model_type
        and _is_timestamp(data["created_at"])
        and name_fault(data["name"]) is None
        and (kind != "code_tool" or _is_plain_tool(data))
    )


def _has_just_these_fields(data: dict[str, Any], types: dict[str, tuple[type, ...]]) -> bool:
    if data.keys() != types.keys():
        return False
    for key, value in data.items():
        has_lone_surrogate = isinstance(value, str) and re.search("[\ud800-\udfff]", value)
        if type(value) not in types[key] or has_lone_surrogate:
            return False
    return True


def _is_plain_tool(data: dict[str, Any]) -> bool:
    schema = data["parameters_schema"]
    entries = data["tool_allowlist"]
    return (
        data["timeout_seconds"] >= 1
        and data["tool_description"] != ""
        and re.fullmatch(FUNCTION_NAME, data["tool_function_name"]) is not None
        and all(map(_is_callable, entries))
        # No entry is repeated, and none is the tool's own.
        and len({*entries, CODE_PREFIX + data["id"]}) == len(entries) + 1
        and schema.get("type") == "object"
        and "properties" in schema
        and schema_fault(schema) is None
    )


def _is_callable(entry: object) -> bool:
    tool_id = parse_tool_id(entry)
    return tool_id is not None and tool_id.family not in ("skill", "unmanaged") and str(entry).isascii()


def _is_timestamp(text: str) -> bool:
    try:
        return re.fullmatch(_TIMESTAMP, text) is not None and bool(datetime.fromisoformat(text))
    except ValueError:
        return False
