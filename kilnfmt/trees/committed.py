"""Which files git could not bring back, once they were deleted."""

import hashlib
import os
from collections.abc import Collection, Iterable, Iterator

from kilnfmt import limits
from kilnfmt.trees.checkouts import checkout_around
from kilnfmt.trees.git import plumbing, resolve_commit, split_paths

_SHA1_DIGITS = 40


def uncommitted(folder: str, passed_over: Collection[str]) -> list[str]:
    """The files in `folder` that HEAD does not hold as they are. Outside a checkout, that is all of them.

    It compares by itself, since `git status` runs the filters that a repository's config names.
    """
    ids = _ids_in_head(folder)
    return [path for path in _files(folder, passed_over) if not _is_among(path, ids)]


def _ids_in_head(folder: str) -> set[str]:
    above, name = os.path.split(folder)
    if checkout_around(above) is None or resolve_commit(above, "HEAD") is None:
        return set()
    listed = plumbing(above, "ls-tree", "-r", "-z", "HEAD", "--", f":(literal){name}")
    return {line.split()[2] for line in split_paths(listed)}


def _files(folder: str, passed_over: Collection[str]) -> Iterator[str]:
    """Deleting a link loses nothing of what it leads to, so links are left out."""
    pending = [] if os.path.islink(folder) else [folder]
    while pending:
        for entry in sorted(os.scandir(pending.pop()), key=lambda entry: entry.name):
            if entry.name in passed_over:
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append(entry.path)
            elif entry.is_file(follow_symlinks=False):
                yield entry.path


def _is_among(path: str, ids: set[str]) -> bool:
    if not ids or not os.access(path, os.R_OK):
        return False
    algorithm = "sha1" if len(next(iter(ids))) == _SHA1_DIGITS else "sha256"
    size = os.path.getsize(path)
    with open(path, "rb") as stream:
        if _blob_id(algorithm, size, iter(lambda: stream.read(1 << 20), b"")) in ids:
            return True
        stream.seek(0)
        content = stream.read(limits.FILE_BYTES)
    if size > limits.FILE_BYTES or b"\0" in content:
        return False
    # Git may have checked text out with other line ends than it stores.
    stored = content.replace(b"\r\n", b"\n")
    return _blob_id(algorithm, len(stored), [stored]) in ids


def _blob_id(algorithm: str, size: int, pieces: Iterable[bytes]) -> str:
    digest = hashlib.new(algorithm, b"blob %d\0" % size, usedforsecurity=False)
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()
