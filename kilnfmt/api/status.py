"""Say what can run in a project, and how it stands with the user's approvals."""

import os
from collections.abc import Iterable
from typing import TypeVar

from kilnfmt.core.fingerprint import Inputs
from kilnfmt.formats.approved import open_approved
from kilnfmt.formats.discovery import Where, place_of
from kilnfmt.formats.registry import markers
from kilnfmt.trust.status import Item, Status
from kilnfmt.trust.store import depending_on_stores

_I = TypeVar("_I", bound=Item)


class Items(list[_I]):
    """A list of items, with what holds for them all."""

    def __init__(self, items: Iterable[_I] = (), statuses: Iterable[Status] = ()) -> None:
        super().__init__(items)
        self.troubles = [status.store.trouble for status in statuses if status.store.trouble]
        """Why a store of approvals could not be read. It then trusts nothing."""

    @property
    def is_fine(self) -> bool:
        """Whether all of these, and all that they can reach, are approved."""
        return not any(item.needs_approval or item.held_up_by for item in self)


def trust_status(path: Where = None, *, _inputs: Inputs | None = None) -> Items[Item]:
    """All that can run at `path`, and all that was approved there and is gone."""
    inputs = _inputs or Inputs()
    inputs.depend_on(os.fspath(path or "."), (*markers(), ".git"))
    with depending_on_stores(inputs, place_of(path).root) as stores:
        selection = open_approved(path, inputs.tree)
        statuses = list(map(Status, selection.projects))
        stores += (status.store for status in statuses)
    items = (item for status in statuses for item in status.items)
    return Items((item for item in items if not selection.scope or selection.holds(item.artifact)), statuses)


def list_tools(path: Where = None) -> Items[Item]:
    """All that can run at `path`."""
    items = trust_status(path)
    items[:] = [item for item in items if item.state != "removed"]
    return items
