"""Who may change a project, and when."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar

from kilnfmt.errors import KilnfmtError

_held = ContextVar[frozenset[str]]("held", default=frozenset())
_spared = ContextVar[Mapping[str, str] | None]("spared", default=None)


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
def sparing_synced_clones(hosts: Mapping[str, str]) -> Iterator[None]:
    """Within the block, `require_editable` refuses. A program that embeds kilnfmt chooses for itself.

    `hosts` maps the name of a folder of such clones to the host that keeps it.
    """
    token = _spared.set(hosts)
    try:
        yield
    finally:
        _spared.reset(token)


def require_editable(path: str | os.PathLike[str]) -> None:
    for folder, host in (_spared.get() or {}).items():
        if folder in (real := os.path.realpath(path)).split(os.sep):
            raise KilnfmtError(
                f"{real} is in the clone that {host} syncs by itself ({folder}), which discards edits",
                "work in a clone of your own and push, or pass --force",
            )
