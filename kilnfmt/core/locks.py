"""Who may change a project, and when."""

import errno
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from kilnfmt.core.paths import state_folder
from kilnfmt.core.writing import cannot_write
from kilnfmt.errors import KilnfmtError

# A state folder that is read-only, or on a disk without locks, must not keep a project from being changed.
_NO_LOCK_TO_BE_HAD = (errno.EROFS, errno.EACCES, errno.EPERM, errno.ENOTDIR, errno.ENOLCK)
_edits_synced_clones = ContextVar("edits_synced_clones", default=False)
_SYNCED_CLONES = ".git-projects"
"""The folder in which a host's app keeps the clones that it syncs by itself."""


@contextmanager
def locked(*roots: str | os.PathLike[str]) -> Iterator[None]:
    """Wait for the user's other changes to these projects. A thread may lock again what it holds."""
    from filelock import FileLock

    # In one order, so that two opposite moves cannot wait for each other.
    paths = sorted(set(map(_lock_path, roots)))
    with ExitStack() as stack:
        for path in paths:
            try:
                os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
                stack.enter_context(FileLock(path, is_singleton=True))
            except OSError as error:
                if error.errno not in _NO_LOCK_TO_BE_HAD:
                    raise cannot_write(path, error) from error
        yield


def _lock_path(root: str | os.PathLike[str]) -> str:
    """In the state folder, so that no file is left in the project. All paths to one folder give the same."""
    status = os.stat(root)
    return os.path.join(state_folder(), "locks", f"{status.st_dev}-{status.st_ino}")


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
