"""Say what can run in a project, and how it stands with the user's approvals."""

import os
from collections.abc import Iterable
from typing import TypeVar

from kilnfmt.core.fingerprint import Inputs
from kilnfmt.formats.discovery import Where, open_path
from kilnfmt.formats.registry import markers
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trust.status import Item, Status
from kilnfmt.trust.store import Store, depend_on_store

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
    if _inputs:
        _inputs.depend_on(os.fspath(path or "."), tuple(markers()))
    selection = open_path(path, _inputs.tree if _inputs else FolderTree)
    statuses = list(map(Status, selection.projects))
    if _inputs:
        for store in (status.store for status in statuses):
            depend_on_store(_inputs, store.folder or "")
            # The approvals were read twice, and the result stands only if they did not change in between.
            _inputs.is_whole &= not store.trouble and Store(store.project).records == store.records
    items = (item for status in statuses for item in status.items)
    return Items((item for item in items if not selection.scope or selection.holds(item.artifact)), statuses)


def list_tools(path: Where = None) -> Items[Item]:
    """All that can run at `path`."""
    items = trust_status(path)
    items[:] = [item for item in items if item.state != "removed"]
    return items
