"""A Kerf workflow's step for the model, and files that share a process without calling each other."""

from collections.abc import Iterator, Mapping
from typing import Any

from kilnfmt.core.model import Artifact, Pointer
from kilnfmt.languages.library import DYNAMIC_CODE, NETWORK, PROCESS, Row
from kilnfmt.review.facts import PROGRAM
from kilnfmt.review.support import Entry, HostNames, MetadataUse, ReviewSupport

_COMPILED = (".pyc", ".pyd", ".so", ".dylib", ".dll")


def _metadata_uses(kind: str, behaviour: Mapping[str, Any]) -> Iterator[MetadataUse]:
    if kind == "kerf_file" and str(behaviour.get("file")).lower().endswith(_COMPILED):
        yield MetadataUse(DYNAMIC_CODE, (), "compiled code, which another file could import")
    if kind == "kerf_workflow" and behaviour.get("task_type"):
        yield MetadataUse(PROCESS, ("task_type",), "starts the `claude` program for the model's step")
        yield MetadataUse(PROGRAM, ("task_type",), "claude")
        prompts = "sends prompts to a model provider"
        yield MetadataUse(NETWORK, ("task_type",), prompts, words=prompts)


def _calls(behaviour: Mapping[str, Any], current: Artifact) -> tuple[str, ...]:
    """Every workflow executes every file. Only one with a step for the model starts the servers."""
    return tuple(key for key in current.calls if behaviour.get("task_type") or key.startswith("kerf_file"))


def _in_file(artifact: Artifact, pointer: Pointer) -> Pointer:
    if artifact.kind != "tool_server":
        return pointer
    key = {"env_vars": "env", "server_url": "url"}.get(str(pointer[1]), pointer[1])
    return ("mcpServers", artifact.name, key, *pointer[2:])


_REGISTERS = Row("<manager>.register_{tool,condition}", effect="registers", picks="1 func")
REVIEW = ReviewSupport(
    names={"python": HostNames(rows=(_REGISTERS,))},
    entry=lambda _: Entry("register", given=("manager",)),
    metadata_uses=_metadata_uses,
    calls=_calls,
    loaded_together=("kerf_file",),
    in_file=_in_file,
)
