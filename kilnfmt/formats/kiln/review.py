"""What Kiln gives its code: arguments, other tools, its own library, and built-in tools."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from kilnfmt.core.model import Artifact, Pointer
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.tool_ids import CALL_KILN_API, artifact_keys, parse_tool_id
from kilnfmt.formats.kiln.read.references import tool_entries
from kilnfmt.languages.library import DYNAMIC_CODE, ENVIRONMENT, FILESYSTEM, HARMLESS, NETWORK, PROCESS, Row
from kilnfmt.review.facts import ARGUMENT, FLOW, PATH, Flow
from kilnfmt.review.support import Entry, HostNames, MetadataUse, ReviewSupport

_SETTINGS_FILE = "~/.kiln_ai/settings.yaml"
_PROMPTS = (NETWORK, "sends prompts to a model provider")
_BUILT_INS = {
    "llm": [_PROMPTS],
    "llm_judge": [_PROMPTS],
    "call_kiln_api": [
        # One of its paths adds a local MCP server, and starts the command that it is sent.
        (PROCESS, "can start any program through Kiln's API"),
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
        detail = "runs a task, which sends prompts to a model provider"
        yield MetadataUse(NETWORK, ("type",), detail, words=detail)
    if kind == layout.UNKNOWN_JUDGE:
        detail = "has a type that kilnfmt does not know, so its code may be run in any way"
        yield MetadataUse(DYNAMIC_CODE, ("properties", "type"), detail, words=detail)
    if kind == layout.GRANT:
        yield from (use._replace(via=()) for use in _built_in_uses((), CALL_KILN_API))
    for pointer, entry in tool_entries(kind, behaviour):
        yield from _built_in_uses(pointer, entry)


def _built_in_uses(pointer: Pointer, entry: str) -> Iterator[MetadataUse]:
    tool_id = parse_tool_id(entry)
    if tool_id is None or tool_id.family not in ("builtin", "rag"):
        return
    via = (tool_id.name or f"RAG search {tool_id.target}",)
    for capability, detail in _BUILT_INS.get(tool_id.name or tool_id.family, ()):
        yield MetadataUse(capability, pointer, detail, via, words=detail)
    if entry == CALL_KILN_API:
        # Its caller chooses the endpoint, and with it what is read or changed.
        flow = Flow(ARGUMENT, "url_path", PATH)
        yield MetadataUse(FLOW, pointer, "`url_path` reaches a path", via, flow=flow)


def _in_file(artifact: Artifact, pointer: Pointer) -> Pointer:
    """A grant's behaviour stands in no file, but its `data` is the place where the tool is given."""
    return artifact.data if isinstance(artifact.data, tuple) else pointer


def _calls(behaviour: Mapping[str, Any], current: Artifact) -> tuple[str, ...]:
    if current.kind in ("code_tool", "code_judge", layout.UNKNOWN_JUDGE):
        return artifact_keys([entry for _, entry in tool_entries(current.kind, behaviour)])
    # A task's tools are in its run config, of which no version is kept.
    return current.calls if behaviour == current.behaviour else ()


def _entry(artifact: Artifact) -> Entry:
    if artifact.kind == "code_tool":
        return Entry("run", schema=json.dumps(artifact.behaviour.get("parameters_schema")), is_alone=True)
    return Entry("score", is_alone=True) if artifact.kind == "code_judge" else Entry()


_NAMES = HostNames(
    rows=(
        Row("kiln kiln_ai.tool_testing", HARMLESS),
        Row("kiln_ai.adapters.eval.eval_helpers kiln_ai.datamodel.json_schema", HARMLESS),
        Row("kiln_ai.tools kiln_ai.sandbox", PROCESS),
        Row("kiln_ai.adapters", NETWORK),
        Row("kiln_ai.datamodel", FILESYSTEM),
        Row("kiln_ai.utils.config", ENVIRONMENT),
        # Every provider's key is kept there.
        Row("kiln_ai.utils.config.Config{,.shared,.load_settings}", effect="private", picks=_SETTINGS_FILE),
        Row("kiln.{tools,async_tools}.{list_tools,Tool*}", effect="plain", but="kiln.*.Tool"),
        Row("kiln.{tools,async_tools}.*", effect="calls a tool", picks="by name"),
        Row("kiln.{tools,async_tools}", effect="calls a tool"),
    ),
    proxies=("kiln.tools", "kiln.async_tools"),
    own_files=(layout.TOOL_FILE,),
)
REVIEW = ReviewSupport(
    names={"python": _NAMES},
    entry=_entry,
    modules={"tool_tests": ("tool",), "judge_tests": ("scorer",)},
    metadata_uses=_metadata_uses,
    calls=_calls,
    in_file=_in_file,
)
