"""One git command fires several hooks. Between them, they name each change once."""

import json
import os
import subprocess
import time
from contextlib import suppress
from typing import NamedTuple

from kilnfmt.core.paths import note_path
from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.sync.alarm import Alarm, identity
from kilnfmt.trees.repository import paths_about_to_change
from kilnfmt.trees.stash import is_making_stash

# Where processes cannot be listed, as on Windows, hooks this close together count as one command.
_SAME_COMMAND_SECONDS = 2
_MOST_ANCESTORS = 32


class _Process(NamedTuple):
    name: str
    parent: int
    started: str


def unsaid(root: str, alarm: Alarm) -> tuple[Alarm, bool]:
    """The part of `alarm` to print now, and whether this git command has printed one before."""
    gits, path = _gits_above(), note_path(root, "said")
    command = None if gits is None else [f"{pid} {git.started}" for pid, git in gits.items()][-1:]
    # Run by hand, a hook has no git above it, and speaks every time.
    said = set() if command == [] else _said(path, command)
    changes = [change for change in alarm.changes if identity(change) not in said]
    troubles = [trouble for trouble in alarm.troubles if trouble.message not in said]
    if changes:
        # Rebases and stashes pass through versions that nobody will keep. A later hook sees how they end.
        with suppress(KilnfmtError):
            passing = paths_about_to_change(root)
            changes = [change for change in changes if passing.isdisjoint(change.artifact.files)]
            changes = [] if is_making_stash(root, gits or ()) else changes
    now_said = [*said, *(identity(change) for change in changes), *(trouble.message for trouble in troubles)]
    with suppress(KilnfmtError):  # Without the note, the alarm is only repeated.
        write_atomic(path, json.dumps([command, now_said]).encode(), mode=0o600, sync=False)
    return alarm._replace(changes=changes, troubles=troubles), bool(said)


def _said(path: str, command: list[str] | None) -> set[str]:
    try:
        with open(path, "rb") as stream:
            earlier, said = json.load(stream)
        is_recent = 0 <= time.time() - os.path.getmtime(path) < _SAME_COMMAND_SECONDS
        return set(said) if earlier == command and (command or is_recent) else set()
    except (OSError, ValueError, TypeError, RecursionError):
        return set()


def _gits_above() -> dict[int, _Process] | None:
    """The git processes that led to this hook, the user's own command last. None if there is no telling."""
    describe = _from_proc if os.path.exists("/proc/self/stat") else _from_ps
    found: dict[int, _Process] = {}
    pid = os.getppid()
    for step in range(_MOST_ANCESTORS):
        process = describe(pid)
        if process is None:
            return found if step else None
        if process.name == "git" or process.name.startswith("git-"):
            found[pid] = process
        elif found:
            break
        pid = process.parent
    return found


def _from_proc(pid: int) -> _Process | None:
    try:
        with open(f"/proc/{pid}/stat", errors="replace") as stream:
            start, _, rest = stream.read().rpartition(")")
        fields = rest.split()
        return _Process(start.partition("(")[2], int(fields[1]), fields[19])
    except (OSError, ValueError, IndexError):
        return None


def _from_ps(pid: int) -> _Process | None:
    try:
        command = ["/bin/ps", "-o", "ppid=", "-o", "lstart=", "-o", "comm=", "-p", str(pid)]
        output = subprocess.run(command, capture_output=True, env={"LC_ALL": "C"}).stdout
        parent, *started, name = os.fsdecode(output).strip().split(maxsplit=6)
        return _Process(os.path.basename(name), int(parent), " ".join(started))
    except (OSError, ValueError):
        return None
