"""All that speaks for or against a version in one project: its owner's store, and accepted signatures."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.trust.signing.signers import checkout_of, list_path
from kilnfmt.trust.store import OWNER, Record, Store, store_at

if TYPE_CHECKING:
    from kilnfmt.trust.signing.signatures import Signatures
    from kilnfmt.trust.signing.verifying import Ignored

YOU = "you"


class Approvals:
    def __init__(self, project: Project, allowed_signers: bytes | None = None) -> None:
        """With `allowed_signers`, only signatures by those count, and nothing on this machine does."""
        self.store = store_at(project, None) if allowed_signers else Store(project)
        self.project, self._location, self._allowed = project, project.location, allowed_signers
        self.signatures = self._read_signatures() if allowed_signers or self._may_have_signers() else None
        self.troubles: list[KilnfmtError] = self.signatures.troubles if self.signatures else []
        self.troubles += [self.store.trouble] if self.store.trouble else []

    @property
    def ignored(self) -> list[Ignored]:
        signatures = self.signatures or self._read_signatures()
        return signatures.ignored if signatures else []

    def counts(self, artifact: Artifact, digest: str) -> bool:
        """Whether this version may run."""
        if self.signatures and (self.store.key(artifact), digest) in self.signatures.approvers:
            return not (artifact.problems or self.revoked_by(digest))
        return self.is_own(artifact, digest)

    def is_own(self, artifact: Artifact, digest: str) -> bool:
        """Whether the owner's own approval of it stands."""
        return self.store.is_approved(artifact, digest) and not self.revoked_by(digest)

    def signed_by(self, key: str, digest: str) -> list[str]:
        """The accepted signers who approve it, whether or not it has been revoked since."""
        if self.signatures is None:
            return []
        return sorted({self.signatures.names[k] for k in self.signatures.approvers.get((key, digest), ())})

    def revoked_by(self, digest: str) -> list[str]:
        """The accepted signers who have revoked it, and then YOU."""
        remembered = self.store.memory.revoked.get(digest, ())
        signed = self.signatures.revokers.get(digest, ()) if self.signatures else ()
        if not (remembered or signed):
            return []
        names = self.signatures.names if self.signatures else {}
        signers = {names[key] for key in (*remembered, *signed) if key in names}
        return sorted(signers) + [YOU] * (OWNER in remembered)

    def is_barred(self, digest: str) -> bool:
        """Whether a signer has revoked it. The owner cannot overrule that, as they can themselves."""
        return len(self.revoked_by(digest)) > (OWNER in self.store.memory.revoked.get(digest, ()))

    def record(self, key: str) -> Record | None:
        """What is known of an item, whether or not any version of it still counts."""
        own = self.store.memory.seen.get(key) or self.store.records.get(key)
        return own or (self.signatures.records.get(key) if self.signatures else None)

    def standing(self, key: str) -> list[list[str]]:
        """The digests that count for an item, the latest last: the owner's, and the signers'."""
        tables = [self.store.records, *([self.signatures.records] if self.signatures else [])]
        lists = (
            [d for d in table[key].digests if not self.revoked_by(d)] for table in tables if key in table
        )
        return list(filter(None, lists))

    def _may_have_signers(self) -> bool:
        # With a damaged store the revocations are lost, so no signature may count.
        if self._location is None or self.store.trouble:
            return False
        return os.path.lexists(list_path(checkout_of(self._location)))

    def _read_signatures(self) -> Signatures | None:
        from kilnfmt.trust.signing.signatures import Signatures

        return Signatures(self.project, self.store.memory, self._allowed) if self._location else None
