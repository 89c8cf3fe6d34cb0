"""Tell whether a change to some files may have come from git rather than from the person at the keyboard."""

import os
from collections.abc import Iterator, Mapping, Sequence

from kilnfmt.trees.git import GitError, plumbing, resolve_commit

_MOST_COMMITS = 2_000


def position(root: str, paths: Sequence[str]) -> tuple[str | None, bytes]:
    """HEAD, and what the index holds for `paths`."""
    try:
        return resolve_commit(root, "HEAD"), plumbing(root, "ls-files", "--stage", "--", *_literal(paths))
    except GitError:
        return None, b""


def is_known_to_git(root: str, old: Mapping[str, bytes], new: Mapping[str, bytes]) -> bool:
    """Whether a file is now a version from any branch or stash, or has a hunk of a commit that HEAD lacks."""
    if resolve_commit(root, "HEAD") is None:
        return False
    try:
        return any(
            _is_known(root, path, old.get(path, b""), data)
            for path, data in new.items()
            if data != old.get(path)
        )
    except GitError:
        return True


def _is_known(root: str, path: str, old: bytes, new: bytes) -> bool:
    only = ("--", *_literal([path]))
    anywhere = ("rev-list", "--all", "--reflog", "--full-history", f"--max-count={_MOST_COMMITS}")
    versions = plumbing(
        root, *anywhere, "--objects", "--missing=allow-any", "--no-object-names", *only
    ).split()
    for spelling in {new, new.replace(b"\r\n", b"\n")}:
        if plumbing(root, "hash-object", "--stdin", "--no-filters", stdin=spelling).strip() in versions:
            return True
    before, after = set(map(bytes.strip, old.splitlines())), set(map(bytes.strip, new.splitlines()))
    options = ("--stdin", "-r", "-m", "--root", "--unified=0", "--text", "--no-textconv", "--no-ext-diff")
    patches = plumbing(root, "diff-tree", *options, *only, stdin=plumbing(root, *anywhere, "^HEAD", *only))
    for added, removed in _hunks(patches):
        gained, lost = added - removed - before, (removed - added) & before
        if (gained or lost) and gained <= after and (gained or lost.isdisjoint(after)):
            return True
    return False


def _hunks(patches: bytes) -> Iterator[tuple[set[bytes], set[bytes]]]:
    """The lines that each adds and removes, less the blank ones."""
    for hunk in patches.split(b"\n@@ ")[1:]:
        lines = hunk.partition(b"\ndiff --git ")[0].split(b"\n")[1:]
        added, removed = (
            {line[1:].strip() for line in lines if line[:1] == sign} - {b""} for sign in (b"+", b"-")
        )
        yield added, removed


def _literal(paths: Sequence[str]) -> list[str]:
    return [f":(literal){path.replace(os.sep, '/')}" for path in paths]
