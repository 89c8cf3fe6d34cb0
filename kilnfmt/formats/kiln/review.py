"""Kiln's built-in tools, which have no artifact of their own to review."""

from collections.abc import Iterator, Mapping
from typing import Any

from kilnfmt.core.model import Artifact
from kilnfmt.formats.kiln.references import tool_entries
from kilnfmt.formats.kiln.tool_ids import artifact_keys, parse_tool_id
from kilnfmt.review.support import FILESYSTEM, HARMLESS, NETWORK, HostNames, MetadataUse, ReviewSupport

_PROMPTS = (NETWORK, "sends prompts to a model provider")
_BUILT_INS = {
    "llm": [_PROMPTS],
    "llm_judge": [_PROMPTS],
    "call_kiln_api": [
        (NETWORK, "calls Kiln's own API"),
        (FILESYSTEM, "reads and changes Kiln projects through Kiln's API"),
    ],
    "rag": [
        (NETWORK, "sends queries to an embedding provider"),
        (FILESYSTEM, "reads the project's documents"),
    ],
}


def _metadata_uses(kind: str, behaviour: Mapping[str, Any]) -> Iterator[MetadataUse]:
    if kind == "tool_server" and behaviour.get("type") == "kiln_task":
        yield MetadataUse(NETWORK, ("type",), "runs a task, which sends prompts to a model provider")
    for pointer, entry in tool_entries(kind, behaviour):
        tool_id = parse_tool_id(entry)
        if tool_id and tool_id.family in ("builtin", "rag"):
            for capability, detail in _BUILT_INS.get(tool_id.name or tool_id.family, ()):
                yield MetadataUse(
                    capability, pointer, detail, (tool_id.name or f"RAG search {tool_id.target}",)
                )


def _calls(behaviour: Mapping[str, Any], current: Artifact) -> tuple[str, ...]:
    if current.kind in ("code_tool", "code_judge"):
        return artifact_keys([entry for _, entry in tool_entries(current.kind, behaviour)])
    # A task's tools are in its run config, of which no version is kept.
    return current.calls if behaviour == current.behaviour else ()


REVIEW = ReviewSupport(
    names={"python": HostNames(((HARMLESS, "kiln"),), proxies=("kiln.tools", "kiln.async_tools"))},
    modules={"tool_tests": ("tool",)},
    metadata_uses=_metadata_uses,
    calls=_calls,
)
