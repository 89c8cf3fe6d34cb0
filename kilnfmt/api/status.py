"""Say what can run in a project, and how it stands with the user's approvals."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from kilnfmt.core.fingerprint import Inputs
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.approved import open_approved
from kilnfmt.formats.discovery import Where, place_of
from kilnfmt.formats.registry import markers
from kilnfmt.trees.checkouts import checkout_around, common_folder
from kilnfmt.trust.depending import depend_on_other_stores, depending_on_stores
from kilnfmt.trust.policy import remember
from kilnfmt.trust.signing.signers import read_allowed_signers
from kilnfmt.trust.status import Item, Status
from kilnfmt.trust.store import all_stores, lies_in

if TYPE_CHECKING:
    from kilnfmt.trust.elsewhere import Elsewhere
    from kilnfmt.trust.signing.verifying import Ignored

_I = TypeVar("_I", bound=Item)


class Items(list[_I]):
    """A list of items, with what holds for them all."""

    def __init__(self, items: Iterable[_I] = (), statuses: Iterable[Status] = ()) -> None:
        super().__init__(items)
        self.troubles = [trouble for status in statuses for trouble in status.troubles]
        """Why approvals or signatures could not be read. They then count for nothing."""
        self.ignored_signatures: list[Ignored] = []
        """From `trust_status`: the `path` of each signed file that counts for nothing, and the `reason`."""
        self.approved_elsewhere: Elsewhere | None = None
        """From `trust_status`: the `path` of another checkout, and how many `items` it has approved."""
        self.still_signed: list[Item] = []
        """From `untrust_tools`: what was named, and stays trusted through a signer."""

    @property
    def is_fine(self) -> bool:
        """Whether all of these, and all that they can reach, are approved."""
        return not any(item.needs_approval or item.held_up_by for item in self)


def trust_status(
    path: Where = None, *, signers: str | os.PathLike[str] | None = None, _inputs: Inputs | None = None
) -> Items[Item]:
    """All that can run at `path`, and all that was approved there and is gone.

    With `signers`, an OpenSSH `allowed_signers` file, only their signatures count.
    """
    inputs = _inputs or Inputs()
    allowed = None if signers is None else read_allowed_signers(os.fspath(signers))
    inputs.depend_on(os.fspath(path or "."), (*markers(), ".git"))
    with depending_on_stores(inputs, place_of(path).root) as used:
        selection = open_approved(path, inputs.tree)
        statuses = [Status(project, allowed_signers=allowed) for project in selection.projects]
        for status in statuses:
            remember(status)
        used += (status.approvals for status in statuses)
    every = (item for status in statuses for item in status.items)
    items = Items((item for item in every if not selection.scope or selection.holds(item.artifact)), statuses)
    if any(status.approvals.signatures or status.unapproved for status in statuses):
        items.ignored_signatures = _ignored_signatures(statuses)
    if signers is not None:
        items.troubles += _gaps_in_the_gate(place_of(path).root, os.fspath(signers))
    elif unapproved := [item for item in items if item.needs_approval]:
        from kilnfmt.trust.elsewhere import approved_elsewhere

        depend_on_other_stores(inputs, all_stores())
        items.approved_elsewhere = approved_elsewhere(unapproved)
    return items


def _ignored_signatures(statuses: Sequence[Status]) -> list[Ignored]:
    """Projects of several formats can share a folder, and then each finds the others' files."""
    from kilnfmt.trust.signing.verifying import OTHER_FORMAT

    sharing = Counter(status.project.location for status in statuses)
    reports = Counter(
        (ignored._replace(path=status.paths(ignored.path)), sharing[status.project.location])
        for status in statuses
        for ignored in status.approvals.ignored
    )
    return [i for (i, projects), count in reports.items() if i.reason != OTHER_FORMAT or count == projects]


def _gaps_in_the_gate(root: str, signers: str) -> Iterable[KilnfmtError]:
    top = checkout_around(root)
    if lies_in(os.path.realpath(signers), os.path.realpath(top or root)):
        message = f"{signers} is in the checkout, so whoever changes a tool can add their own key"
        yield KilnfmtError(message, "take the file from somewhere that a pull request cannot change")
    if top and os.path.exists(os.path.join(common_folder(top), "shallow")):
        message = "this clone is shallow, so a revocation that has been deleted goes unseen"
        yield KilnfmtError(message, "fetch the whole history, as `fetch-depth: 0` does")


def list_tools(path: Where = None) -> Items[Item]:
    """All that can run at `path`."""
    items = trust_status(path)
    items[:] = [item for item in items if item.state != "removed"]
    return items
