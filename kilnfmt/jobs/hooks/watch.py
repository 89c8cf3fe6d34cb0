"""Raise the alarm outside a hook: on request, or at each sync that fires no hook, such as Kiln's own."""

import os
import subprocess
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from threading import Event

from kilnfmt.core.paths import state_folder
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.approved import all_projects
from kilnfmt.formats.discovery import no_project, place_of
from kilnfmt.jobs.hooks.alarm import Alarm, identity, scan, scan_root, with_own
from kilnfmt.trees.base import Unreadable, basename, parent
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.git import checkout_root
from kilnfmt.trust.signing.signers import SIGNERS
from kilnfmt.trust.store import PROJECTS, stores_within

NOTIFY_SECONDS = 60
_QUIET_MS = 100  # A sync has paused for this long before it is read...
_LONGEST_WAIT_MS = 500  # ...or has gone on for this long.
_WAKE_MS = 250
_SAVE_MS = 2  # The events of one save come this close together.
_KEY_MS = 10
_POLL_SECONDS = 1
# File events can be lost, so the files are read this often whatever the system says.
_RESCAN_SECONDS = 60


def scan_checkout(path: str | os.PathLike[str] = ".") -> Alarm:
    """All that is unapproved anywhere in the git checkout: what the hooks would say."""
    return with_own(scan_root(checkout_root(os.fspath(path))))


def watch_folder(
    path: str | os.PathLike[str] = ".", *, poll: bool = False, stop: Event | None = None
) -> Iterator[Alarm]:
    """Give an alarm whenever something newly needs approval, and a quiet one once nothing does."""
    root = place_of(path).root
    if not all_projects(FolderTree(root)).projects:
        raise no_project(root)
    return alarms(root, poll=poll, stop=stop)


class _TracedTree(FolderTree):
    """Notes where a scan looked. Only those places are watched, never a project's thousands of runs."""

    def __init__(self, root: str) -> None:
        super().__init__(root)
        self.folders: set[str] = set()
        self.files: set[str] = set()
        self._real = {"": os.path.realpath(root)}

    def entries(self, folder: str) -> dict[str, str]:
        self.folders.add(self._real_path(folder))
        return super().entries(folder)

    def read(self, path: str) -> bytes:
        self.files.add(self._real_path(path))
        # A link's target may lie in a folder that is never listed.
        self.folders.add(os.path.dirname(self._real_path(path)))
        return super().read(path)

    def _real_path(self, path: str) -> str:
        """Builds on the folder's real path. Resolving each path from the top would double a scan's time."""
        if path not in self._real:
            full = os.path.join(self._real_path(parent(path)), basename(path))
            self._real[path] = os.path.realpath(full) if os.path.islink(full) else full
        return self._real[path]


def alarms(root: str, *, poll: bool = False, stop: Event | None = None) -> Iterator[Alarm]:
    """Yield an alarm whenever something newly needs approval, and a quiet one once nothing does."""
    told: set[str] = set()
    for alarm in _scans(root, poll, stop or Event()):
        now = {f"{identity(change)} {change.digest}" for change in alarm.changes}
        now |= {trouble.message for trouble in alarm.troubles}
        if now - told or (told and not now):
            yield with_own(alarm)
        told = now


def _scans(root: str, poll: bool, stop: Event) -> Iterator[Alarm]:
    while not stop.is_set():
        tree = _TracedTree(root)
        yield _scan(tree)
        if poll or not os.path.isdir(root):
            stop.wait(_POLL_SECONDS)
            continue
        try:
            yield from _until_changed(tree, stop)
        except FileNotFoundError:
            time.sleep(_QUIET_MS / 1000)  # A folder went between the scan and the watch.
        except (OSError, RuntimeError, UnicodeError):
            poll = True  # The system has no more watches to give, or cannot watch these paths.


def _until_changed(tree: _TracedTree, stop: Event) -> Iterator[Alarm]:
    """Watch afresh each time: a folder that was deleted and made again has lost its watch."""
    import watchfiles

    stores = os.path.join(state_folder(), PROJECTS)
    signers = os.path.join(state_folder(), SIGNERS)
    approvals = {stores, signers, *(os.path.join(stores, name) for name in stores_within(tree.root))}
    events = watchfiles.watch(
        *filter(os.path.isdir, tree.folders | approvals),
        watch_filter=lambda change, path: change != watchfiles.Change.modified or path in tree.files,
        debounce=_LONGEST_WAIT_MS,
        step=_QUIET_MS,
        rust_timeout=_WAKE_MS,
        yield_on_timeout=True,
        recursive=False,
        ignore_permission_denied=True,
    )
    with closing(events):
        if next(events):
            return
        # The watch is now certain to be running. One more scan covers the time in which it was not.
        again = _TracedTree(tree.root)
        yield _scan(again)
        if (again.folders, again.files) == (tree.folders, tree.files):
            deadline = time.monotonic() + _RESCAN_SECONDS
            while not (next(events) or stop.is_set()) and time.monotonic() < deadline:
                pass


def changes_in(
    folders: Iterable[str], *, poll: bool, stop: Event, idle: Callable[[], object]
) -> Generator[None]:
    """Yields once the folders are watched, and again when one may have changed since.

    A folder that is not there is waited for in the nearest that is. `idle` is called all through the wait,
    and ends it by returning True.
    """
    import watchfiles

    events = watchfiles.watch(
        *set(map(_nearest_folder, folders)),
        watch_filter=None,
        debounce=_LONGEST_WAIT_MS,
        step=_SAVE_MS,
        rust_timeout=_KEY_MS,
        yield_on_timeout=True,
        recursive=False,
    )
    with closing(events):
        try:
            has_changed = poll or bool(next(events))
        except (OSError, RuntimeError, UnicodeError):
            has_changed = poll = True  # The system has no more watches to give, or a folder has just gone.
        yield
        deadline = time.monotonic() + _RESCAN_SECONDS
        while not (has_changed or stop.is_set()) and time.monotonic() < deadline:
            has_changed = bool(idle() or next(events))
        if poll:
            stop.wait(_POLL_SECONDS)
            idle()
    yield


def _nearest_folder(path: str) -> Path:
    folder = Path(os.path.realpath(path))
    while not folder.is_dir() and folder != folder.parent:
        folder = folder.parent
    return folder


def _scan(tree: FolderTree) -> Alarm:
    try:
        return scan(tree)
    except Unreadable as error:
        return Alarm(
            troubles=[KilnfmtError(f"{tree.root} {error.cause}", "it is watched again once it is back")]
        )


def notify(command: str, text: str) -> None:
    """Run the user's shell command. The alarm holds text from the project, so it is passed only as data."""
    data = text.encode(errors="backslashreplace")
    hint = "correct the --notify command; the alarm is still printed here"
    try:
        done = subprocess.run(
            command,
            shell=True,
            input=data + b"\n",
            # Without the second, cmd.exe would first look for the program in the current folder.
            env=os.environ | {"KILNFMT_ALARM": os.fsdecode(data), "NoDefaultCurrentDirectoryInExePath": "1"},
            timeout=NOTIFY_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise KilnfmtError(f"the notification did not end within {NOTIFY_SECONDS} s", hint) from None
    except OSError as error:
        raise KilnfmtError(f"cannot run the notification: {error.strerror}", hint) from error
    if done.returncode:
        raise KilnfmtError(f"the notification failed with exit status {done.returncode}", hint)
