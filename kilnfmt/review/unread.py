"""Which of the files that a review did not read have changed since its base."""

import os
from collections.abc import Sequence

from kilnfmt.core import unread
from kilnfmt.core.unread import NotRead
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import FOLDER, Tree, Unreadable, basename, join, parent, relative
from kilnfmt.trees.remote import folder_at
from kilnfmt.trees.submodules import submodules_of


def changed_since(base: Tree, tree: Tree, files: Sequence[NotRead]) -> list[NotRead]:
    """Those of `files`, which are in `tree`, that are new or not known to be the same."""
    if not files:
        return []
    earlier = _Earlier(base, tree.root)
    commits = {}
    if any(file.reason in (unread.UNFETCHED, unread.STALE) for file in files):
        commits = {submodule.path: submodule.recorded for submodule in submodules_of(tree)}
    for each in (base, tree):
        each.prefetch([file.path for file in files])

    def is_same(file: NotRead) -> bool:
        then, path = earlier.place_of(file.path)
        if file.reason in (unread.UNFETCHED, unread.STALE):
            commit = commits.get(file.path)
            return commit is not None and commit == earlier.commit_of(file.path)
        if file.reason == unread.LINKED:
            return basename(path) in then.entries(parent(path))
        if file.reason in (unread.PACKAGES, unread.UNLISTED):
            return _is_same_folder(then, path, tree, file.path)
        return _is_same_text(then.read(path), tree.read(file.path))

    changed = []
    for file in files:
        try:
            if not is_same(file):
                changed.append(file)
        except Unreadable:
            changed.append(file)
    return changed


class _Earlier:
    """The base, with the files of those of its submodules whose commits are at hand."""

    def __init__(self, base: Tree, root: str | None) -> None:
        self._trees = {"": base}
        self._commits: dict[str, str | None] = {}
        self._mount("", root)

    def commit_of(self, submodule: str) -> str | None:
        return self._commits.get(submodule)

    def place_of(self, path: str) -> tuple[Tree, str]:
        """The tree that held `path`, and what it was called there."""
        folder = parent(path)
        while folder not in self._trees:
            folder = parent(folder)
        return self._trees[folder], relative(path, folder)

    def _mount(self, folder: str, root: str | None) -> None:
        for submodule in submodules_of(self._trees[folder]):
            path = join(folder, submodule.path)
            self._commits[path] = submodule.recorded
            if root and submodule.recorded and os.path.exists(os.path.join(root, path, ".git")):
                try:
                    self._trees[path] = folder_at(os.path.join(root, path), submodule.recorded)
                except KilnfmtError:
                    continue  # All that it holds then counts as changed.
                self._mount(path, root)


def _is_same_folder(then: Tree, old_folder: str, now: Tree, folder: str) -> bool:
    pending = [""]
    for below in pending:
        entries = now.entries(join(folder, below).removesuffix("/"))
        pending += (join(below, name) for name, kind in entries.items() if kind == FOLDER)
        names = [join(below, name) for name, kind in entries.items() if kind != FOLDER]
        then.prefetch([join(old_folder, name) for name in names])
        now.prefetch([join(folder, name) for name in names])
        for name in names:
            if not _is_same_text(then.read(join(old_folder, name)), now.read(join(folder, name))):
                return False
    return True


def _is_same_text(old: bytes, new: bytes) -> bool:
    """Git may have written other line ends than those that it stores."""
    return old == new or old.replace(b"\r\n", b"\n") == new.replace(b"\r\n", b"\n")
