"""Keep the catalogue true to the files and the approvals, without reading everything for each call."""

import os
from collections.abc import Callable, Iterable
from threading import Lock
from typing import NamedTuple

from kilnfmt.core.fingerprint import Fingerprint, Inputs
from kilnfmt.core.model import REACHED_CODE, SERVER
from kilnfmt.core.paths import state_folder
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.serve.catalogue import Catalogue, catalogue_of
from kilnfmt.run.calling import reach
from kilnfmt.trees.base import Unreadable, parent
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trust.status import Item
from kilnfmt.trust.store import lies_in


class _Reading(NamedTuple):
    catalogue: Catalogue
    fingerprint: Fingerprint | None = None
    """Of all that it rests on. With none, it is good for one use."""


class Gate:
    def __init__(self, read: Callable[[Inputs], Iterable[Item]], log: Callable[[str], object]) -> None:
        """Raises if there is no project. Should it go later, nothing is served until it is back."""
        self._read = read
        self._log = log
        self._lock = Lock()
        self._last = _Reading(Catalogue())
        self.changes = 0
        """How often the list of tools has changed. A client may have seen one that was then undone."""
        self._adopt(self._afresh())

    @property
    def latest(self) -> Catalogue:
        return self._last.catalogue

    def now(self) -> Catalogue:
        with self._lock:
            if self._last.fingerprint is None or not Inputs().matches(self._last.fingerprint):
                try:
                    self._adopt(self._afresh())
                except (KilnfmtError, OSError) as error:
                    self._adopt(_Reading(Catalogue(notes=[f"nothing is served: {error}"])))
            return self._last.catalogue

    def for_call(self, name: str) -> Catalogue:
        """A catalogue that is right about this tool at this moment."""
        catalogue, fingerprint = self._last
        if fingerprint is not None and (tool := catalogue.tools.get(name)):
            approvals = [part for part in fingerprint if lies_in(part[0], state_folder())]
            if _is_untouched(tool.item) and Inputs().matches(approvals):
                return catalogue
        return self.now()

    def _afresh(self) -> _Reading:
        inputs = Inputs()
        catalogue = catalogue_of(self._read(inputs), self._last.catalogue)
        fingerprint = inputs.fingerprint()
        return _Reading(catalogue, fingerprint if inputs.is_cacheable else None)

    def _adopt(self, reading: _Reading) -> None:
        if reading.catalogue.listing() != self._last.catalogue.listing():
            self.changes += 1
        logged = set(self._last.catalogue.notes)
        self._last = reading
        for note in reading.catalogue.notes:
            if note not in logged:
                self._log(note)


def _is_untouched(item: Item) -> bool:
    """Whether the files that a call would use, and the folders around them, are as they were read."""
    project = item.status.project
    reached = reach(project, item.artifact)
    # A signature can lie in any new file, and programs and modules are run from the disk.
    runs_from_disk = any(artifact.kind in (SERVER, *REACHED_CODE) for artifact in reached)
    if item.status.approvals.signatures or runs_from_disk:
        return False
    files = {path: data for artifact in reached for path, data in artifact.files.items()}
    disk = FolderTree(os.fspath(project.tree.root or ""))
    try:
        if any(disk.read(path) != data for path, data in files.items()):
            return False
        folders = _folders_above(files, project.root)
        return all(disk.entries(folder) == project.tree.entries(folder) for folder in folders)
    except Unreadable:
        return False


def _folders_above(paths: Iterable[str], root: str) -> set[str]:
    folders = set()
    for path in paths:
        while path and path != root:
            path = parent(path)
            folders.add(path)
    return folders
