"""Tell a linked worktree from a folder that only claims to be one, in order to hide."""

import os
from contextlib import suppress

from kilnfmt.core.paths import note_path
from kilnfmt.trees.base import Tree, Unreadable, join
from kilnfmt.trees.checkouts import common_folder, git_folder, registered_path


def is_other_checkout(tree: Tree, folder: str) -> bool:
    """Whether git lists `folder` as a worktree of the repository that it lies in."""
    if tree.root is None:
        return False
    top = os.path.normpath(os.path.join(os.path.realpath(tree.root), folder))
    if not os.path.isfile(os.path.join(top, ".git")):
        return False
    # Asked of the tree too, so that its fingerprint ends when the worktree is pruned.
    with suppress(Unreadable, ValueError):
        tree.read(join(folder, ".git"))
        tree.read(os.path.relpath(os.path.join(git_folder(top), "gitdir"), os.path.realpath(tree.root)))
    if (written := registered_path(top)) is None:
        return False
    # A received folder brings its own .git. Its author can write any relative path there, and may guess
    # where it will be unpacked, but cannot have run `kilnfmt install` in it.
    is_exact = os.path.normcase(os.path.normpath(written)) == os.path.normcase(os.path.join(top, ".git"))
    return (is_exact and not tree.is_confined) or os.path.exists(own_mark(common_folder(top)))


def own_mark(common: str) -> str:
    """The file by which `install` records that the repository with this `.git` folder is the user's own."""
    return note_path(f"{os.stat(common).st_ino} {common}", "own")
