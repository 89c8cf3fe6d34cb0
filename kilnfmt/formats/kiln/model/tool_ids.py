"""The ids by which allowlists and run configs name tools."""

from typing import Any, NamedTuple

CODE_PREFIX = "kiln_tool::code::"
CALL_KILN_API = "kiln_tool::call_kiln_api"


def _arguments(required: dict[str, Any], optional: dict[str, Any], **rest: Any) -> dict[str, Any]:
    return {"type": "object", "properties": required | optional, "required": list(required), **rest}


_TEXT = {"type": "string"}
_NUMBER = {"type": "number"}
_OBJECT = {"type": "object"}
_ARITHMETIC = _arguments({"a": _NUMBER, "b": _NUMBER}, {})
_MODEL_CALL = {"prompt": _TEXT, "model": _TEXT, "provider": _TEXT}
_MODEL_OPTIONS = {"input": _OBJECT, "system_prompt": _TEXT}
_API_CALL = _arguments(
    {"method": {"type": "string", "enum": ["GET", "POST", "PATCH", "DELETE"]}, "url_path": _TEXT},
    {"query_params": _OBJECT, "body": {}, "jq_filter": _TEXT},
)

BUILT_INS: dict[str, tuple[str, dict[str, Any]]] = {
    "kiln_tool::add_numbers": ("add", _ARITHMETIC),
    "kiln_tool::subtract_numbers": ("subtract", _ARITHMETIC),
    "kiln_tool::multiply_numbers": ("multiply", _ARITHMETIC),
    "kiln_tool::divide_numbers": ("divide", _ARITHMETIC),
    CALL_KILN_API: ("call_kiln_api", _API_CALL),
    "kiln_tool::llm": (
        "llm",
        _arguments(_MODEL_CALL, _MODEL_OPTIONS | {"schema": _OBJECT}, additionalProperties=False),
    ),
    "kiln_tool::llm_judge": (
        "llm_judge",
        _arguments(_MODEL_CALL, _MODEL_OPTIONS, additionalProperties=False),
    ),
}
"""Each built-in's function name and the schema of its arguments."""

RAG_SCHEMA = _arguments({"query": _TEXT}, {})
PLAIN_TASK_SCHEMA = _arguments({"input": _TEXT}, {})


class ToolId(NamedTuple):
    family: str
    """One of builtin, code, rag, skill, mcp, task and unmanaged."""
    target: str
    """The id of the tool, config or server entry that it names."""
    name: str | None = None
    """The function name, where the id itself settles it."""

    @property
    def key(self) -> str | None:
        """The key of the artifact that it names, if it names one."""
        kind = {"code": "code_tool", "mcp": "tool_server", "task": "tool_server"}.get(self.family)
        return kind and f"{kind}:{self.target}"


def parse_tool_id(entry: object) -> ToolId | None:
    """Take an id apart, or return None if Kiln would refuse it."""
    if not isinstance(entry, str):
        return None
    match entry.split("::"):
        case ["kiln_tool", "code" | "rag" | "skill" as family, target] if target:
            return ToolId(family, target)
        case ["mcp", "local" | "remote", server, name] if server and name:
            return ToolId("mcp", server, name)
        case ["kiln_task", server] if server.strip():
            return ToolId("task", server)
        case ["kiln_unmanaged", slug] if slug.strip():
            return ToolId("unmanaged", slug)
    return ToolId("builtin", entry, BUILT_INS[entry][0]) if entry in BUILT_INS else None


def artifact_keys(entries: object) -> tuple[str, ...]:
    """The keys of the artifacts that a list of ids names. Anything malformed names none."""
    if not entries or not isinstance(entries, list):
        return ()
    parsed = filter(None, map(parse_tool_id, entries))
    return tuple(dict.fromkeys(key for tool_id in parsed if (key := tool_id.key)))
