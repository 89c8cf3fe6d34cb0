"""A folder with an editor's unsaved text over it, which can tell what has changed since it was read."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from kilnfmt.trees.base import FILE, FOLDER, Missing, Unreadable, basename, parent
from kilnfmt.trees.folder import FolderTree

_SETTLED_SECONDS = 2  # On some disks, a file can change twice within this and keep its times.


class EditedTree(FolderTree):
    """A folder keeps the entries that it had when first listed. `root` must be a real path."""

    def __init__(self, root: str, unsaved: Mapping[str, bytes]) -> None:
        """`unsaved` is by real path, so that it shows through links. It may change at any time."""
        super().__init__(root)
        self._unsaved = unsaved
        self._listings: dict[str, dict[str, str]] = {}
        self._answers: dict[tuple[str, bool], object] = {}
        """What was first seen of each path, as a folder or else as a file."""
        self._real = {"": root}
        self._linked: set[str] = set()
        self._stamps: dict[tuple[str, bool], object] = {}

    def entries(self, folder: str) -> dict[str, str]:
        if folder not in self._listings:
            try:
                self._listings[folder] = self._answers[folder, True] = self._list(folder)
            except Unreadable as error:
                self._answers.setdefault((folder, True), error.cause)
                raise
        return self._listings[folder]

    def read(self, path: str) -> bytes:
        try:
            data = self._read(path)
        except Unreadable as error:
            self._answers.setdefault((path, False), error.cause)
            raise
        self._answers.setdefault((path, False), hash(data))
        return data

    def changes(self, paths: Iterable[str] | None) -> Iterator[tuple[str, bool]]:
        """What now reads differently, of all that `paths` bear on, and whether it is a folder's listing."""
        for question in self._doubtful() if paths is None else self._around([*paths, *self._linked]):
            path, is_folder = question
            try:
                answer: object = self._list(path) if is_folder else hash(self._read(path))
            except Unreadable as error:
                answer = error.cause
            is_led_elsewhere = (
                path in self._linked and os.path.realpath(self._prefix + path) != self._real[path]
            )
            if answer != self._answers[question] or is_led_elsewhere:
                self._answers[question] = answer
                yield path, is_folder or is_led_elsewhere

    def _around(self, paths: list[str]) -> set[tuple[str, bool]]:
        questions = set()
        for path in paths:
            if (path, True) in self._answers and path not in self._linked:
                return set(self._answers)  # Another folder may have taken its place.
            folder = parent(path)
            while folder and (folder, True) not in self._answers:
                folder = parent(folder)
            questions |= {(path, False), (path, True), (folder, True)}
        return {question for question in questions if question in self._answers}

    def _doubtful(self) -> Iterator[tuple[str, bool]]:
        """All but what the disk shows to be untouched since this last gave it."""
        settled = time.time() - _SETTLED_SECONDS
        for question in list(self._answers):
            stamp = None
            with suppress(OSError, ValueError):
                status = os.stat(self._prefix + question[0])
                if status.st_ctime < settled:
                    stamp = hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
            if stamp is None or stamp != self._stamps.get(question):
                self._stamps[question] = stamp
                yield question

    def _read(self, path: str) -> bytes:
        unsaved = self._unsaved.get(self._real_path(path))
        return super().read(path) if unsaved is None else unsaved

    def _list(self, folder: str) -> dict[str, str]:
        start = os.path.join(self._real_path(folder), "")
        steps = [path[len(start) :].partition(os.sep) for path in self._unsaved if path.startswith(start)]
        added = {name: FOLDER if below else FILE for name, _, below in steps}
        try:
            entries = super().entries(folder)
        except Missing:
            if not added:
                raise
            entries = {}
        return dict(sorted((added | entries).items())) if added else entries

    def _real_path(self, path: str) -> str:
        if path not in self._real:
            full = os.path.join(self._real_path(parent(path)), basename(path))
            is_link = os.path.islink(full)
            self._real[path] = os.path.realpath(full) if is_link else full
            if is_link or parent(path) in self._linked:
                self._linked.add(path)
        return self._real[path]
