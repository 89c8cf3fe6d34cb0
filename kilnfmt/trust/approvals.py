"""All that speaks for or against a version in one project: its owner's store, and accepted signatures.

A cached result is tied here to the approvals and signers that it was worked out from.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING

from kilnfmt.core.fingerprint import Inputs
from kilnfmt.core.model import Artifact
from kilnfmt.core.paths import state_folder
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import Missing, Unreadable
from kilnfmt.trust.signing.signers import SIGNERS, checkout_of, list_path
from kilnfmt.trust.store import (
    APPROVALS,
    COMPARED,
    MEMORY,
    OWNER,
    PROJECTS,
    SHOWN,
    TEMPLATE,
    Record,
    Store,
    revoked_by_owner_within,
    store_at,
    stores_within,
)

if TYPE_CHECKING:
    from kilnfmt.trust.signing.people import AllowedSigners
    from kilnfmt.trust.signing.signatures import Ignored, Signatures
    from kilnfmt.trust.signing.statements import Statement

YOU = "you"


class Approvals:
    def __init__(self, project: Project, allowed_signers: AllowedSigners | None = None) -> None:
        """With `allowed_signers`, only signatures by those count, and nothing on this machine does."""
        self.store = store_at(project, None) if allowed_signers else Store(project)
        self.project = project
        self._location = project.location
        self._allowed = allowed_signers
        self.signatures = self._read_signatures() if allowed_signers or self._may_have_signers() else None
        self.troubles: list[KilnfmtError] = self.signatures.troubles if self.signatures else []
        if self.store.trouble:
            self.troubles.append(self.store.trouble)

    @property
    def ignored(self) -> list[Ignored]:
        signatures = self.signatures or self._read_signatures()
        return signatures.ignored(self._has_said) if signatures else []

    def _has_said(self, statement: Statement) -> bool:
        """Whether the owner has approved and revoked here all that it does."""
        revoked = self.store.memory.revoked
        approved = (record.digests[0] for record in statement.approves)
        has_approved = all(digest in revoked or self._own_origins(digest) for digest in approved)
        return has_approved and all(digest in revoked for digest in statement.revokes)

    def counts(self, artifact: Artifact, digest: str) -> bool:
        """Whether this version may run."""
        if self.signatures and (self.store.key(artifact), digest) in self.signatures.approved:
            return not (artifact.problems or self.revoked_by(digest))
        return self.store.is_recorded(artifact, digest) and self._stands(digest)

    def is_own(self, artifact: Artifact, digest: str) -> bool:
        """Whether the owner's approval of it stands, and would without any signer."""
        return self.store.is_recorded(artifact, digest) and bool(self._own_origins(digest))

    def may_sign(self, artifact: Artifact, digest: str) -> bool:
        """Whether it is known to hold nothing but what the owner was shown, and what kilnfmt wrote."""
        return self.is_own(artifact, digest) and not self._own_origins(digest).isdisjoint((SHOWN, TEMPLATE))

    def is_second_hand(self, digest: str) -> bool:
        """Whether some of it is approved only because a signer has read it."""
        return self._own_origins(digest) <= {COMPARED}

    def shown_through(self, digest: str) -> list[str]:
        """The versions back to one that the owner was shown, if this is only a rewrite of that."""
        line = self.lineage(digest)
        for index, each in enumerate(line):
            if self.store.origins.direct.get(each) in (SHOWN, TEMPLATE):
                return line[1 : index + 1]
        return []

    def lineage(self, digest: str) -> list[str]:
        """The unrevoked versions on whose approval this one can rest, itself first."""
        return list(self.store.origins.lineage(digest, self.revoked_by))

    def signed_by(self, key: str, digest: str) -> list[str]:
        """The accepted signers who have signed it, whether or not it has been revoked since."""
        if self.signatures is None:
            return []
        return self.signatures.signers_among(self.signatures.signed.get((key, digest), ()))

    def dismissed_by(self, change: str) -> list[str]:
        """The signers, among those who can approve, who have dismissed the change with this digest."""
        return (
            self.signatures.signers_among(self.signatures.revokers.get(change, ())) if self.signatures else []
        )

    def revoked_by(self, digest: str) -> list[str]:
        """The accepted signers who have revoked it, and then YOU."""
        signers = self._revoking_signers(digest)
        return [*signers, YOU] if self._is_revoked_by_owner(digest) else signers

    def is_barred(self, digest: str) -> bool:
        """Whether a signer has revoked it. The owner cannot overrule that, as they can themselves."""
        return bool(self._revoking_signers(digest))

    def record(self, key: str) -> Record | None:
        """What is known of an item, whether or not any version of it still counts."""
        own = self.store.memory.seen.get(key) or self.store.records.get(key)
        return own or (self.signatures.records.get(key) if self.signatures else None)

    def standing(self, key: str) -> list[list[str]]:
        """The digests that count for an item, the latest last: the owner's, and the signers'."""
        own = self.store.records.get(key)
        signed = self.signatures.records.get(key) if self.signatures else None
        lists = []
        if own:
            lists.append([digest for digest in own.digests if self._stands(digest)])
        if signed:
            lists.append([digest for digest in signed.digests if not self.revoked_by(digest)])
        return [digests for digests in lists if digests]

    def _revoking_signers(self, digest: str) -> list[str]:
        if self.signatures is None:
            return []
        keys = (*self.store.memory.revoked.get(digest, ()), *self.signatures.revokers.get(digest, ()))
        return sorted({self.signatures.names[key] for key in keys if key in self.signatures.names})

    def _is_revoked_by_owner(self, digest: str) -> bool:
        if OWNER in self.store.memory.revoked.get(digest, ()):
            return True
        is_approved_again = self.store.origins.direct.get(digest) in (SHOWN, COMPARED)
        return digest in self._revoked_in_checkout and not is_approved_again

    @cached_property
    def _revoked_in_checkout(self) -> set[str]:
        """A pull can move a project. Its signatures move with it, and its store stays behind."""
        if self.signatures is None or self._allowed or self._location is None:
            return set()
        return revoked_by_owner_within(checkout_of(self._location))

    def _stands(self, digest: str) -> bool:
        """Whether a recorded approval still has a ground. A rewrite's lasts as long as its source's."""
        direct = self.store.origins.direct
        if digest in direct:
            return not self.revoked_by(digest)
        return any(source in direct or source in self._signed for source in self.lineage(digest))

    def _own_origins(self, digest: str) -> set[str]:
        direct = self.store.origins.direct
        return {direct[source] for source in self.lineage(digest) if source in direct}

    @cached_property
    def _signed(self) -> set[str]:
        return {digest for _, digest in self.signatures.approved} if self.signatures else set()

    def _may_have_signers(self) -> bool:
        # With a damaged store the revocations are lost, so no signature may count.
        if self._location is None or self.store.trouble:
            return False
        return os.path.lexists(list_path(checkout_of(self._location)))

    def _read_signatures(self) -> Signatures | None:
        from kilnfmt.trust.signing.signatures import Signatures

        return Signatures(self.project, self.store.memory, self._allowed) if self._location else None


@contextmanager
def depending_on_stores(inputs: Inputs, folder: str) -> Iterator[list[Approvals]]:
    """Tie the block's result to all approvals of `folder`'s checkout. The block lists those that it reads."""
    before = {path: _checksum(inputs, path) for path in _state_files(inputs, folder)}
    used: list[Approvals] = []
    yield used
    for path in _files_of(filter(None, (approvals.store.folder for approvals in used))):
        # What is there now and was not listed before may have come after it was read.
        if path not in before and _checksum(inputs, path):
            inputs.is_cacheable = False
    # The files were read twice, and the result stands only if they did not change in between.
    if any(_checksum(Inputs(), path) != checksum for path, checksum in before.items()):
        inputs.is_cacheable = False
    for approvals in used:
        _depend_on(inputs, approvals)


def _state_files(inputs: Inputs, folder: str) -> list[str]:
    """Those of the checkout's stores, and the lists of signers. `inputs` notices when a new one appears."""
    state = inputs.tree(state_folder())
    with suppress(Unreadable):
        state.entries(PROJECTS)
    stores = [os.path.join(state_folder(), PROJECTS, name) for name in stores_within(checkout_of(folder))]
    paths = _files_of(stores)
    with suppress(Unreadable):
        paths += [os.path.join(state_folder(), SIGNERS, name) for name in state.entries(SIGNERS)]
    return paths


def _depend_on(inputs: Inputs, approvals: Approvals) -> None:
    if approvals.store.folder is None or approvals.troubles:
        inputs.is_cacheable = False
    if approvals.signatures:
        from kilnfmt.trust.signing.signatures import history_marks

        # A fetch may bring a revocation without changing a file.
        for folder, name in history_marks(approvals.project.location or ""):
            _checksum(inputs, os.path.join(folder, name))


def depend_on_other_stores(inputs: Inputs, names: Iterable[str]) -> None:
    for path in _files_of(os.path.join(state_folder(), PROJECTS, name) for name in names):
        _checksum(inputs, path)


def _files_of(stores: Iterable[str]) -> list[str]:
    return [os.path.join(store, name) for store in stores for name in (APPROVALS, MEMORY)]


def _checksum(inputs: Inputs, path: str) -> bytes:
    """Reading it also adds it to the fingerprint. Empty if it cannot be read."""
    folder, name = os.path.split(path)
    try:
        return sha256(inputs.tree(folder).read(name)).digest()
    except Unreadable as error:
        if not isinstance(error, Missing):
            inputs.is_cacheable = False  # A withdrawal would go unnoticed.
        return b""
