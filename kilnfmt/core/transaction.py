"""Change several files: one writer at a time, and all of them or none.

Everything is first written to a staging folder, where a full disk does no harm, and then moved into place
by renames alone. If a rename fails, the earlier ones are undone. A kill may leave only some of them done,
but no file half written, and `recover` then puts back what was being removed, and all else that it
had changed if the transaction `is_undone_after_a_kill`.
"""

from __future__ import annotations

import json
import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import file_digest, sha256
from typing import NamedTuple

from kilnfmt.core.locks import locked, require_editable
from kilnfmt.core.writing import cannot_write, flush_all, real_path_inside, touch
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import basename, parent
from kilnfmt.trees.folder import FolderTree

STAGING = ".kilnfmt-"
"""How the name of a staging folder starts."""
_REMOVED = "removed"
_JOURNAL = "journal.json"

Stamp = frozenset[tuple[str, int, int, int, int]]


class _Rename(NamedTuple):
    old: str
    new: str
    displaced: str | None = None
    """A copy of the file that the rename replaces."""
    stamp: Stamp | None = None

    def undo(self) -> None:
        if os.path.lexists(self.old):
            return  # It never happened.
        if self.displaced:
            os.replace(self.displaced, self.new)
        else:
            os.replace(self.new, self.old)


class _Undo(NamedTuple):
    """A line of the journal."""

    path: str
    digest: str | None
    """Of the file that the change leaves there, if it leaves any."""
    earlier: str | None
    """Where the file is kept that was there before."""


class Transaction:
    """The steps of one change, in order. Paths are relative to its root."""

    def __init__(self, root: str, staging: str, confined: bool) -> None:
        self._root = root
        self._staging = staging
        self._confined = confined
        self._renames: list[_Rename] = []
        self._written: list[str] = []
        self._made: list[str] = []
        self._latest: dict[str, str] = {}
        self._stale: list[str] = []
        self._undos: list[_Undo] = []
        self.is_undone_after_a_kill = False
        """Whether `recover` takes back each `write` and `delete` that nobody has saved over since."""
        self.last_step: Callable[[], object] = lambda: None
        """Taken once the files are in place. A kill during it still shows in `recover`."""

    def expect(self, files: Mapping[str, bytes | None]) -> None:
        """Refuse to go on if these files are no longer what was read. None stands for no file."""
        tree = FolderTree(self._root)
        for path, data in files.items():
            if data != (tree.read(path) if os.path.exists(self._on_disk(path)) else None):
                raise KilnfmtError(f"{self._on_disk(path)} has changed since it was read", "try again")

    def add(self, folder: str, files: Mapping[str, bytes], modes: Mapping[str, int] = {}) -> None:
        """Add a folder that holds `files`, all at once."""
        target = self._entry(folder)
        staged = self._staged_path()
        os.mkdir(staged)
        for name, data in files.items():
            path = os.path.join(staged, name)
            if "/" in name:
                os.makedirs(os.path.dirname(path), exist_ok=True)
            self._write(path, data, modes.get(name))
        self._renames.append(_Rename(staged, target))

    def write(self, path: str, data: bytes, mode: int | None = None) -> None:
        """A file that is there keeps its permissions. A link is replaced, not followed."""
        target = self._entry(path)
        staged = self._staged_path()
        displaced = None
        current = self._latest.get(target, target)
        if os.path.lexists(current):
            displaced = shutil.copy2(current, self._staged_path(), follow_symlinks=False)
            if not os.path.islink(current):
                mode = stat.S_IMODE(os.stat(current).st_mode)
        self._write(staged, data, mode)
        self._latest[target] = staged
        self._renames.append(_Rename(staged, target, displaced))
        self._undos.append(_Undo(target, sha256(data).hexdigest(), displaced))

    def delete(self, path: str) -> None:
        """Delete one file."""
        target = self._entry(path)
        aside = self._staged_path()
        self._renames.append(_Rename(target, aside))
        self._undos.append(_Undo(target, None, aside))

    def touch(self, path: str) -> None:
        """Give a file a new mtime at the end, for a host that reloads by it."""
        if self._entry(path) not in self._latest:
            real_path_inside(self._root, self._on_disk(path))
        self._stale.append(self._entry(path))

    def move(self, folder: str, new_folder: str, links: Mapping[str, str] = {}) -> None:
        """Rename a folder, and give new targets to the `links` at these absolute paths.

        The links go first and all other steps last, so that after a kill the same change can be made again.
        """
        old = self._entry(folder)
        new = self._entry(new_folder)
        first = []
        for path, target in links.items():
            staged = self._staged_path()
            os.symlink(target, staged)
            displaced = shutil.copy2(path, self._staged_path(), follow_symlinks=False)
            first.append(_Rename(staged, path, displaced))
        later = [step._replace(new=step.new.replace(old + os.sep, new + os.sep)) for step in self._renames]
        self._renames = [*first, _Rename(old, new), *later]
        self._stale = [file.replace(old + os.sep, new + os.sep) for file in self._stale]

    def remove(self, folders: Collection[str], stamps: Mapping[str, Stamp] = {}) -> None:
        """Remove folders that lie one level down, all or none. Of a link, only the link goes.

        An editor takes no lock, so each is first moved out of its reach and then compared with its stamp:
        the one given, or the one that it has now.
        """
        for folder in folders:
            stamp = stamps[folder] if folder in stamps else stamp_of(self._entry(folder))
            aside = os.path.join(self._staging, _REMOVED, folder)
            self._renames.append(_Rename(self._entry(folder), aside, stamp=stamp))
        if folders:
            # Until this rename, `recover` puts them all back.
            self._renames.append(_Rename(os.path.join(self._staging, _REMOVED), self._staged_path()))

    def _commit(self) -> None:
        journal = self._write_journal()
        flush_all(self._written)
        begun = []
        try:
            for rename in self._renames:
                self._make_folder(os.path.dirname(rename.new))
                begun.append(rename)
                os.replace(rename.old, rename.new)
                if rename.stamp is not None and stamp_of(rename.new) != rename.stamp:
                    raise KilnfmtError(f"{rename.old} has changed since it was read", "try again")
            for path in self._stale:
                touch(path)
            if journal:
                os.unlink(journal)
        except BaseException:
            # Undoing stops at a step that fails: each state on the way back is one that a host can load.
            with suppress(OSError):
                for rename in reversed(begun):
                    rename.undo()
            raise
        flush_all({os.path.dirname(rename.new) for rename in self._renames}, folders=True)

    def _write_journal(self) -> str | None:
        if not (self.is_undone_after_a_kill and self._undos):
            return None
        journal = os.path.join(self._staging, _JOURNAL)
        self._write(journal, json.dumps(self._undos).encode())
        # After a power cut, these must be whole before they are put back.
        self._written += [
            r.displaced for r in self._renames if r.displaced and not os.path.islink(r.displaced)
        ]
        return journal

    def _close(self) -> None:
        with suppress(OSError):
            _recover(self._root, self._staging)
        for folder in reversed(self._made):
            with suppress(OSError):
                os.rmdir(folder)

    def _write(self, path: str, data: bytes, mode: int | None = None) -> None:
        with open(path, "xb", opener=lambda file, flags: os.open(file, flags, mode or 0o666)) as stream:
            stream.write(data)
        if mode:
            os.chmod(path, mode)  # The umask may have taken bits away.
        self._written.append(path)

    def _staged_path(self) -> str:
        if not os.path.isdir(self._staging):
            real_path_inside(self._root, self._staging)
            self._make_folder(self._staging)
            # A host that syncs by itself commits whatever it finds.
            self._write(os.path.join(self._staging, ".gitignore"), b"*\n")
        return os.path.join(self._staging, os.urandom(6).hex())

    def _make_folder(self, folder: str) -> None:
        if not os.path.isdir(folder):
            self._make_folder(os.path.dirname(folder))
            self._made.append(folder)
            os.mkdir(folder)

    def _entry(self, path: str) -> str:
        """Where `path` itself is, link or not, provided that no link above it leads out of the project."""
        folder = self._on_disk(parent(path))
        return os.path.join(
            real_path_inside(self._root, folder) if self._confined else folder, basename(path)
        )

    def _on_disk(self, path: str) -> str:
        return os.path.join(self._root, path)


@contextmanager
def transaction(
    root: str | os.PathLike[str], staging_in: str = "", *, confined: bool = True
) -> Iterator[Transaction]:
    """Collect steps, and take them when the block ends without an error.

    Unless `confined` is off, no step may follow a link out of `root`.
    """
    real = os.path.realpath(root)
    require_editable(real)
    with _working_in(real):
        staging = _staging_folder(real, staging_in)
        _recover(real, staging)
        change = Transaction(real, staging, confined)
        try:
            yield change
            change._commit()
            change.last_step()
        finally:
            change._close()


def recover(root: str | os.PathLike[str], staging_in: str) -> bool:
    """Clear up after a change that was killed. Returns whether there was one."""
    real = os.path.realpath(root)
    with _working_in(real):
        return _recover(real, _staging_folder(real, staging_in))


def was_killed(root: str, staging_in: str = "") -> bool:
    """Whether there is anything to recover, unless a change is under way."""
    return os.path.isdir(root) and os.path.isdir(_staging_folder(os.path.realpath(root), staging_in))


def stamp_of(folder: str) -> Stamp:
    """Changes when anything in the folder is saved, added or removed, and not when it is renamed."""
    if os.path.islink(folder):
        return frozenset()
    stamp = set()
    for top, folders, files in os.walk(folder):
        for name in (*folders, *files):
            path = os.path.join(top, name)
            status = os.lstat(path)
            stamp.add(
                (path[len(folder) :], status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            )
    return frozenset(stamp)


def _recover(root: str, staging: str) -> bool:
    if not os.path.isdir(staging):
        return False
    real_path_inside(root, staging)
    _undo_journal(root, os.path.join(staging, _JOURNAL))
    _put_back(root, os.path.join(staging, _REMOVED))
    shutil.rmtree(staging, ignore_errors=True)
    return True


def _put_back(root: str, removed: str) -> None:
    """`removed` holds the folders that were being removed, each at its path in the project."""
    if not os.path.isdir(removed):
        return
    for group in os.listdir(removed):
        for name in os.listdir(os.path.join(removed, group)):
            target = os.path.join(real_path_inside(root, os.path.join(root, group)), name)
            if not os.path.lexists(target):
                os.replace(os.path.join(removed, group, name), target)


def _undo_journal(root: str, journal: str) -> None:
    try:
        with open(journal, "rb") as stream:
            undos = [_Undo(*line) for line in json.load(stream)]
    except (FileNotFoundError, ValueError):
        return  # Nothing is renamed until it is whole.
    for path, digest, earlier in reversed(undos):
        real_path_inside(root, os.path.dirname(path))
        if _digest_of(path) != digest:
            continue
        if earlier is None:
            os.unlink(path)
        elif os.path.lexists(earlier) and os.path.isdir(os.path.dirname(path)):
            os.replace(earlier, path)


def _digest_of(path: str) -> str | None:
    if not os.path.isfile(path):
        return "" if os.path.lexists(path) else None
    with open(path, "rb") as stream:
        return file_digest(stream, "sha256").hexdigest()


def _staging_folder(root: str, inside: str) -> str:
    """The name belongs to this one folder on this disk, so a commit cannot plant tools to be "recovered"."""
    mark = sha256(os.fsencode(f"{os.stat(root).st_ino} {root}")).hexdigest()[:12]
    return os.path.join(root, inside, STAGING + mark)


@contextmanager
def _working_in(root: str) -> Iterator[None]:
    try:
        with locked(root):
            yield
    except OSError as error:
        raise cannot_write(_users_path(error) or root, error) from error


def _users_path(error: OSError) -> str | None:
    """The path in an error that the user knows, which a staged one is not."""
    for path in (error.filename2, error.filename):
        if isinstance(path, str) and STAGING not in path:
            return path
    return None
