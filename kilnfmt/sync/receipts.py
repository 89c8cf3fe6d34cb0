"""Remember the last few states in which a checkout held nothing unapproved.

Most runs of the hook end here, so this imports neither json, re nor typing: they would double its time.
"""

import os
from hashlib import sha256

from kilnfmt import __file__ as _package_file
from kilnfmt import __version__
from kilnfmt.core.homes import state_folder
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import FILE, Tree
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.recording import RecordingTree

PULL_RUNNING = "KILNFMT_PULL_RUNNING"
"""`pull` names its checkout in this variable, and raises the alarm itself once approvals are recorded."""

_FORMAT_VERSION = 1
_KEPT = 4  # Enough to switch between a few branches; each further one slows a miss.
# No host looks for code in these, so their coming and going need not cost a full scan.
_INERT = (".md", ".rst", ".txt", ".csv", ".jsonl", ".log", ".pdf", ".png", ".jpg", ".svg", ".html", ".css")


class _WithoutInert(Tree):
    def __init__(self, base: Tree) -> None:
        self._base = base

    def entries(self, folder: str) -> dict[str, str]:
        found = self._base.entries(folder).items()
        return {name: kind for name, kind in found if kind != FILE or not name.endswith(_INERT)}

    def read(self, path: str) -> bytes:
        return self._base.read(path)


class WitnessedFolder(Tree):
    """Shows a scan all of a folder, and records what a receipt must cover."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._whole = RecordingTree(FolderTree(root))
        self.recording = RecordingTree(_WithoutInert(self._whole))

    def entries(self, folder: str) -> dict[str, str]:
        self.recording.entries(folder)
        return self._whole.entries(folder)

    def read(self, path: str) -> bytes:
        return self.recording.read(path)


def is_known_quiet(root: str) -> bool:
    """Whether the checkout and the approvals are, byte for byte, as in a run that found nothing."""
    files, state = RecordingTree(_WithoutInert(FolderTree(root))), RecordingTree(FolderTree(state_folder()))
    for line in _read(root):
        try:
            of_state, of_files = map(bytes.fromhex, line.split())
            if state.matches(of_state) and files.matches(of_files):
                return True
        except ValueError:
            continue
    return False


def remember_quiet(root: str, state: RecordingTree, files: RecordingTree) -> None:
    from contextlib import suppress

    from kilnfmt.core.writing import write_atomic

    lines = [_stamp(root), f"{state.receipt().hex()} {files.receipt().hex()}", *_read(root)[: _KEPT - 1]]
    with suppress(KilnfmtError):  # Without a receipt the next run is only slower.
        write_atomic(note_path(root, "quiet"), "\n".join(lines).encode(), mode=0o600, sync=False)


def note_path(root: str, kind: str) -> str:
    """A file for what the hooks remember about a checkout. It can be deleted at any time."""
    return os.path.join(state_folder(), "hooks", f"{sha256(os.fsencode(root)).hexdigest()[:32]}.{kind}")


def _read(root: str) -> list[str]:
    try:
        with open(note_path(root, "quiet"), "rb") as stream:
            stamp, *lines = stream.read().decode().split("\n")
    except (OSError, ValueError):
        return []
    return lines if stamp == _stamp(root) else []


def _stamp(root: str) -> str:
    # Another kilnfmt may read more, and two builds from git can share a version number.
    return f"{_FORMAT_VERSION} {__version__} {os.stat(_package_file).st_mtime_ns} {root!a}"
