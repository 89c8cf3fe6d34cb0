"""Say what can run in a project, and how it stands with the user's approvals."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from kilnfmt.core.fingerprint import Inputs
from kilnfmt.core.lookup import Selection
from kilnfmt.core.paths import Paths
from kilnfmt.core.unread import STALE, UNLISTED, NotRead, gap_trouble
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.approved import open_approved
from kilnfmt.formats.discovery import Where, place_of
from kilnfmt.formats.registry import root_signs
from kilnfmt.formats.unread import not_read, rest_of_checkout, without_ignored
from kilnfmt.trees.base import Tree
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trust.approvals import depend_on_other_stores, depending_on_stores
from kilnfmt.trust.policy import statuses_of
from kilnfmt.trust.status import Item, Status
from kilnfmt.trust.store import all_stores

if TYPE_CHECKING:
    from kilnfmt.trust.elsewhere import Elsewhere
    from kilnfmt.trust.signing.signatures import Ignored

_I = TypeVar("_I", bound=Item)


class Items(list[_I]):
    """A list of items, with what holds for them all."""

    def __init__(self, items: Iterable[_I] = (), statuses: Collection[Status] = ()) -> None:
        super().__init__(items)
        troubles = {trouble.message: trouble for status in statuses for trouble in status.troubles}
        self.troubles = list(troubles.values())
        """Why approvals, signatures or files could not be read or relied on. With any, nothing is fine."""
        self.found_nothing = not any(status.items for status in statuses)
        """Whether the projects hold no item at all, approved or not."""
        self.not_read: list[NotRead] = []
        """From `trust_status`: the `path` of what looks as if it can run but is no item, and the `reason`."""
        self.ignored_signatures: list[Ignored] = []
        """From `trust_status`: the `path` of each signed file that counts for nothing, and the `reason`."""
        self.approved_elsewhere: Elsewhere | None = None
        """From `trust_status`: the `path` of another checkout, and how many `items` it has approved."""
        self.signatures_needed: int | None = None
        """From `trust_status` with `signers`: how many different ones each item needs."""
        self.still_signed: list[Item] = []
        """From `untrust_tools`: what was named, and stays trusted through a signer."""

    @property
    def is_fine(self) -> bool:
        """Whether all of these, and all that they can reach, are approved, and nothing kept from looking."""
        return not (self.troubles or any(item.needs_approval or item.held_up_by for item in self))


def trust_status(
    path: Where = None,
    *,
    signers: str | os.PathLike[str] | None = None,
    signatures: int = 1,
    _inputs: Inputs | None = None,
) -> Items[Item]:
    """All that can run at `path`, and all that was approved there and is gone.

    With `signers`, an OpenSSH `allowed_signers` file, only their signatures count, each item needs as many
    different signers as `signatures` says, and whatever cannot be vouched for is a trouble.
    """
    require_count(signatures)
    if signers is None and signatures > 1:
        raise KilnfmtError("only the gate counts signatures", "give `signers` too")
    inputs = _inputs or Inputs()
    if signers is None:
        items = _status_here(path, inputs)
    else:
        items = _status_at_gate(path, os.fspath(signers), signatures)
    # A cached answer would leave the troubles out, and the gate reads more than `inputs` holds.
    if signers is not None or items.troubles:
        inputs.is_cacheable = False
    return items


def require_count(signatures: int) -> None:
    if type(signatures) is not int or signatures < 1:
        raise KilnfmtError(f"{signatures!r} is no number of signatures", "give a whole number, 1 or more")


def _status_here(path: Where, inputs: Inputs) -> Items[Item]:
    root = place_of(path).root
    inputs.depend_on(os.fspath(path or "."), (*root_signs(), ".gitignore", ".git/info/exclude"))
    with depending_on_stores(inputs, root) as used:
        selection = open_approved(path, inputs.tree)
        statuses = statuses_of(selection.projects)
        used += (status.approvals for status in statuses)
    items = _selected(selection, statuses)
    # What a submodule holds now has been read, and what was not fetched cannot run here.
    items.not_read = [file for file in _not_read(inputs.tree(root), selection) if file.reason != STALE]
    items.troubles += (gap_trouble(file) for file in items.not_read if file.reason == UNLISTED)
    if any(status.approvals.signatures or status.unapproved for status in statuses):
        items.ignored_signatures = _ignored_signatures(statuses)
    items.approved_elsewhere = _approved_elsewhere(items, inputs)
    return items


def _approved_elsewhere(items: Sequence[Item], inputs: Inputs) -> Elsewhere | None:
    unapproved = [item for item in items if item.needs_approval]
    if not unapproved:
        return None
    from kilnfmt.trust.elsewhere import approved_elsewhere

    depend_on_other_stores(inputs, all_stores())
    return approved_elsewhere(unapproved)


def _status_at_gate(path: Where, signers: str, needed: int) -> Items[Item]:
    from kilnfmt.jobs.trust.gate import Gate

    gate = Gate(path, signers, needed)
    items = _selected(gate.selection, gate.statuses)
    items.signatures_needed = needed
    items.not_read = _not_read(FolderTree(place_of(path).root), gate.selection)
    items.troubles += gate.troubles
    items.troubles += (gap_trouble(file) for file in items.not_read if file.is_gap)
    if gate.has_signers:
        items.ignored_signatures = _ignored_signatures(gate.statuses)
    return items


def _selected(selection: Selection, statuses: Sequence[Status]) -> Items[Item]:
    every = (item for status in statuses for item in (*status.parts, *status.items))
    return Items((item for item in every if not selection.scope or selection.holds(item.artifact)), statuses)


def _not_read(tree: Tree, selection: Selection) -> list[NotRead]:
    shown = Paths(tree.root)
    files = without_ignored(tree, not_read(tree, selection)) + rest_of_checkout(tree, selection)
    return [file._replace(path=shown(file.path)) for file in files]


def _ignored_signatures(statuses: Sequence[Status]) -> list[Ignored]:
    """Projects of several formats can share a folder, and then each finds the others' files."""
    from kilnfmt.trust.signing.signatures import OTHER_FORMAT

    sharing = Counter(status.project.location for status in statuses)
    reports = Counter(
        (ignored._replace(path=status.paths(ignored.path)), sharing[status.project.location])
        for status in statuses
        for ignored in status.approvals.ignored
    )
    return [
        ignored
        for (ignored, projects), count in reports.items()
        if ignored.reason != OTHER_FORMAT or count == projects
    ]


def list_tools(path: Where = None) -> Items[Item]:
    """All that can run at `path`."""
    items = trust_status(path)
    items[:] = [item for item in items if item.state != "removed"]
    return items
