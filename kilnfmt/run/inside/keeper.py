"""A process above the tool's, which outlives it and ends everything that it started.

It acts when the tool exits, when a limit is passed, on SIGTERM, and when kilnfmt is gone. On Linux it
adopts orphans, so a process cannot slip away by leaving its session.
"""

import contextlib
import os
import resource
import select
import signal
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

from .channel import Channel

_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
_WATCH_MILLISECONDS = 20
# A helper that exits with its parent needs a moment to notice.
_LINGER_SECONDS = 0.5


def fork_under_keeper(channel: Channel, limits: dict[str, int]) -> None:
    """Returns in the new process only."""
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    # The tool has the same user, and could otherwise trace the keeper and stop it from counting.
    _prctl(_PR_SET_DUMPABLE, 0)
    signals = {signal.SIGCHLD, signal.SIGTERM}
    signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    if worker := os.fork():
        wake, waker = os.pipe()
        os.set_blocking(waker, False)
        signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
        for number in signals:
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)
        _keep(worker, wake, channel, limits)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)
    _prctl(_PR_SET_DUMPABLE, 1)
    _restrict(limits)


def _restrict(limits: dict[str, int]) -> None:
    bounds = {resource.RLIMIT_CORE: 0}
    if "memory" in limits:
        bounds[resource.RLIMIT_DATA] = limits["memory"]
    if "scratch" in limits:
        bounds[resource.RLIMIT_FSIZE] = limits["scratch"]
    if "own_processes" in limits:
        bounds[resource.RLIMIT_NPROC] = limits["own_processes"]
    for kind, bound in bounds.items():
        # This fails where the limit is lower already.
        with contextlib.suppress(ValueError, OverflowError, OSError):
            resource.setrlimit(kind, (bound, bound))


def _keep(worker: int, wake: int, channel: Channel, limits: dict[str, int]) -> NoReturn:
    try:
        status, excess = _watch(worker, wake, channel, limits)
        deadline = time.monotonic() + (0 if status is None else _LINGER_SECONDS)
        while (left := _living() - {worker}) and time.monotonic() < deadline and not excess:
            time.sleep(_WATCH_MILLISECONDS / 1000)
            excess = _passed_limit(limits) if "processes" in limits else None
        _kill_all()
        channel.send(type="ended", status=status, left=len(left), excess=excess)
    finally:
        os._exit(0)


def _watch(worker: int, wake: int, channel: Channel, limits: dict[str, int]) -> tuple[int | None, str | None]:
    """Wait for a reason to act. Gives the worker's exit status, and the limit that was passed, if any."""
    events = select.poll()
    events.register(wake, select.POLLIN)
    events.register(channel.incoming, select.POLLHUP)
    status = excess = None
    is_counting = "processes" in limits
    while status is None and excess is None:
        ready = dict(events.poll(_WATCH_MILLISECONDS if is_counting else None))
        if channel.incoming in ready or (wake in ready and signal.SIGTERM in os.read(wake, 4096)):
            break
        status = _reap().get(worker)
        excess = _passed_limit(limits) if is_counting else None
    return status, excess


def _reap() -> dict[int, int]:
    statuses = {}
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            statuses[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    return statuses


def _living() -> set[int]:
    _reap()
    if sys.platform == "linux":
        try:
            os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return set()  # Orphans come here, so with no child there is no descendant to look for.
    return {process.id for process in _descendants()}


def _kill_all() -> None:
    out_of_reach: set[int] = set()
    while living := _living() - out_of_reach:
        for process in living:
            try:
                os.kill(process, signal.SIGKILL)
            except OSError:
                out_of_reach.add(process)
        time.sleep(0.002)


def _prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        # Python can be built without ctypes. The process group is then all that holds the tree together.
        with contextlib.suppress(ImportError):
            import ctypes

            ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


class Process(NamedTuple):
    id: int
    parent: int
    group: int
    threads: int = 1
    resident: int = 0


def _descendants() -> list[Process]:
    """An orphan that was not adopted is known by its process group."""
    own = os.getpid()
    children = dict[int, list[Process]]()
    for process in _from_proc() if sys.platform == "linux" else _from_ps():
        if process.id != own:
            children.setdefault(own if process.group == own else process.parent, []).append(process)
    found = children.pop(own, [])
    for process in found:
        found += children.pop(process.id, [])
    return found


def _passed_limit(limits: dict[str, int]) -> str | None:
    """The limit that a sandbox's processes have passed together, if any.

    The kernel's own limits do not suffice: that on memory is for each process, and that on processes
    does not bind root.
    """
    if sum(name.isdigit() for name in os.listdir("/proc")) > limits["processes"]:
        return "processes"
    running = _descendants()
    if sum(process.threads for process in running) > limits["processes"]:
        return "processes"
    # Resident sizes count a shared page once for each process, but are much quicker to read.
    is_near = sum(process.resident for process in running) > limits["memory"]
    if is_near and sum(map(_share_of_memory, running)) > limits["memory"]:
        return "memory"
    for folder in map(os.statvfs, ("/tmp", "/dev/shm")):
        if (folder.f_blocks - folder.f_bfree) * folder.f_frsize > limits["scratch"]:
            return "scratch"
    return None


def _share_of_memory(process: Process) -> int:
    try:
        with open(f"/proc/{process.id}/smaps_rollup", "rb") as lines:
            return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(b"Pss:"))
    except OSError:
        return process.resident


def _from_proc() -> Iterator[Process]:
    page = os.sysconf("SC_PAGE_SIZE")
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
            yield Process(int(name), int(fields[1]), int(fields[2]), int(fields[17]), int(fields[21]) * page)


def _from_ps() -> Iterator[Process]:
    import subprocess

    command = ["/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid="]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as listing:
        rows = [list(map(int, line.split())) for line in listing.communicate()[0].splitlines()]
    return (Process(*row) for row in rows if row[0] != listing.pid)
