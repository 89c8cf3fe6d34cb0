"""Which submodules a tree has, and whether their files are in it. Safe in a repository from elsewhere."""

import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from kilnfmt.trees.base import Tree, Unreadable, join
from kilnfmt.trees.checkouts import checkout_around
from kilnfmt.trees.git import GitError, bounded
from kilnfmt.trees.remote import LISTING_BYTES, LISTING_SECONDS, CommitFolder, gitlinks_in


class Submodule(NamedTuple):
    path: str
    recorded: str | None
    """The commit that it should be at. None if that is unknown, as in a zip."""
    checked_out: str | None = None
    """The commit whose files are in the tree. None if it was not fetched."""


def submodules_of(tree: Tree) -> list[Submodule]:
    """Those inside other submodules too, as far as they were fetched."""
    if isinstance(tree, CommitFolder):
        return [Submodule(path, commit) for path, commit in tree.gitlinks.items()]
    if tree.root is not None and checkout_around(tree.root):
        with suppress(GitError):
            return list(_in_index(tree.root, ""))
    return list(_declared_and_empty(tree))


def left_out_of_checkout(folder: str) -> list[str]:
    """The files in `folder` that git tracks, and that a sparse checkout has not written."""
    listed = _git(folder, "ls-files", "-t", "-z").split("\0")
    skipped = (line.removeprefix("S ") for line in listed if line.startswith("S "))
    return [path for path in skipped if not os.path.lexists(os.path.join(folder, path))]


def _in_index(root: str, folder: str) -> Iterator[Submodule]:
    listing = _git(os.path.join(root, folder), "ls-files", "--stage", "-z")
    for name, commit in gitlinks_in(listing).items():
        path = join(folder, name)
        checked_out = _head_of(os.path.join(root, path))
        yield Submodule(path, commit, checked_out)
        if checked_out:
            yield from _in_index(root, path)


def _head_of(top: str) -> str | None:
    """None unless `top` is a checkout with files. A fetch that failed half way leaves only its `.git`."""
    try:
        names = os.listdir(top)
        if os.path.islink(top) or ".git" not in names or len(names) == 1:
            return None
        return _git(top, "--git-dir=.git", "rev-parse", "--verify", "HEAD").strip()
    except (OSError, GitError):
        return None


def _declared_and_empty(tree: Tree) -> Iterator[Submodule]:
    """Without git to ask, `.gitmodules` tells where files should be."""
    try:
        text = tree.read(".gitmodules").decode(errors="replace")
    except Unreadable:
        return
    for value in re.findall(r"(?im)^[ \t]*path[ \t]*=(.*)", text):
        path = posixpath.normpath(value.strip().strip('"'))
        if path.isprintable() and not path.startswith(("/", "..")) and not _has_files(tree, path):
            yield Submodule(path, None)


def _has_files(tree: Tree, folder: str) -> bool:
    try:
        return any(name != ".git" for name in tree.entries(folder))
    except Unreadable:
        return False


def _git(folder: str, *arguments: str) -> str:
    return bounded(folder, arguments, LISTING_SECONDS, LISTING_BYTES)
