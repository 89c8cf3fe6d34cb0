"""Give a command's last answer again, if every file that it looked at still holds the same bytes.

This comes before click and the readers are even imported, which is most of a quiet run's time.
"""

import marshal
import os
import sys

from kilnfmt.core.cache import Cache
from kilnfmt.core.homes import state_folder
from kilnfmt.report.terminal import Paint
from kilnfmt.trees.base import Unreadable
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.recording import RecordingTree

_COMMANDS = ("check", "status")


class Replay:
    """One command line. The command reads through `tree`, and calls `keep` if its answer may be replayed."""

    def __init__(self, arguments: list[str]) -> None:
        self._trees: dict[str, RecordingTree] = {}
        self._name = self._cache = None
        if arguments and arguments[0] in _COMMANDS and "--no-cache" not in arguments:
            self._name = ascii(("answer", os.getcwd(), arguments, Paint().enabled, state_folder()))
            self._cache = Cache()

    def play(self) -> int | None:
        """Print the kept answer and return its exit status, or return None if the command must be run."""
        kept = self._cache.read(self._name) if self._cache and self._name else None
        if kept is None:
            return None
        output, status, receipts = marshal.loads(kept)
        for root, real_root, receipt in receipts:
            if os.path.realpath(root) != real_root or not self.tree(root).matches(receipt):
                return None
        sys.stdout.write(output)
        return int(status)

    def tree(self, root: str) -> RecordingTree:
        if root not in self._trees:
            self._trees[root] = RecordingTree(FolderTree(root))
        return self._trees[root]

    def depends_on(self, path: str, names_above: tuple[str, ...] = ()) -> None:
        """Note that the answer also rests on what `path` is, and on these files in the folders above it."""
        folder, name = os.path.split(os.path.abspath(path))
        self._note(folder, name)
        folder = os.path.abspath(path)
        while names_above:
            for name in names_above:
                self._note(folder, name)
            if folder == (folder := os.path.dirname(folder)):
                break

    def keep(self, output: str, status: int) -> None:
        if self._cache and self._name:
            receipts = [(root, os.path.realpath(root), tree.receipt()) for root, tree in self._trees.items()]
            self._cache.write(self._name, marshal.dumps((output, status, receipts)))
            self._cache.prune()

    def _note(self, folder: str, name: str) -> None:
        try:
            self.tree(folder).read(name)
        except Unreadable:
            return  # That, too, has been recorded.
