"""Set up git's hooks, pull after reading, and notice what arrives unapproved."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from threading import Event

from kilnfmt.formats.approved import all_projects
from kilnfmt.formats.discovery import no_project, place_of
from kilnfmt.jobs.hooks import alarm, pull
from kilnfmt.jobs.hooks.alarm import Alarm
from kilnfmt.jobs.hooks.pull import Incoming, Pull
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.git import checkout_root
from kilnfmt.trees.upstream import fetch

_Path = str | os.PathLike[str]


def install_hooks(
    path: _Path = ".", *, pre_commit: bool = False, on_note: Callable[[str], object] | None = None
) -> list[str]:
    """Install the commit check, the alarm and the merge driver. Gives notes on what was done.

    `on_note` gets each as it happens, and so also those that come before a failure.
    """
    from kilnfmt.jobs.check.checking import warm_cache
    from kilnfmt.jobs.hooks.install import install

    root = checkout_root(os.fspath(path))
    notes = _collected(install(root, with_pre_commit=pre_commit), on_note)
    warm_cache(root)
    return notes


def uninstall_hooks(path: _Path = ".", *, on_note: Callable[[str], object] | None = None) -> list[str]:
    """Remove them, and put back the hooks that were there. Approvals stay."""
    from kilnfmt.jobs.hooks.install import uninstall

    return _collected(uninstall(checkout_root(os.fspath(path))), on_note)


def scan_checkout(path: _Path = ".") -> Alarm:
    """All that is unapproved anywhere in the git checkout: what the hooks would say."""
    return alarm.scan_checkout(checkout_root(os.fspath(path)))


def pull_changes(
    path: _Path = ".", *, confirm: Callable[[Incoming], bool], at_terminal: bool = False, edit: bool = False
) -> Pull:
    """Fetch, show `confirm` what would change, and if it agrees, pull that commit and approve what it saw.

    Only `at_terminal` may git print, or with `edit` open an editor on a merge's message.
    """
    fetched = fetch(checkout_root(os.fspath(path)))
    if not fetched.is_news:
        return Pull(fetched.upstream, "up to date")
    if not confirm(incoming := pull.read_incoming(fetched)):
        return Pull(fetched.upstream, "declined")
    return pull.accept(incoming, edit=edit, at_terminal=at_terminal)


def watch_folder(path: _Path = ".", *, poll: bool = False, stop: Event | None = None) -> Iterator[Alarm]:
    """Give an alarm whenever something newly needs approval, and a quiet one once nothing does."""
    from kilnfmt.jobs.hooks.watch import alarms

    root = place_of(path).root
    if not all_projects(FolderTree(root)).projects:
        raise no_project(root)
    return alarms(root, poll=poll, stop=stop)


def _collected(notes: Iterator[str], on_note: Callable[[str], object] | None) -> list[str]:
    collected = []
    for note in notes:
        collected.append(note)
        if on_note:
            on_note(note)
    return collected
