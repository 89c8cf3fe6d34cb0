"""Writes that either happen whole or not at all."""

from __future__ import annotations

import os
import stat
from collections.abc import Collection

from kilnfmt.errors import KilnfmtError

_FLUSHES_AT_ONCE = 32


def write_atomic(path: str | os.PathLike[str], data: bytes, *, mode: int = 0o666, sync: bool = True) -> None:
    """Replace `path` with `data`, making its folder if need be.

    An existing file keeps its permissions; a new one gets `mode`, less the umask. A link at `path`
    is replaced, not followed. `sync=False` skips the flush to disk, for files that can be made again.
    """
    path = os.path.abspath(path)
    folder, name = os.path.split(path)
    temporary = os.path.join(folder, f".{name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        os.makedirs(folder, exist_ok=True)
        try:
            with open(temporary, "xb", opener=lambda file, flags: os.open(file, flags, mode)) as stream:
                stream.write(data)
                if sync:
                    stream.flush()
                    os.fsync(stream.fileno())
            if os.path.isfile(path):
                os.chmod(temporary, stat.S_IMODE(os.stat(path).st_mode))
            os.replace(temporary, path)
        except BaseException:
            if os.path.lexists(temporary):
                os.unlink(temporary)
            raise
    except OSError as error:
        raise cannot_write(path, error) from error


def cannot_write(path: str, error: OSError) -> KilnfmtError:
    return KilnfmtError(
        f"cannot write {path}: {error.strerror or error}",
        "check the folder's permissions and free space, then try again",
    )


def flush_all(paths: Collection[str], *, folders: bool = False) -> None:
    """Flush files or folders to disk. Flushes that wait together share one commit of the disk's journal."""

    def flush(path: str) -> None:
        try:
            descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        except OSError:
            if not folders:  # Windows and some network disks cannot flush a folder.
                raise

    if len(paths) <= _FLUSHES_AT_ONCE:
        for path in paths:
            flush(path)
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_FLUSHES_AT_ONCE) as pool:
        list(pool.map(flush, paths))


def real_path_inside(root: str | os.PathLike[str], path: str | os.PathLike[str]) -> str:
    """Resolve `path`'s links, and refuse if they lead out of `root`."""
    real_root = os.path.realpath(root)
    real = os.path.realpath(path)
    if real != real_root and not real.startswith(real_root.rstrip(os.sep) + os.sep):
        raise KilnfmtError(
            f"{os.fspath(path)} leads out of the project, to {real}",
            "replace the link with the file itself, or change the file where it lives",
        )
    return real


def touch(path: str | os.PathLike[str]) -> None:
    """Change a file's mtime, even within one tick of the disk's clock."""
    before = os.stat(path).st_mtime_ns
    os.utime(path)
    if os.stat(path).st_mtime_ns == before:
        os.utime(path, ns=(before + 10**6, before + 10**6))
