"""A tree over a folder on disk."""

import os
import stat

from kilnfmt import limits
from kilnfmt.trees.base import (
    FILE,
    FOLDER,
    LINK,
    LOCK_PREFIX,
    SPECIAL,
    Missing,
    Times,
    TooLarge,
    Tree,
    Unreadable,
    dangling,
    escaping,
    is_lock_text,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# O_NONBLOCK keeps a named pipe from hanging the open.
_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


class FolderTree(Tree):
    """`confined` refuses links that lead out of the folder: use it for anything from elsewhere."""

    root: str

    def __init__(self, root: str, *, confined: bool = False) -> None:
        self.root = os.path.abspath(root)
        self.is_confined = confined
        self._prefix = os.path.join(self.root, "")
        self._bound = os.path.join(os.path.realpath(root), "") if confined else None

    def entries(self, folder: str) -> dict[str, str]:
        try:
            with os.scandir(self._on_disk(folder)) as found:
                return dict(sorted([(entry.name, _kind(entry)) for entry in found if not _is_lock(entry)]))
        except OSError as error:
            raise self._explain(folder, error) from None

    def read(self, path: str) -> bytes:
        try:
            descriptor = os.open(self._on_disk(path), _FLAGS)
            try:
                status = os.fstat(descriptor)
                if not stat.S_ISREG(status.st_mode):
                    raise Unreadable(path, "is not a regular file", "replace it with one")
                if status.st_size > limits.FILE_BYTES:
                    raise self._too_large(path, status, os.read(descriptor, limits.START_BYTES))
                data = os.read(descriptor, status.st_size + 1)
                # The size is only a promise: the file may be growing, or the read may come up short.
                while len(data) != status.st_size and (more := os.read(descriptor, 1 << 20)):
                    data += more
                    if len(data) > limits.FILE_BYTES:
                        raise self._too_large(path, status, data[: limits.START_BYTES])
                return data
            finally:
                os.close(descriptor)
        except OSError as error:
            raise self._explain(path, error) from None

    def mode_of(self, path: str) -> int | None:
        if os.name == "nt":
            return None
        try:
            return os.stat(self._on_disk(path)).st_mode & 0o777
        except OSError as error:
            raise self._explain(path, error) from None

    def times(self, path: str) -> Times | None:
        try:
            status = os.stat(self._on_disk(path))
        except (OSError, Unreadable):
            return None
        return status.st_mtime, status.st_ctime

    def _too_large(self, path: str, status: os.stat_result, start: bytes) -> TooLarge:
        error = TooLarge(path, lambda: self._pieces(path))
        error.start = start
        error.stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        return error

    def _pieces(self, path: str) -> "Iterator[bytes]":
        try:
            with open(os.open(self._on_disk(path), _FLAGS), "rb") as stream:
                while piece := stream.read(limits.START_BYTES):
                    yield piece
        except OSError as error:
            raise self._explain(path, error) from None

    def _on_disk(self, path: str) -> str:
        full = self._prefix + path
        if self._bound is not None:
            real = os.path.realpath(full)
            if not os.path.join(real, "").startswith(self._bound):
                raise escaping(path, real)
        return full

    def _explain(self, path: str, error: OSError) -> Unreadable:
        full = self._prefix + path
        if os.path.islink(full) and not os.path.exists(full):
            return dangling(path, os.readlink(full))
        if isinstance(error, FileNotFoundError | NotADirectoryError):
            return Missing(path)
        return Unreadable(path, f"cannot be read: {error.strerror}", "check its permissions")


def _is_lock(entry: "os.DirEntry[str]") -> bool:
    if not (entry.name.startswith(LOCK_PREFIX) and entry.is_symlink()):
        return False
    try:
        return is_lock_text(os.readlink(entry.path)) and not os.path.exists(entry.path)
    except FileNotFoundError:
        return True  # The editor has just released it.


def _kind(entry: "os.DirEntry[str]") -> str:
    if entry.is_file(follow_symlinks=False):
        return FILE
    if entry.is_dir(follow_symlinks=False):
        return FOLDER
    return LINK if entry.is_symlink() else SPECIAL
