"""A tool's own code is sent to its child, but programs and imported modules are read from the checkout.

A pull can change those after the gate was passed, so they are compared again when they are about to run.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from hashlib import sha256

from kilnfmt.core.model import REACHED_CODE, Artifact
from kilnfmt.core.project import Project
from kilnfmt.run.inside.on_disk import ChangedOnDisk, Hashes, compare
from kilnfmt.run.job import CallRefused
from kilnfmt.run.launch import Sandbox


class CodeChanged(CallRefused):
    """What would run is no longer what passed the gate."""


def code_on_disk(project: Project, starts: Iterable[Artifact]) -> Hashes:
    """The files from which `starts`, and all that they reach, may run code, as those were read."""
    if project.tree.root is None:
        return {}
    root = os.path.realpath(project.tree.root)
    hashes: dict[str, str | None] = {}
    for artifact in project.reach(starts):
        if artifact.kind not in REACHED_CODE:
            continue
        for path in artifact.absent:
            hashes.setdefault(os.path.join(root, path), None)
        for path, data in artifact.files.items():
            hashes[os.path.join(root, path)] = sha256(data).hexdigest()
    return hashes


def require_unchanged(expected: Hashes, sandbox: Sandbox | None) -> None:
    if sandbox and not sandbox.shared:
        return  # It can read nothing of the checkout.
    try:
        compare(expected)
    except ChangedOnDisk as change:
        raise CodeChanged(str(change), "read the change with `kilnfmt trust`, and try again") from None
