"""Trees that are known as a flat list of paths: git's index, a commit, an archive, a dict, an overlay."""

import os
from collections.abc import Iterable, Mapping

from kilnfmt import limits
from kilnfmt.trees.base import (
    FILE,
    FOLDER,
    LINK,
    LOCK_PREFIX,
    Missing,
    Times,
    Tree,
    Unreadable,
    dangling,
    escaping,
    is_lock_text,
    join,
    parent,
)


class ListedTree(Tree):
    """Works out folders and links from `(path, kind)` pairs. A subclass supplies the bytes."""

    def __init__(self, paths: Iterable[tuple[str, str]], root: str | None = None) -> None:
        self.root = root
        self._folders: dict[str, dict[str, str]] = {"": {}}
        folders = self._folders
        for path, kind in paths:
            folder, _, name = path.rpartition("/")
            (folders.get(folder) or self._folder(folder))[name] = kind

    def _content(self, path: str) -> bytes:
        """The bytes of a listed file, or the target of a listed link."""
        raise NotImplementedError

    def _special(self, path: str) -> Unreadable:
        return Unreadable(path, "is not a regular file", "replace it with one")

    def entries(self, folder: str) -> dict[str, str]:
        real, kind = self._resolve(folder)
        if kind == FILE:
            raise Missing(folder)
        entries = dict(sorted(self._folders.get(real, {}).items()))
        if LINK in entries.values():
            return {name: kind for name, kind in entries.items() if not self._is_lock(real, name)}
        return entries

    def read(self, path: str) -> bytes:
        real, kind = self._resolve(path)
        if kind != FILE:
            raise Unreadable(path, "is not a regular file", "replace it with one")
        return self._content(real)

    def links(self) -> dict[str, str | None]:
        """Where each link leads in the end, or None if that is nowhere in the tree."""
        found: dict[str, str | None] = {}
        for folder, entries in self._folders.items():
            if LINK not in entries.values():
                continue
            links = [join(folder, name) for name, kind in entries.items() if kind == LINK]
            for path in links:
                try:
                    found[path] = self._resolve(path)[0]
                except Unreadable:
                    found[path] = None
        return found

    def _is_lock(self, folder: str, name: str) -> bool:
        entries = self._folders[folder]
        if entries[name] != LINK or not name.startswith(LOCK_PREFIX):
            return False
        try:
            target = os.fsdecode(self._content(join(folder, name)))
        except Unreadable:
            return False
        return is_lock_text(target) and target not in entries

    def _folder(self, path: str) -> dict[str, str]:
        """The entries of a folder, which is made along with those above it if need be."""
        folders = self._folders
        below = None
        here = path
        while (entries := folders.get(here)) is None:
            folders[here] = {} if below is None else {below: FOLDER}
            here, _, below = here.rpartition("/")
        if below is not None:
            entries[below] = FOLDER
        return folders[path]

    def _resolve(self, path: str) -> tuple[str, str]:
        """Follow the links in `path`, to a FILE or a FOLDER inside the tree."""
        folder, _, name = path.rpartition("/")
        if (kind := self._folders.get(folder, {}).get(name)) in (FILE, FOLDER):
            return path, kind
        return self._resolve_step_by_step(path)

    def _resolve_step_by_step(self, path: str) -> tuple[str, str]:
        real = target = ""
        kind = FOLDER
        hops = 0
        # Each step remembers whether a link's target supplied it, to tell dangling from missing.
        steps = _steps_of(path, from_link=False)
        while steps:
            step, from_link = steps.pop()
            if step == "..":
                if not real:
                    raise escaping(path, target)
                real = parent(real)
                kind = FOLDER
                continue
            found = self._folders.get(real, {}).get(step)
            if found is None:
                raise dangling(path, target) if from_link else Missing(path)
            if found == LINK:
                target = os.fsdecode(self._content(join(real, step)))
                kind = FOLDER
                hops += 1
                if target.startswith("/"):
                    raise escaping(path, target)
                if hops > limits.LINK_HOPS:
                    raise dangling(path, target)
                steps += _steps_of(target, from_link=True)
            elif found in (FILE, FOLDER):
                real = join(real, step)
                kind = found
            else:
                raise self._special(join(real, step))
        return real, kind


def _steps_of(path: str, *, from_link: bool) -> list[tuple[str, bool]]:
    """A stack, with the first step on top."""
    return [(step, from_link) for step in reversed(path.split("/")) if step not in ("", ".")]


class MemoryTree(ListedTree):
    def __init__(self, files: Mapping[str, bytes], root: str | None = None) -> None:
        super().__init__(((path, FILE) for path in files), root)
        self._files = files

    def _content(self, path: str) -> bytes:
        return self._files[path]


class OverlayTree(Tree):
    """Shows `base` as it would be once `files` were written over it."""

    def __init__(self, base: Tree, files: Mapping[str, bytes]) -> None:
        self.root = base.root
        self.is_confined = base.is_confined
        self._base = base
        self._files = files
        self._added = MemoryTree(files)

    def entries(self, folder: str) -> dict[str, str]:
        try:
            added = self._added.entries(folder)
        except Missing:
            return self._base.entries(folder)
        try:
            return dict(sorted((added | self._base.entries(folder)).items()))
        except Missing:
            return added

    def read(self, path: str) -> bytes:
        return self._files[path] if path in self._files else self._base.read(path)

    def prefetch(self, paths: list[str]) -> None:
        self._base.prefetch(paths)

    def times(self, path: str) -> Times | None:
        return None if path in self._files else self._base.times(path)
