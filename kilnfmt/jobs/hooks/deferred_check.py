"""Look once more when a git command has ended, for the commands that fire no hook after their last change."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from kilnfmt.core.paths import note_path
from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.hooks.processes import Process, describe
from kilnfmt.trees.checkouts import pointer

_LONGEST_PAUSE, _MOST_SECONDS = 0.2, 3600


def after(git: Process, root: str, look: Callable[[], None]) -> bool:
    """Leave a process behind that calls `look` when `git` has ended. Returns whether there is one."""
    note, command = note_path(root, "awaited"), f"{git.pid} {git.started}"
    if pointer(*os.path.split(note)) == command:
        return True
    if sys.platform == "win32" or (output := _stderr_of(git)) is None:
        return False
    try:
        with suppress(KilnfmtError):  # Without the note, each hook leaves a process of its own.
            write_atomic(note, command.encode(), mode=0o600, sync=False)
        sys.stderr.flush()
        if os.fork():
            return True
    except OSError:
        return False
    try:
        nothing = os.open(os.devnull, os.O_RDWR)
        for source, target in ((nothing, 0), (nothing, 1), (output, 2)):
            os.dup2(source, target)
        os.closerange(3, 1024)
        _wait_for(git)
        look()
        sys.stderr.flush()
    finally:
        os._exit(0)


def _stderr_of(git: Process) -> int | None:
    """Where the user reads. The hook's own stderr may be a pipe that git reads to its end before it exits."""
    for path in (f"/proc/{git.pid}/fd/2", "/dev/tty"):
        with suppress(OSError):
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOCTTY | os.O_NONBLOCK)
            os.set_blocking(descriptor, True)
            return descriptor
    return None


def _wait_for(git: Process) -> None:
    start = time.monotonic()
    while (now := describe(git.pid)) and now.started == git.started and not now.has_ended:
        if (waited := time.monotonic() - start) > _MOST_SECONDS:
            return
        time.sleep(min(0.005 + waited / 20, _LONGEST_PAUSE))
