"""Which snapshots may steer a call with the user's rights: those recorded in this checkout, or agreed to.

A snapshot chooses a tool's arguments and all that it is told, and anyone who can push can write one.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from hashlib import sha256
from typing import NamedTuple

from kilnfmt.core.model import Artifact
from kilnfmt.core.paths import state_folder
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.run.snapshots import Snapshot, snapshot_text
from kilnfmt.trust import files
from kilnfmt.trust.status import Status

NOT_RECORDED_HERE = "this checkout did not record it"
NO_SANDBOX = "no sandbox works here"
HOW_TO_AGREE = "to run it with your rights, repeat this at a terminal, or read the file and pass --yes"


class ForeignSnapshot(NamedTuple):
    """A snapshot that this checkout did not record, and for which the sandbox would not do."""

    status: Status
    tool: Artifact
    path: str
    snapshot: Snapshot
    reason: str
    """Why the sandbox would not do."""

    @property
    def text(self) -> str:
        """All that would steer the call, as it was read. Show this: the file may have changed since."""
        return snapshot_text(self.snapshot)

    def is_agreed(self, confirm: ConfirmSnapshot | None) -> bool:
        """Ask. After a yes, it counts as the user's own."""
        if confirm is None or not confirm(self):
            return False
        remember_as_own(self.status.project, self.tool, self.snapshot)
        return True


ConfirmSnapshot = Callable[[ForeignSnapshot], bool]


def is_own(project: Project, tool: Artifact, snapshot: Snapshot) -> bool:
    try:
        return _digest(snapshot) in files.read(_path(project, tool), _digests_in)
    except KilnfmtError:
        return False  # With a damaged record, the worst is one more question.


def remember_as_own(project: Project, tool: Artifact, snapshot: Snapshot) -> None:
    path = _path(project, tool)
    with files.changing(os.path.dirname(path)):
        digests = files.read_or_set_aside(path, _digests_in) | {_digest(snapshot)}
        files.write(path, project.location or "", {"digests": sorted(digests)})


def _digest(snapshot: Snapshot) -> str:
    """The result is left out, since it is only compared. So are the file's name and layout."""
    return sha256(snapshot_text(snapshot._replace(ending={})).encode(errors="surrogatepass")).hexdigest()


def _digests_in(content: dict[str, list[str]]) -> set[str]:
    return set(content.get("digests", ()))


def _path(project: Project, tool: Artifact) -> str:
    """One for each tool: arguments that are harmless to one need not be so to another."""
    name = files.name_for(f"{project.location} {tool.key}")
    return os.path.join(state_folder(), "snapshots", f"{name}.jsonl")
