"""Who may change a project, and when."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar

from kilnfmt.errors import KilnfmtError

_held = ContextVar[frozenset[str]]("held", default=frozenset())
_edits_synced_clones = ContextVar("edits_synced_clones", default=False)
_SYNCED_CLONES = ".git-projects"
"""The folder in which a host's app keeps the clones that it syncs by itself."""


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
def editing_synced_clones() -> Iterator[None]:
    """Within the block, write even in a clone that its app syncs by itself, as `--force` does."""
    token = _edits_synced_clones.set(True)
    try:
        yield
    finally:
        _edits_synced_clones.reset(token)


def require_editable(path: str | os.PathLike[str]) -> None:
    real = os.path.realpath(path)
    if _SYNCED_CLONES in real.split(os.sep) and not _edits_synced_clones.get():
        raise KilnfmtError(
            f"{real} is in a clone that its app syncs by itself ({_SYNCED_CLONES}), which discards edits",
            "work in a clone of your own and push, or pass --force",
        )
