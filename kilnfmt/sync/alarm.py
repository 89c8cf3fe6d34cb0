"""Find all that is unapproved in a checkout. No file in the checkout has a say in it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from kilnfmt.core.fingerprint import Inputs
from kilnfmt.core.lookup import everything, touches
from kilnfmt.core.paths import state_folder
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import find_projects, place_of
from kilnfmt.sync.quiet import remember_quiet
from kilnfmt.trees.base import Missing, Tree, Unreadable
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trust.status import Item, Status
from kilnfmt.trust.store import PROJECTS, depend_on_store, stores_within


class Alarm(NamedTuple):
    """What is unapproved in a checkout."""

    changes: Sequence[Item] = ()
    troubles: Sequence[KilnfmtError] = ()
    """What stood in the way of looking."""
    hidden: Sequence[Project] = ()
    """The projects that a search from the top no longer finds."""

    @property
    def is_quiet(self) -> bool:
        return not (self.changes or self.troubles)


class Found(NamedTuple):
    projects: list[Project]
    hidden: list[Project]
    troubles: list[KilnfmtError]


def all_projects(tree: Tree) -> Found:
    """The projects that a search finds, and those that have approvals but that something now hides."""
    assert tree.root is not None
    found, top = Found(find_projects(tree), [], []), os.path.realpath(tree.root)
    seen = {(project.format.name, project.location) for project in found.projects}
    for name, location in stores_within(top).items():
        if (name.rpartition("-")[0], location) in seen or location == top:
            continue
        try:
            for project in find_projects(tree, os.path.relpath(location, top).replace(os.sep, "/")):
                if (project.format.name, project.location) not in seen:
                    seen.add((project.format.name, project.location))
                    found.projects.append(project)
                    found.hidden.append(project)
        except Missing:
            continue
        except Unreadable as error:
            found.troubles.append(error)
    return found


def scan(tree: Tree) -> Alarm:
    found = all_projects(tree)
    statuses = [Status(project) for project in found.projects]
    changes = [item for status in statuses for item in status.unapproved]
    troubles = [status.store.trouble for status in statuses if status.store.trouble]
    return Alarm(changes, found.troubles + troubles, found.hidden)


def scan_checkout(root: str) -> Alarm:
    """Scan the checkout at `root`, and remember it if all is well."""
    place = place_of(root)
    if place.scope:
        outer = FolderTree(place.root)
        if any(touches(artifact, place.scope) for _, artifact in everything(find_projects(outer))):
            # The checkout is a part of a project, and its approvals are kept under that project.
            return scan(outer)
    inputs = Inputs()
    with suppress(Unreadable):
        inputs.tree(state_folder()).entries(PROJECTS)
    for name in stores_within(root):
        depend_on_store(inputs, os.path.join(state_folder(), PROJECTS, name))
    approvals = inputs.fingerprint()
    alarm = scan(inputs.tree(root))
    # The approvals were read twice, and the result stands only if they did not change in between.
    if alarm.is_quiet and Inputs().matches(approvals):
        remember_quiet(root, inputs)
    return alarm


def identity(item: Item) -> str:
    """The same for every version of an item."""
    return f"{item.artifact.path} {item.artifact.key}"
