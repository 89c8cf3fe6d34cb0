"""One git command fires several hooks. Between them, they name each change once."""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress

from kilnfmt.core.paths import note_path
from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.hooks.alarm import Alarm, identity
from kilnfmt.jobs.hooks.processes import GitProcess
from kilnfmt.trees.repository import is_making_stash, paths_about_to_change

# Where processes cannot be listed, as on Windows, hooks this close together count as one command.
_SAME_COMMAND_SECONDS = 2


def without_passing_changes(root: str, alarm: Alarm, gits: Sequence[GitProcess]) -> Alarm:
    """Rebases and stashes pass through versions that nobody will keep.

    But git may stop at any step, with no further hook. So use this only once another look is arranged.
    """
    changes = alarm.changes
    if not changes:
        return alarm
    with suppress(KilnfmtError):
        passing = paths_about_to_change(root)
        changes = [change for change in changes if passing.isdisjoint(change.artifact.files)]
        if changes and is_making_stash(root, [git.pid for git in gits]):
            changes = []
    return alarm._replace(changes=changes)


def without_repeats(root: str, alarm: Alarm, gits: Sequence[GitProcess] | None) -> tuple[Alarm, bool]:
    """The part of `alarm` to print now, and whether this git command has printed one before."""
    path = note_path(root, "said")
    command = None if gits is None else [git.identity for git in gits[-1:]]
    # Run by hand, a hook has no git above it, and speaks every time.
    printed = set() if command == [] else _printed_by(command, path)
    # What was only counted is still named if a later step brings somebody else's version of it.
    said = {id(change): identity(change) for change in alarm.changes}
    said |= {id(change): "own" for change in alarm.own}
    changes = [change for change in alarm.changes if printed.isdisjoint((identity(change), said[id(change)]))]
    troubles = [trouble for trouble in alarm.troubles if trouble.message not in printed]
    printed_now = [
        *printed,
        *(said[id(change)] for change in changes),
        *(trouble.message for trouble in troubles),
    ]
    with suppress(KilnfmtError):  # Without the note, the alarm is only repeated.
        write_atomic(path, json.dumps([command, printed_now]).encode(), mode=0o600, sync=False)
    return alarm._replace(changes=changes, troubles=troubles), bool(printed - {"own"})


def _printed_by(command: list[str] | None, path: str) -> set[str]:
    try:
        with open(path, "rb") as stream:
            earlier, printed = json.load(stream)
        is_recent = 0 <= time.time() - os.path.getmtime(path) < _SAME_COMMAND_SECONDS
        return set(printed) if earlier == command and (command or is_recent) else set()
    except (OSError, ValueError, TypeError, RecursionError):
        return set()
