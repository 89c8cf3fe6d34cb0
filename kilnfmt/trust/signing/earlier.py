"""What has been signed in a checkout, now or in its history. It is the gate's memory, and approves nothing.

Nothing here is verified: a forged approval can only make the gate ask for more.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kilnfmt import limits
from kilnfmt.trust.signing.statements import APPROVES, FOLDERS, Malformed, parse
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
    from kilnfmt.trees.past import contents_of, files_on_this_branch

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
