"""Find the links that would dangle if a folder were renamed or removed."""

import os
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from kilnfmt.core.worktrees import is_other_checkout
from kilnfmt.trees.checkouts import checkout_around
from kilnfmt.trees.folder import FolderTree


class Link(NamedTuple):
    """All paths are absolute, and hold no link but perhaps the last step."""

    path: str
    folder: str
    """The folder through which it leads."""
    steps: list[str]
    """Its target."""
    naming: int | None
    """The step that names the folder. None if another link does that."""

    def renamed(self, name: str) -> str:
        """Its target, for the folder under this name."""
        return os.sep.join(name if index == self.naming else step for index, step in enumerate(self.steps))


def links_into(folders: Collection[str], near: Iterable[str], skip: Container[str]) -> list[Link]:
    """Looks in the checkouts of the projects in `near`, but not in the folders with a name in `skip`."""
    entries = set(map(entry_of, folders))
    if not entries:
        return []
    paths: set[str] = set()
    for top in set(map(_top, near)):
        paths.update(_links(top, skip))
    return sorted(link for path in paths if (link := _link_into(path, entries)))


def _link_into(path: str, folders: Container[str]) -> Link | None:
    steps = os.readlink(path).split(os.sep)
    for index in reversed(range(len(steps))):
        reached = entry_of(os.path.join(os.path.dirname(path), os.sep.join(steps[: index + 1])))
        if reached in folders and steps[index] not in ("", ".", ".."):
            return Link(path, reached, steps, index)
    if folder := holder(os.path.realpath(path), folders):
        return Link(path, folder, steps, None)
    return None


def holder(path: str, folders: Container[str]) -> str | None:
    """Which of `folders` is or holds `path`."""
    while path not in folders:
        above = os.path.dirname(path)
        if above == path:
            return None
        path = above
    return path


def _top(root: str) -> str:
    """Where to search. A checkout of the whole home folder would be too much."""
    root = os.path.realpath(root)
    top = checkout_around(root)
    if top is None or top == os.path.realpath(os.path.expanduser("~")):
        return root
    return top


def _links(top: str, skip: Container[str]) -> Iterator[str]:
    pending = [top]
    for folder in pending:
        with suppress(OSError):
            entries = list(os.scandir(folder))
            has_git = any(entry.name == ".git" for entry in entries)
            if has_git and folder != top and is_other_checkout(FolderTree(folder), ""):
                continue
            for entry in entries:
                if entry.is_symlink():
                    yield entry.path
                elif entry.name not in skip and entry.is_dir():
                    pending.append(entry.path)


def entry_of(path: str) -> str:
    """Where `path` itself is, link or not."""
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
