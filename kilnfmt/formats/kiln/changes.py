"""Change a Kiln project so that, at every moment, Kiln loads each tool whole.

Everything is first written to a staging folder, where a full disk does no harm, and then moved into
place by renames alone. If a rename fails, the earlier ones are undone. After a kill, `recover` tidies up.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import NamedTuple

from kilnfmt.core.writing import cannot_write, flush_all, real_path_inside, touch
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln import layout
from kilnfmt.formats.kiln.documents import serialise
from kilnfmt.trees.base import basename, join, parent
from kilnfmt.trees.folder import FolderTree

_REMOVED = "removed"
_GROUPS = (layout.SERVERS_FOLDER, layout.TOOLS_FOLDER)


class _Rename(NamedTuple):
    old: str
    new: str
    displaced: str | None = None
    """A copy of the file that the rename replaces."""


class Change:
    """The steps of one change, in order. Paths are relative to the project's root."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._staging = _staging_folder(root)
        self._renames: list[_Rename] = []
        self._written: list[str] = []
        self._made: list[str] = []
        self._latest: dict[str, str] = {}
        self._stale: list[str] = []

    def expect(self, files: Mapping[str, bytes]) -> None:
        """Refuse to go on if these files are no longer what was read."""
        tree = FolderTree(self._root)
        for path, data in files.items():
            if not os.path.exists(self._on_disk(path)) or tree.read(path) != data:
                raise KilnfmtError(f"{self._on_disk(path)} has changed since it was read", "try again")

    def add(self, folder: str, files: Mapping[str, bytes], executable: Collection[str] = ()) -> None:
        """Add a folder that holds `files`, all at once."""
        target, draft = self._entry(folder), self._draft()
        os.mkdir(draft)
        for name, data in files.items():
            path = os.path.join(draft, name)
            if "/" in name:
                os.makedirs(os.path.dirname(path), exist_ok=True)
            self._write(path, data, name in executable)
        self._renames.append(_Rename(draft, target))

    def update(self, kiln_file: str, files: Mapping[str, bytes], executable: Collection[str] = ()) -> None:
        """Write files beside `kiln_file`, or that file itself. A link is replaced, not followed."""
        folder, own = parent(kiln_file), basename(kiln_file)
        if own == layout.TOOL_FILE and own in files and layout.TOOL_CODE in files:
            # No rename swaps two files. Inline code wins over tool.py, so this one switches both at once.
            data, code = json.loads(files[own]), files[layout.TOOL_CODE]
            self._replace(
                kiln_file, files[own] if "code" in data else serialise(data | {"code": code.decode()})
            )
        for name in sorted(files, key=own.__eq__):
            self._replace(join(folder, name), files[name], name in executable)
        if files:
            self._stale.append(self._entry(kiln_file))
        if files and own not in files:
            real_path_inside(self._root, self._on_disk(kiln_file))

    def move(self, folder: str, new_folder: str) -> None:
        old, new = self._entry(folder), self._entry(new_folder)
        self._renames.append(_Rename(old, new))
        self._stale = [file.replace(old + os.sep, new + os.sep) for file in self._stale]

    def remove(self, folders: Collection[str]) -> None:
        """Remove tools' or servers' folders, all or none. Of a link, only the link goes."""
        for folder in folders:
            self._renames.append(_Rename(self._entry(folder), os.path.join(self._staging, _REMOVED, folder)))
        if folders:
            # Until this rename, `recover` puts them all back.
            self._renames.append(_Rename(os.path.join(self._staging, _REMOVED), self._draft()))

    def _commit(self) -> None:
        flush_all(self._written)
        begun = []
        try:
            for rename in self._renames:
                self._make_folder(os.path.dirname(rename.new))
                begun.append(rename)
                os.replace(rename.old, rename.new)
        except BaseException:
            # Undoing stops at a step that fails: each state on the way back is one that Kiln loads.
            with suppress(OSError):
                for old, new, displaced in reversed(begun):
                    if not os.path.lexists(old):
                        os.replace(*((displaced, new) if displaced else (new, old)))
            raise
        for kiln_file in self._stale:
            touch(kiln_file)
        flush_all({os.path.dirname(rename.new) for rename in self._renames}, folders=True)

    def _close(self) -> None:
        with suppress(OSError):
            _recover(self._root)
        for folder in reversed(self._made):
            with suppress(OSError):
                os.rmdir(folder)

    def _replace(self, path: str, data: bytes, executable: bool = False) -> None:
        target, draft, displaced = self._entry(path), self._draft(), None
        self._write(draft, data, executable)
        current = self._latest.get(target, target)
        if os.path.lexists(current):
            displaced = shutil.copy2(current, self._draft(), follow_symlinks=False)
            if not os.path.islink(current):
                shutil.copymode(current, draft)
        self._latest[target] = draft
        self._renames.append(_Rename(draft, target, displaced))

    def _write(self, path: str, data: bytes, executable: bool) -> None:
        mode = 0o777 if executable else 0o666
        with open(path, "xb", opener=lambda file, flags: os.open(file, flags, mode)) as stream:
            stream.write(data)
        self._written.append(path)

    def _draft(self) -> str:
        if not os.path.isdir(self._staging):
            real_path_inside(self._root, self._staging)
            self._make_folder(self._staging)
            # Kiln's own sync commits whatever it finds.
            self._write(os.path.join(self._staging, ".gitignore"), b"*\n", False)
        return os.path.join(self._staging, os.urandom(6).hex())

    def _make_folder(self, folder: str) -> None:
        if not os.path.isdir(folder):
            self._make_folder(os.path.dirname(folder))
            self._made.append(folder)
            os.mkdir(folder)

    def _entry(self, path: str) -> str:
        """Where `path` itself is, link or not, provided that no link above it leads out of the project."""
        return os.path.join(real_path_inside(self._root, self._on_disk(parent(path))), basename(path))

    def _on_disk(self, path: str) -> str:
        return os.path.join(self._root, path)


@contextmanager
def changing(root: str | os.PathLike[str]) -> Iterator[Change]:
    """Collect steps, and take them when the block ends without an error."""
    real = os.path.realpath(root)
    with _working_in(real):
        _recover(real)
        change = Change(real)
        try:
            yield change
            change._commit()
        finally:
            change._close()


def recover(root: str | os.PathLike[str]) -> bool:
    """Clear up after a change that was killed. Returns whether there was one."""
    real = os.path.realpath(root)
    with _working_in(real):
        return _recover(real)


def stored_folders(root: str | os.PathLike[str]) -> set[str]:
    """The folders of tools and server entries. Comparing two of these shows whether any came or went."""
    staging, found = _staging_folder(os.path.realpath(root)), set()
    for group in _GROUPS:
        with suppress(OSError):
            found |= {join(group, name) for name in os.listdir(os.path.join(root, group))}
    return found - {join(layout.TOOLS_FOLDER, os.path.basename(staging))}


def _recover(root: str) -> bool:
    staging = _staging_folder(root)
    if not os.path.isdir(staging):
        return False
    real_path_inside(root, staging)
    for group in _GROUPS:
        removed = os.path.join(staging, _REMOVED, group)
        for name in os.listdir(removed) if os.path.isdir(removed) else ():
            target = os.path.join(real_path_inside(root, os.path.join(root, group)), name)
            if not os.path.lexists(target):
                os.replace(os.path.join(removed, name), target)
    shutil.rmtree(staging, ignore_errors=True)
    return True


def _staging_folder(root: str) -> str:
    """One level too deep for Kiln to find tools in it.

    The name belongs to this one folder on this one disk, so a commit cannot plant tools to be "recovered".
    """
    mark = sha256(os.fsencode(f"{os.stat(root).st_ino} {root}")).hexdigest()[:12]
    return os.path.join(root, layout.TOOLS_FOLDER, f".kilnfmt-{mark}")


@contextmanager
def _working_in(root: str) -> Iterator[None]:
    """Wait for other changes to the project. Locking the folder itself leaves no file behind."""
    try:
        if sys.platform == "win32":
            yield
            return
        import fcntl

        descriptor = os.open(root, os.O_RDONLY)
        try:
            with suppress(OSError):  # Some network disks lock no folders.
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
    except OSError as error:
        named = [path for path in (error.filename2, error.filename) if isinstance(path, str)]
        raise cannot_write(next((path for path in named if ".kilnfmt-" not in path), root), error) from error
