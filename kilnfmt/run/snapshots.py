"""A recorded call, in a file near its tool. docs/snapshots.md describes the format.

A snapshot chooses a tool's arguments and all that it is told, and anyone who can push can write one. So only
those that were recorded in this checkout, or agreed to, may steer a call with the user's rights.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar

from kilnfmt.core.decoding import decode_leniently, parse_object
from kilnfmt.core.model import Artifact
from kilnfmt.core.paths import state_folder
from kilnfmt.core.project import Project
from kilnfmt.core.stored_files import SNAPSHOT_SUFFIX, snapshot_shelf
from kilnfmt.core.transaction import transaction
from kilnfmt.errors import KilnfmtError
from kilnfmt.limits import FILE_BYTES
from kilnfmt.run import limits
from kilnfmt.run.http_recording import Interaction, parse_interaction
from kilnfmt.run.job import Exchange
from kilnfmt.run.secrets import Secrets
from kilnfmt.run.support import run_support
from kilnfmt.trees.base import Missing, join, relative
from kilnfmt.trust import files
from kilnfmt.trust.status import Status

FORMAT_VERSION = 2
_T = TypeVar("_T")
_RESTORE_HINT = "restore it from git, or delete it and record the call again with `kilnfmt snapshot`"
_TEXTS = ("result", "message", "raw", "body", "reply")
_NEEDED = {
    "snapshot": "`version` 1 or 2, `arguments`, a list of `calls` and a text as `result`; "
    "any `http` is a list, any `secrets` or `own` a list of names, and any `tool` a text",
    "call": "a `tool`, an object of `arguments`, and a `result` or a known `error` with its `message`",
    "request": "a `method`, a `url`, a whole number as `status`, and texts for its `headers` and bodies",
}

NOT_RECORDED_HERE = "this checkout did not record it"
NO_SANDBOX = "no sandbox works here"
HOW_TO_AGREE = "to run it with your rights, repeat this at a terminal, or read the file and pass --yes"


class Snapshot(NamedTuple):
    arguments: Any
    exchanges: Sequence[Exchange]
    ending: dict[str, Any]
    """Holds `result`, or `failure` for a replay that went wrong."""
    http: Sequence[Interaction] | None = None
    """None in a file from before HTTP was recorded. It is replayed as one with no requests."""
    secrets: Sequence[str] = ()
    """The variables whose values are hidden in it."""
    tool: str | None = None
    """The name that was called, for a file that may hold several."""
    context: Any = None
    own: Sequence[str] = ()
    """The stand-ins for values that the tool is not given, but comes up with itself."""


def folder_of(project: Project, tool: Artifact) -> str:
    """A tool with no folder of its own gets one apart, since its host may load all that lies beside it."""
    if tool.folder is not None:
        return tool.folder
    file, _, part = (tool.id or tool.name).partition("#")
    name = "-".join(re.findall(r"\w+", f"{os.path.splitext(file)[0]} {part}"))[:200]
    return join(snapshot_shelf(project), name or "tool")


def snapshot_paths(project: Project, tool: Artifact) -> list[str]:
    folder = folder_of(project, tool)
    names = tool.siblings if tool.folder is not None else _names_in(project, folder)
    return [join(folder, name) for name in names if name.endswith(SNAPSHOT_SUFFIX)]


def orphaned_folders(project: Project) -> list[str]:
    """The folders of snapshots whose tool has gone, or has another file name now."""
    owned = {folder_of(project, tool) for tool in project.artifacts}
    shelf = snapshot_shelf(project)
    folders = [join(shelf, name) for name in _names_in(project, shelf)]
    return [folder for folder in folders if folder not in owned and _holds_snapshots(project, folder)]


def _holds_snapshots(project: Project, folder: str) -> bool:
    return any(name.endswith(SNAPSHOT_SUFFIX) for name in _names_in(project, folder))


def path_for(project: Project, tool: Artifact, call: Snapshot, name: str | None) -> str:
    """By default the name comes from the call, so that recording it again replaces it.

    Secrets have no part in that name, since a hash gives a weak password away.
    """
    if name is None:
        others = [call.tool if len(tool.aliases) > 1 else None, call.context]
        seed = json.dumps([call.arguments, *others] if any(others) else call.arguments, sort_keys=True)
        secrets = Secrets(project, tool)
        secrets.learn(seed)
        name = sha256(secrets.hidden(seed).encode()).hexdigest()[:8]
    elif not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise KilnfmtError(f"`{name}` cannot name a snapshot", "use up to 64 letters, digits, _ and -")
    return join(folder_of(project, tool), name + SNAPSHOT_SUFFIX)


def snapshot_text(snapshot: Snapshot) -> str:
    """Calls and requests are sorted, since threads make them in no fixed order. Equal ones keep theirs."""
    calls = [
        {"tool": call.tool, "arguments": json.loads(call.key)[1], **_split_texts(dict(call.reply))}
        for call in sorted(snapshot.exchanges, key=lambda call: call.key)
    ]
    given = {"tool": snapshot.tool, "context": snapshot.context, "secrets": sorted(snapshot.secrets)}
    given["own"] = sorted(snapshot.own)
    given = {key: value for key, value in given.items() if value}
    # A teammate's earlier kilnfmt can replay whatever needs nothing of version 2.
    fields = {"version": FORMAT_VERSION if given or snapshot.http else 1, **given}
    fields |= {"arguments": snapshot.arguments, "calls": calls}
    if snapshot.http is not None:
        fields["http"] = [
            _split_texts(one.stored()) for one in sorted(snapshot.http, key=lambda one: one[:3])
        ]
    return json.dumps(fields | _split_texts(snapshot.ending), indent=2, ensure_ascii=False) + "\n"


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


def read_snapshot(project: Project, path: str) -> Snapshot:
    return parse_snapshot(path, project.tree.read(path), run_support(project).nested_errors)


def parse_snapshot(path: str, data: bytes, errors: Sequence[str]) -> Snapshot:
    fields = parse_object(path, decode_leniently(path, data))
    version = fields.get("version")
    if type(version) is int and version > FORMAT_VERSION:
        raise KilnfmtError(f"{path} has version {version}: a newer kilnfmt wrote it", "upgrade kilnfmt")
    match {"http": [], "secrets": [], "own": [], "tool": ""} | _joined_texts(fields):
        case {
            "version": 1 | 2,
            "arguments": arguments,
            "calls": list(calls),
            "result": str(result),
            "http": list(requests),
            "secrets": list(secrets),
            "own": list(own),
            "tool": str(tool),
        } if all(isinstance(name, str) and name.isidentifier() for name in (*secrets, *own)):
            if len(requests) > limits.SNAPSHOT_REQUESTS:
                message = f"{path} has more than {limits.SNAPSHOT_REQUESTS:,} requests"
                raise KilnfmtError(message, "record a smaller call")
            exchanges = _all_parsed(path, "call", [_exchange(_joined_texts(call), errors) for call in calls])
            http = _all_parsed(path, "request", [parse_interaction(_joined_texts(each)) for each in requests])
            return Snapshot(
                arguments,
                exchanges,
                {"result": result},
                http if "http" in fields else None,
                secrets or (),
                tool or None,
                fields.get("context"),
                own or (),
            )
    raise KilnfmtError(f"{path} is not a snapshot: it needs {_NEEDED['snapshot']}", _RESTORE_HINT)


def _all_parsed(path: str, noun: str, parsed: Sequence[_T | None]) -> list[_T]:
    """Raises for the first that is None, which stands for a malformed one."""
    if None in parsed:
        message = f"{path}: {noun} number {parsed.index(None) + 1} is malformed"
        raise KilnfmtError(f"{message}: it needs {_NEEDED[noun]}", _RESTORE_HINT)
    return [each for each in parsed if each is not None]


def _names_in(project: Project, folder: str) -> list[str]:
    with suppress(Missing):
        return list(project.tree.entries(folder))
    return []


def _exchange(call: Any, errors: Sequence[str]) -> Exchange | None:
    match call:
        case {"tool": str(tool), "arguments": dict(arguments), "result": str(result)}:
            return Exchange(tool, arguments, {"result": result})
        case {"tool": str(tool), "arguments": dict(arguments), "error": kind, "message": str(text), **rest}:
            raw = {"raw": rest["raw"]} if isinstance(rest.get("raw"), str) else {}
            if kind in errors:
                return Exchange(tool, arguments, {"error": kind, "message": text} | raw)
    return None


def _split_texts(fields: dict[str, Any]) -> dict[str, Any]:
    """A text of several lines is kept as a list of them, so that a diff shows only those that changed."""
    texts = {key: fields[key] for key in _TEXTS if isinstance(fields.get(key), str)}
    return fields | {key: text.split("\n") for key, text in texts.items() if "\n" in text}


def _joined_texts(fields: Any) -> dict[str, Any]:
    if not isinstance(fields, dict):
        return {}
    joined = dict(fields)
    for key in _TEXTS:
        lines = fields.get(key)
        if isinstance(lines, list) and all(isinstance(line, str) for line in lines):
            joined[key] = "\n".join(lines)
    return joined


class ForeignSnapshot(NamedTuple):
    """A snapshot that this checkout did not record, and for which the sandbox would not do."""

    status: Status
    tool: Artifact
    path: str
    snapshot: Snapshot
    reason: str
    """Why the sandbox would not do."""

    @property
    def text(self) -> str:
        """All that would steer the call, as it was read. Show this: the file may have changed since."""
        return snapshot_text(self.snapshot)

    def is_agreed(self, confirm: ConfirmSnapshot | None) -> bool:
        """Ask. After a yes, it counts as the user's own."""
        if confirm is None or not confirm(self):
            return False
        remember_as_own(self.status.project, self.tool, self.snapshot)
        return True


ConfirmSnapshot = Callable[[ForeignSnapshot], bool]


def is_own(project: Project, tool: Artifact, snapshot: Snapshot) -> bool:
    try:
        return _digest(snapshot) in files.read(_own_list_path(project, tool), _digests_in)
    except KilnfmtError:
        return False  # With a damaged record, the worst is one more question.


def remember_as_own(project: Project, tool: Artifact, snapshot: Snapshot) -> None:
    path = _own_list_path(project, tool)
    with files.changing(os.path.dirname(path)):
        digests = files.read_or_set_aside(path, _digests_in) | {_digest(snapshot)}
        files.write(path, project.location or "", {"digests": sorted(digests)})


def _digest(snapshot: Snapshot) -> str:
    """The result is left out, since it is only compared. So are the file's name and layout."""
    return sha256(snapshot_text(snapshot._replace(ending={})).encode(errors="surrogatepass")).hexdigest()


def _digests_in(content: dict[str, list[str]]) -> set[str]:
    return set(content.get("digests", ()))


def _own_list_path(project: Project, tool: Artifact) -> str:
    """One for each tool: arguments that are harmless to one need not be so to another."""
    name = files.name_for(f"{project.location} {tool.key}")
    return os.path.join(state_folder(), "snapshots", f"{name}.jsonl")
