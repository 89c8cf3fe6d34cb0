"""How a signer tells the gate that an item has truly gone from its file, or that a project's id is new.

Each such change has a digest of its own, which no version can have. A signer dismisses it by revoking that.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from hashlib import sha256

from kilnfmt.core.project import Project
from kilnfmt.trust.signing.earlier import Signed
from kilnfmt.trust.signing.identity import identities_of
from kilnfmt.trust.store import Record


def removal_digest(record: Record) -> str:
    return _digest("removal", record.key, record.path)


def identity_changes(project: Project, signed: Signed) -> Iterator[tuple[str, str, str]]:
    """The former name, the present one and the digest, for each other project that this was signed as."""
    now = identities_of(project)[0]
    for former in sorted(signed.identities):
        if _is_another_project(former, now):
            yield former, now, _digest("identity", former, now)


def _is_another_project(former: str, now: str) -> bool:
    """A project with no id is named by its repository and its folder, and may move within the one."""
    if former.startswith("git ") and now.startswith("git "):
        return former.split(" ")[1] != now.split(" ")[1]
    return former.startswith("id ") and now.startswith("id ") and former != now


def _digest(*parts: str) -> str:
    return sha256(json.dumps(["dismissal", *parts]).encode()).hexdigest()
