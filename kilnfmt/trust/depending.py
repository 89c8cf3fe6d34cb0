"""Tie a kept result to the approvals and signers that it was worked out from."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256

from kilnfmt.core.fingerprint import Inputs
from kilnfmt.core.paths import state_folder
from kilnfmt.trees.base import Missing, Unreadable
from kilnfmt.trust.approvals import Approvals
from kilnfmt.trust.signing.signers import SIGNERS, checkout_of
from kilnfmt.trust.store import APPROVALS, MEMORY, PROJECTS, stores_within


@contextmanager
def depending_on_stores(inputs: Inputs, folder: str) -> Iterator[list[Approvals]]:
    """Tie the block's result to all approvals of `folder`'s checkout. It lists those that it reads."""
    used, state = list[Approvals](), inputs.tree(state_folder())
    with suppress(Unreadable):
        state.entries(PROJECTS)
    paths = _files_of(
        os.path.join(state_folder(), PROJECTS, name) for name in stores_within(checkout_of(folder))
    )
    with suppress(Unreadable):
        paths += [os.path.join(state_folder(), SIGNERS, name) for name in state.entries(SIGNERS)]
    before = {path: _checksum(inputs, path) for path in paths}
    yield used
    for path in _files_of(filter(None, (approvals.store.folder for approvals in used))):
        # What is there now and was not listed before may have come after it was read.
        inputs.is_cacheable &= path in before or not _checksum(inputs, path)
    # The files were read twice, and the result stands only if they did not change in between.
    inputs.is_cacheable &= all(_checksum(Inputs(), path) == seen for path, seen in before.items())
    for approvals in used:
        inputs.is_cacheable &= approvals.store.folder is not None and not approvals.troubles
        if approvals.signatures:
            from kilnfmt.trust.signing.verifying import history_marks

            for place in history_marks(approvals.project.location or ""):
                _checksum(inputs, os.path.join(*place))


def depend_on_other_stores(inputs: Inputs, names: Iterable[str]) -> None:
    for path in _files_of(os.path.join(state_folder(), PROJECTS, name) for name in names):
        _checksum(inputs, path)


def _files_of(stores: Iterable[str]) -> list[str]:
    return [os.path.join(store, name) for store in stores for name in (APPROVALS, MEMORY)]


def _checksum(inputs: Inputs, path: str) -> bytes:
    folder, name = os.path.split(path)
    try:
        return sha256(inputs.tree(folder).read(name)).digest()
    except Unreadable as error:
        inputs.is_cacheable &= isinstance(error, Missing)  # Otherwise a withdrawal would go unnoticed.
        return b""
