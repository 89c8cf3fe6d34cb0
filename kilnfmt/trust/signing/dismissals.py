"""What the gate remembers of a checkout's history, and how a signer dismisses a change from that.

What has ever been signed approves nothing, and is not verified: a forged approval can only make the gate
ask for more. Each change, such as an item that has left its file or a project's new id, has a digest of its
own, which no version can have. A signer dismisses it by revoking that.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from kilnfmt import limits
from kilnfmt.core.project import Project
from kilnfmt.trust.signing.statements import APPROVES, FOLDERS, Malformed, identities_of, parse
from kilnfmt.trust.store import Record, lies_in


class Signed(NamedTuple):
    """What has been signed for one project."""

    identities: set[str]
    """Each name that it was signed under."""
    records: dict[tuple[str, str], Record]
    """By key and path."""


SignedProjects = dict[tuple[str, str], Signed]
"""By the name of the format, and the real path."""


def approvals_in_history(top: str) -> Iterator[tuple[str, bytes]]:
    """The path and content of each file of approvals that the checkout's own branch has ever held."""
    from kilnfmt.trees.history import contents_of, files_on_this_branch

    files = files_on_this_branch(top, FOLDERS[APPROVES])
    for file, data in contents_of(top, files, limits.SIGNED_FILE_BYTES):
        yield os.path.join(top, *file.path.split("/")), data


def signed_projects(files: Iterable[tuple[str, bytes]], bound: str) -> SignedProjects:
    """Sort files of approvals by the project that they lie in. Items outside `bound` are left out."""
    projects: SignedProjects = {}
    for path, data in files:
        try:
            statement = parse(data)
        except Malformed:
            continue
        location = path.rpartition(os.path.join("", ".kilnfmt", ""))[0]
        key = (statement.fields["format"], os.path.normpath(location))
        signed = projects.setdefault(key, Signed(set(), {}))
        signed.identities.add(statement.fields["project"])
        for record in statement.approves:
            place = os.path.normpath(os.path.join(location, record.path))
            if record.path.isprintable() and not os.path.isabs(record.path) and lies_in(place, bound):
                signed.records.setdefault((record.key, record.path), record)
    return projects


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
