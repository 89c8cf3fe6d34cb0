"""Spread work that only computes over the machine's cores. Workers only ever save time.

A pool of `multiprocessing` would not do for a library: outside Linux it runs the caller's main module again.
Here a process takes a share by creating its file in a private folder. The caller does what is left undone.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from kilnfmt.core.progress import PROGRESS

_T = TypeVar("_T")
_R = TypeVar("_R")

_MOST_PROCESSES = 8
_MOST_SHARES = 200
# The work that makes a process worth its start.
_SECONDS_EACH = 0.4
_RESUME = "import sys; sys.path.insert(0, sys.argv[1]); import kilnfmt.core.workers as w; w._resume()"


def in_parallel(
    work: Callable[[_T], _R], items: Sequence[_T], seconds: float, *, needs_fork: bool = False
) -> list[_R]:
    """As `map`, for work of about `seconds`. Results are pickled, and all else unless it `needs_fork`."""
    count = min(len(items), _MOST_SHARES)
    shares = [items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count)]
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    workers = min(cores, _MOST_PROCESSES, count, int(seconds / _SECONDS_EACH)) - 1
    show = PROGRESS.get() if seconds > _SECONDS_EACH else lambda _: None
    done: dict[int, list[_R]] = {}
    waits = []
    with ExitStack() as stack:
        # `multiprocessing` asserts that the caller is no daemon.
        with suppress(OSError, AssertionError):
            if workers > 0 and (_can_fork() or not needs_fork):
                folder = Path(stack.enter_context(TemporaryDirectory(prefix="kilnfmt-")))
                waits = [_start(work, shares, folder, stack) for _ in range(workers)]
        for number, share in enumerate(shares):
            show(f"Analysing {len(items) * number // count + 1:,} of {len(items):,}...")
            if not waits or _claim(folder, number):
                done[number] = _do(work, share)
        for wait in waits:
            wait()
        for number in set(range(count)).difference(done):
            try:
                done[number] = pickle.loads((folder / str(number)).read_bytes())
            except (OSError, EOFError, pickle.UnpicklingError):
                done[number] = _do(work, shares[number])
    show("")
    return [result for number in range(count) for result in done[number]]


def _do(work: Callable[[_T], _R], share: Sequence[_T]) -> list[_R]:
    results = []
    for item in share:
        results.append(work(item))
        gc.collect(0)  # Its garbage is still in the processor's cache, and the next can use that memory.
    return results


def _can_fork() -> bool:
    """A copy of a process is safe only if no other thread may hold a lock."""
    return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1


def _start(work: Any, shares: Sequence[Any], folder: Path, stack: ExitStack) -> Callable[[], object]:
    """Gives the function that waits for the worker. Otherwise `stack` stops it."""
    if sys.platform == "linux" and _can_fork():
        copy = get_context("fork").Process(target=_serve, args=(work, shares, folder))
        copy.start()
        stack.callback(copy.join)
        stack.callback(copy.kill)
        return copy.join
    if not (folder / "work").exists():
        (folder / "work").write_bytes(pickle.dumps((work, shares)))
    # It must import nothing from the current folder, which may be the project under review.
    command = [sys.executable, "-I", "-X", "utf8", "-c", _RESUME, str(Path(__file__).parents[2])]
    child = stack.enter_context(subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL))
    stack.callback(child.kill)
    return child.wait


def _resume() -> None:
    gc.disable()  # `_do` collects.
    work, shares = pickle.loads(Path("work").read_bytes())
    _serve(work, shares, Path.cwd())


def _serve(work: Callable[[Any], Any], shares: Sequence[Any], folder: Path) -> None:
    gc.freeze()  # What the caller has left behind is not a worker's to finalize.
    caller = os.getppid()
    with suppress(BaseException):  # The caller will run into it too, and say so.
        for number, share in enumerate(shares):
            if os.getppid() == caller and _claim(folder, number):
                (folder / str(number)).write_bytes(pickle.dumps(_do(work, share)))


def _claim(folder: Path, number: int) -> bool:
    try:
        (folder / str(number)).touch(exist_ok=False)
    except OSError:
        return False
    return True
