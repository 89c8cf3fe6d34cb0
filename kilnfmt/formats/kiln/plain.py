"""Accept at sight a `code_tool.kiln` that is just as Kiln writes them.

Loading pydantic takes a third of a commit hook's time, so the models are asked only about the rest.
"""

import re
from datetime import datetime
from typing import Any

from kilnfmt.core.schema import schema_fault
from kilnfmt.formats.kiln.names import FUNCTION_NAME, name_fault
from kilnfmt.formats.kiln.tool_ids import CODE_PREFIX, parse_tool_id

_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("id", "created_at", "created_by", "name", "model_type"), (str,)),
    **dict.fromkeys(("tool_function_name", "tool_description"), (str,)),
    **dict.fromkeys(("v", "timeout_seconds"), (int,)),
    "description": (str, type(None)),
    "is_archived": (bool,),
    "parameters_schema": (dict,),
    "tool_allowlist": (list,),
}
_MOMENT = r"2\d{3}-\d\d-\d\dT([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?(Z|[+-][01]\d:[0-5]\d)"


def is_plain_tool(data: dict[str, Any]) -> bool:
    """False means only that the models must decide."""
    if data.keys() != _TYPES.keys() or any(type(data[key]) not in types for key, types in _TYPES.items()):
        return False
    schema, entries = data["parameters_schema"], data["tool_allowlist"]
    return (
        (data["v"], data["model_type"], schema.get("type")) == (1, "code_tool", "object")
        and data["timeout_seconds"] >= 1
        and data["tool_description"] != ""
        and not any(isinstance(value, str) and re.search("[\ud800-\udfff]", value) for value in data.values())
        and _is_moment(data["created_at"])
        and name_fault(data["name"]) is None
        and re.fullmatch(FUNCTION_NAME, data["tool_function_name"]) is not None
        and all(map(_is_callable, entries))
        and len({*entries, CODE_PREFIX + data["id"]}) == len(entries) + 1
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
