"""Find all that is unapproved in a checkout. No file in the checkout has a say in it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from kilnfmt.core.fingerprint import Inputs
from kilnfmt.core.lookup import everything, touches
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.approved import all_projects
from kilnfmt.formats.discovery import find_projects, place_of
from kilnfmt.jobs.hooks.clean_states import remember_quiet
from kilnfmt.jobs.hooks.health import guarded_top, is_installed
from kilnfmt.trees.base import Tree
from kilnfmt.trees.checkouts import checkout_around
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trust.approvals import Approvals, depending_on_stores
from kilnfmt.trust.policy import statuses_of
from kilnfmt.trust.status import Item


class Alarm(NamedTuple):
    """What is unapproved in a checkout."""

    changes: Sequence[Item] = ()
    troubles: Sequence[KilnfmtError] = ()
    """What stood in the way of looking."""
    hidden: Sequence[Project] = ()
    """The projects that a search from the top no longer finds."""
    own: Sequence[Item] = ()
    """Those of `changes` that were committed in this checkout."""

    @property
    def is_quiet(self) -> bool:
        return not (self.changes or self.troubles)


def scan(tree: Tree, used: list[Approvals] | None = None) -> Alarm:
    """`used` gains the approvals that were read."""
    found = all_projects(tree)
    statuses = statuses_of(found.projects)
    if used is not None:
        used += (status.approvals for status in statuses)
    changes = [item for status in statuses for item in status.unapproved]
    return Alarm(changes, [trouble for status in statuses for trouble in status.troubles], found.hidden)


def scan_root(root: str, inputs: Inputs | None = None) -> Alarm:
    """Scan the checkout at `root`, and remember it if all is well."""
    place = place_of(root)
    if place.scope:
        outer = FolderTree(place.root)
        if any(touches(artifact, place.scope) for _, artifact in everything(find_projects(outer))):
            # The checkout is a part of a project, and its approvals are kept under that project.
            return scan(outer)
    inputs = inputs or Inputs()
    with depending_on_stores(inputs, root) as used:
        alarm = scan(inputs.tree(root), used)
    if alarm.is_quiet:
        remember_quiet(root, inputs)
    return alarm


def with_own(alarm: Alarm) -> Alarm:
    """This asks git, so it is left until the alarm is to be told."""
    from kilnfmt.trust.own_work import own_work

    return alarm._replace(own=own_work(alarm.changes, committed=True))


def prepare_hooks(folders: Iterable[str]) -> None:
    """Scan the hooked checkouts around these folders now, so that git's next command need only compare."""
    for top in set(filter(None, map(checkout_around, folders))):
        with suppress(KilnfmtError, OSError):  # The hook will run into it too, and say so.
            if is_installed(top):
                scan_root(guarded_top(os.path.realpath(top)))


def identity(item: Item) -> str:
    """The same for every version of an item."""
    return f"{item.artifact.path} {item.artifact.key}"
