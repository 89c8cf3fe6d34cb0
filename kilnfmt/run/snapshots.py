"""A recorded call, in a file beside its tool. docs/run.md describes the format."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from kilnfmt.core.decoding import decode_leniently, parse_object
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.transaction import transaction
from kilnfmt.errors import KilnfmtError
from kilnfmt.limits import FILE_BYTES
from kilnfmt.run.job import Exchange, RunResult
from kilnfmt.run.support import run_support
from kilnfmt.trees.base import join, relative

FORMAT_VERSION = 1
SUFFIX = ".snapshot.json"
_TEXTS = ("result", "message", "raw")


class Snapshot(NamedTuple):
    arguments: Any
    exchanges: Sequence[Exchange]
    ending: dict[str, Any]
    """Holds `result`, or `failure` for a replay that went wrong."""


def snapshot_of(arguments: Any, outcome: RunResult) -> Snapshot:
    ending = {"result": outcome.output} if outcome.ok else {"failure": outcome.message}
    return Snapshot(arguments, outcome.exchanges, ending)


def snapshot_paths(tool: Artifact) -> list[str]:
    return [join(tool.folder or "", name) for name in tool.siblings if name.endswith(SUFFIX)]


def path_for(tool: Artifact, arguments: Any, name: str | None) -> str:
    """By default the name comes from the arguments, so that recording a call again replaces it."""
    if name is None:
        name = sha256(json.dumps(arguments, sort_keys=True).encode()).hexdigest()[:8]
    elif not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise KilnfmtError(f"`{name}` cannot name a snapshot", "use up to 64 letters, digits, _ and -")
    return join(tool.folder or "", name + SUFFIX)


def snapshot_text(snapshot: Snapshot) -> str:
    """Calls are sorted, since threads make them in no fixed order. Equal calls keep theirs."""
    calls = [
        {"tool": call.tool, "arguments": json.loads(call.key)[1], **_split(dict(call.reply))}
        for call in sorted(snapshot.exchanges, key=lambda call: call.key)
    ]
    fields = {"version": FORMAT_VERSION, "arguments": snapshot.arguments, "calls": calls}
    return json.dumps(fields | _split(snapshot.ending), indent=2, ensure_ascii=False) + "\n"


def write_snapshot(project: Project, path: str, snapshot: Snapshot) -> None:
    data = snapshot_text(snapshot).encode(errors="backslashreplace")
    if len(data) > FILE_BYTES:
        raise KilnfmtError(
            f"the snapshot would be larger than {FILE_BYTES >> 20} MiB", "record a smaller call"
        )
    # What could not be read back must not be written.
    parse_snapshot(path, data, run_support(project).nested_errors)
    with transaction(project.location or "", project.format.staging_in) as change:
        change.write(relative(path, project.root), data)


def parse_snapshot(path: str, data: bytes, errors: Sequence[str]) -> Snapshot:
    fields = parse_object(path, decode_leniently(path, data))
    version = fields.get("version")
    if type(version) is int and version > FORMAT_VERSION:
        raise KilnfmtError(f"{path} has version {version}: a newer kilnfmt wrote it", "upgrade kilnfmt")
    hint = "restore it from git, or delete it and record the call again with `kilnfmt snapshot`"
    match _joined(fields):
        case {"version": 1, "arguments": arguments, "calls": list(calls), "result": str(result)}:
            exchanges = [_exchange(call, errors) for call in calls]
            if None in exchanges:
                raise KilnfmtError(f"{path}: call number {exchanges.index(None) + 1} is malformed", hint)
            return Snapshot(arguments, list(filter(None, exchanges)), {"result": result})
    raise KilnfmtError(f"{path} is not a snapshot: it needs version, arguments, calls and result", hint)


def _exchange(call: Any, errors: Sequence[str]) -> Exchange | None:
    match _joined(call) if isinstance(call, dict) else None:
        case {"tool": str(tool), "arguments": dict(arguments), "result": str(result)}:
            return Exchange(tool, arguments, {"result": result})
        case {"tool": str(tool), "arguments": dict(arguments), "error": kind, "message": str(text), **rest}:
            raw = {"raw": rest["raw"]} if isinstance(rest.get("raw"), str) else {}
            if kind in errors:
                return Exchange(tool, arguments, {"error": kind, "message": text} | raw)
    return None


def _split(fields: dict[str, Any]) -> dict[str, Any]:
    """A text of several lines is kept as a list of them, so that a diff shows only those that changed."""
    texts = {key: fields[key] for key in _TEXTS if isinstance(fields.get(key), str)}
    return fields | {key: text.split("\n") for key, text in texts.items() if "\n" in text}


def _joined(fields: dict[str, Any]) -> dict[str, Any]:
    lists = {key: fields[key] for key in _TEXTS if isinstance(fields.get(key), list)}
    return fields | {
        key: "\n".join(v) for key, v in lists.items() if all(isinstance(line, str) for line in v)
    }
