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
_MOMENT = r"2\d{3}-\d\d-\d\dT([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?(Z|[+-][01]\d:[0-5]\d)?"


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


KILN_CODE = ("code_tool", "code_judge")


def is_plainly_valid(kind: str, data: dict[str, Any]) -> bool:
    """False means only that the models must decide."""
    model_type, types = _MODELS.get(kind, ("", {}))
    return (
        bool(types)
        and data.keys() == types.keys()
        and all(type(data[key]) in types[key] for key in data)
        and (data["v"], data["model_type"]) == (1, model_type)
        and not any(isinstance(value, str) and re.search("[\ud800-\udfff]", value) for value in data.values())
        and _is_moment(data["created_at"])
        and name_fault(data["name"]) is None
        and (kind != "code_tool" or _is_plain_tool(data))
    )


def _is_plain_tool(data: dict[str, Any]) -> bool:
    schema, entries = data["parameters_schema"], data["tool_allowlist"]
    return (
        data["timeout_seconds"] >= 1
        and data["tool_description"] != ""
        and re.fullmatch(FUNCTION_NAME, data["tool_function_name"]) is not None
        and all(map(_is_callable, entries))
        and len({*entries, CODE_PREFIX + data["id"]}) == len(entries) + 1
        and schema.get("type") == "object"
        and "properties" in schema
        and schema_fault(schema) is None
    )


def _is_callable(entry: object) -> bool:
    tool_id = parse_tool_id(entry)
    return tool_id is not None and tool_id.family not in ("skill", "unmanaged") and str(entry).isascii()


def _is_moment(text: str) -> bool:
    try:
        return re.fullmatch(_MOMENT, text) is not None and bool(datetime.fromisoformat(text))
    except ValueError:
        return False
