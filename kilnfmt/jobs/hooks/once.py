"""One git command fires several hooks. Between them, they name each change once."""

import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from kilnfmt.core.paths import note_path
from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.hooks.alarm import Alarm, identity
from kilnfmt.jobs.hooks.processes import Process
from kilnfmt.trees.repository import paths_about_to_change
from kilnfmt.trees.stash import is_making_stash

# Where processes cannot be listed, as on Windows, hooks this close together count as one command.
_SAME_COMMAND_SECONDS = 2


def settled(root: str, alarm: Alarm, gits: Sequence[Process], wait: Callable[[], bool]) -> Alarm:
    """Rebases and stashes pass through versions that nobody will keep, and those are held back.

    But git may stop at any step, with no further hook. So nothing is, unless `wait` arranges another look.
    """
    changes = alarm.changes
    with suppress(KilnfmtError):
        passing = paths_about_to_change(root) if changes else set()
        changes = [change for change in changes if passing.isdisjoint(change.artifact.files)]
        changes = [] if changes and is_making_stash(root, [git.pid for git in gits]) else changes
    return alarm._replace(changes=changes) if len(changes) < len(alarm.changes) and wait() else alarm


def unsaid(root: str, alarm: Alarm, gits: Sequence[Process] | None) -> tuple[Alarm, bool]:
    """The part of `alarm` to print now, and whether this git command has printed one before."""
    path = note_path(root, "said")
    command = None if gits is None else [f"{git.pid} {git.started}" for git in gits[-1:]]
    # Run by hand, a hook has no git above it, and speaks every time.
    said = set() if command == [] else _said(path, command)
    changes = [change for change in alarm.changes if identity(change) not in said]
    troubles = [trouble for trouble in alarm.troubles if trouble.message not in said]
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
