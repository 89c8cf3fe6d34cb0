"""Which git checkout a folder lies in, and how that relates to the one around it.

This reads the few files by which git itself knows, and starts no program. So it is quick enough for a hook,
and safe on a folder from elsewhere.
"""

import os

from kilnfmt.trees.base import Unreadable
from kilnfmt.trees.folder import FolderTree


def checkout_around(path: str) -> str | None:
    """The top of the nearest checkout that is or holds `path`."""
    folder = os.path.abspath(path)
    while not os.path.lexists(os.path.join(folder, ".git")):
        above = os.path.dirname(folder)
        if above == folder:
            return None
        folder = above
    return folder


def place_in_checkout(path: str) -> str:
    """`path` as git names it. That is "" for the top of a checkout, and outside any."""
    inside = os.path.relpath(path, checkout_around(path) or path)
    return "" if inside == "." else inside.replace(os.sep, "/")


def git_folder(top: str) -> str:
    """Where git keeps the HEAD and the index of the checkout at `top`."""
    return os.path.realpath(os.path.join(top, pointer(top, ".git").removeprefix("gitdir: ") or ".git"))


def common_folder(top: str) -> str:
    """The `.git` folder that all worktrees of the repository share."""
    own = git_folder(top)
    return os.path.realpath(os.path.join(own, pointer(own, "commondir")))


def superproject(top: str) -> str | None:
    """The checkout of which the one at `top` is a submodule."""
    outer = checkout_around(os.path.dirname(top))
    if outer is None or outer == top:
        return None
    return outer if git_folder(top).startswith(os.path.join(git_folder(outer), "modules", "")) else None


def registered_path(top: str) -> str | None:
    """How the repository of the checkout around `top` has written it down, if as one of its worktrees."""
    outer = checkout_around(os.path.dirname(top))
    own = git_folder(top)
    if outer is None or os.path.dirname(own) != os.path.join(common_folder(outer), "worktrees"):
        return None
    written = pointer(own, "gitdir")
    leads_back = os.path.realpath(os.path.join(own, written)) == os.path.realpath(os.path.join(top, ".git"))
    # Around the worktrees of a bare repository there is no checkout for them to be apart from.
    return written if leads_back and os.path.exists(os.path.join(git_folder(outer), "index")) else None


def pointer(folder: str, name: str) -> str:
    """The text of one of git's small files, or "" if there is none."""
    try:
        return os.fsdecode(FolderTree(folder).read(name)).rstrip("\r\n").replace("\0", "")
    except Unreadable:
        return ""
