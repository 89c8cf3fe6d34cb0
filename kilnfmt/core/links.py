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
    entries, found = set(map(entry_of, folders)), []
    for path in (
        dict.fromkeys(link for top in set(map(_top, near)) for link in _links(top, skip)) if entries else ()
    ):
        steps = os.readlink(path).split(os.sep)
        ways = (
            entry_of(os.path.join(os.path.dirname(path), os.sep.join(steps[: n + 1])))
            for n in range(len(steps))
        )
        named = [(n, way) for n, way in enumerate(ways) if way in entries and steps[n] not in ("", ".", "..")]
        if named:
            found.append(Link(path, named[-1][1], steps, named[-1][0]))
        elif folder := holder(os.path.realpath(path), entries):
            found.append(Link(path, folder, steps, None))
    return sorted(found)


def holder(path: str, folders: Container[str]) -> str | None:
    """Which of `folders` is or holds `path`."""
    while path not in folders:
        if path == (path := os.path.dirname(path)):
            return None
    return path


def _top(root: str) -> str:
    top = checkout_around(root := os.path.realpath(root))
    return root if top in (None, os.path.realpath(os.path.expanduser("~"))) else str(top)


def _links(top: str, skip: Container[str]) -> Iterator[str]:
    pending = [top]
    for folder in pending:
        with suppress(OSError):
            entries = list(os.scandir(folder))
            if (
                folder != top
                and any(e.name == ".git" for e in entries)
                and is_other_checkout(FolderTree(folder), "")
            ):
                continue
            yield from (entry.path for entry in entries if entry.is_symlink())
            pending += [e.path for e in entries if e.name not in skip and e.is_dir(follow_symlinks=False)]


def entry_of(path: str) -> str:
    """Where `path` itself is, link or not."""
    return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
