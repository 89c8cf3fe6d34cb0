"""Find the git commands that have led to a hook, and look again once they have ended.

psutil takes as long to import as a quiet hook takes to run, so import this only when it is needed.
"""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

import psutil

from kilnfmt.core.paths import note_path
from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.checkouts import pointer

_MOST_ANCESTORS = 32
_OPTIONS_WITH_VALUE = ("-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env")
_LONGEST_PAUSE = 0.2
_MOST_SECONDS = 3600


class GitProcess(NamedTuple):
    process: psutil.Process
    started: float
    arguments: list[str]

    @property
    def pid(self) -> int:
        return int(self.process.pid)

    @property
    def identity(self) -> str:
        """Unlike the pid, it is never given to a later process."""
        return f"{self.pid} {self.started}"

    @property
    def command(self) -> str:
        """Which of git's commands it is."""
        program = os.path.basename(self.arguments[0]) if self.arguments else ""
        if program.startswith("git-"):
            return program.removeprefix("git-")
        for before, word in pairwise(self.arguments):
            if not word.startswith("-") and before not in _OPTIONS_WITH_VALUE:
                return word
        return ""


def gits_above() -> list[GitProcess] | None:
    """The git processes that led to this hook, the user's own command last. None if there is no telling."""
    if sys.platform == "win32":
        return None  # The shell that git brings there breaks the line of parents.
    found: list[GitProcess] = []
    pid = os.getppid()
    for step in range(_MOST_ANCESTORS):
        try:
            process = psutil.Process(pid)
            arguments = process.cmdline()
            if _is_git(process.name(), arguments):
                found.append(GitProcess(process, process.create_time(), arguments))
            elif found:
                break
            pid = process.ppid()
        except (psutil.Error, OSError):
            return found if step else None
    return found


def _is_git(name: str, arguments: list[str]) -> bool:
    # On macOS, one of git's own scripts has the name of the shell that runs it.
    if name.endswith("sh") and len(arguments) > 1 and os.path.basename(arguments[1]).startswith("git-"):
        return True
    return name == "git" or name.startswith("git-")


def defer_until_ended(git: GitProcess, root: str, look: Callable[[], None]) -> bool:
    """Leave a process behind that calls `look` when `git` has ended. Returns whether there is one.

    That is for the commands that fire no hook after their last change.
    """
    note = note_path(root, "awaited")
    if pointer(*os.path.split(note)) == git.identity:
        return True
    if sys.platform == "win32" or (output := _stderr_of(git)) is None:
        return False
    try:
        with suppress(KilnfmtError):  # Without the note, each hook leaves a process of its own.
            write_atomic(note, git.identity.encode(), mode=0o600, sync=False)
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


def _stderr_of(git: GitProcess) -> int | None:
    """Where the user reads. The hook's own stderr may be a pipe that git reads to its end before it exits."""
    for path in (f"/proc/{git.pid}/fd/2", "/dev/tty"):
        with suppress(OSError):
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOCTTY | os.O_NONBLOCK)
            os.set_blocking(descriptor, True)
            return descriptor
    return None


def _wait_for(git: GitProcess) -> None:
    start = time.monotonic()
    while _is_running(git):
        waited = time.monotonic() - start
        if waited > _MOST_SECONDS:
            return
        time.sleep(min(0.005 + waited / 20, _LONGEST_PAUSE))


def _is_running(git: GitProcess) -> bool:
    try:
        # A zombie has ended, though whoever started it may not ask for its status for a long time.
        return bool(git.process.is_running() and git.process.status() != psutil.STATUS_ZOMBIE)
    except (psutil.Error, OSError):
        return False
