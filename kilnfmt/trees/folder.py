"""A tree over a folder on disk."""

import os
import stat

from kilnfmt import limits
from kilnfmt.trees.base import (
    FILE,
    FOLDER,
    LINK,
    SPECIAL,
    Missing,
    Tree,
    Unreadable,
    dangling,
    escaping,
    too_large,
)

# O_NONBLOCK keeps a named pipe from hanging the open.
_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


class FolderTree(Tree):
    """`confined` refuses links that lead out of the folder: use it for anything from elsewhere."""

    root: str

    def __init__(self, root: str, *, confined: bool = False) -> None:
        self.root, self.is_confined = os.path.abspath(root), confined
        self._prefix = os.path.join(self.root, "")
        self._bound = os.path.join(os.path.realpath(root), "") if confined else None

    def entries(self, folder: str) -> dict[str, str]:
        try:
            with os.scandir(self._on_disk(folder)) as found:
                return dict(sorted([(entry.name, _kind(entry)) for entry in found]))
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
                    raise too_large(path, os.read(descriptor, limits.START_BYTES))
                data = os.read(descriptor, status.st_size + 1)
                # The size is only a promise: the file may be growing, or the read may come up short.
                while len(data) != status.st_size and (more := os.read(descriptor, 1 << 20)):
                    data += more
                    if len(data) > limits.FILE_BYTES:
                        raise too_large(path)
                return data
            finally:
                os.close(descriptor)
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


def _kind(entry: "os.DirEntry[str]") -> str:
    if entry.is_file(follow_symlinks=False):
        return FILE
    if entry.is_dir(follow_symlinks=False):
        return FOLDER
    return LINK if entry.is_symlink() else SPECIAL
