"""Who may change a project, and when."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar

from kilnfmt.errors import KilnfmtError

_AUTO_SYNCED = ".git-projects"
_held = ContextVar[frozenset[str]]("held", default=frozenset())
_is_sparing = ContextVar("is_sparing", default=False)


@contextmanager
def locked(*roots: str | os.PathLike[str]) -> Iterator[None]:
    """Wait for other changes to these projects. Locking the folder itself leaves no file behind.

    They are taken in one order, so that two opposite moves cannot wait for each other.
    """
    wanted = set(map(os.path.realpath, roots)) - _held.get()
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            for root in sorted(wanted):
                stack.callback(os.close, descriptor := os.open(root, os.O_RDONLY))
                with suppress(OSError):  # Some network disks lock no folders.
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
        stack.callback(_held.reset, _held.set(_held.get() | wanted))
        yield


@contextmanager
def sparing_synced_clones() -> Iterator[None]:
    """Within the block, `require_editable` refuses. A program that embeds kilnfmt chooses for itself."""
    token = _is_sparing.set(True)
    try:
        yield
    finally:
        _is_sparing.reset(token)


def require_editable(path: str | os.PathLike[str]) -> None:
    if _is_sparing.get() and _AUTO_SYNCED in (real := os.path.realpath(path)).split(os.sep):
        raise KilnfmtError(
            f"{real} is in a clone that Kiln syncs by itself ({_AUTO_SYNCED}), and that sync discards edits",
            "work in a clone of your own and push, or pass --force",
        )
