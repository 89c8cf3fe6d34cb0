"""Nothing runs outside a sandbox unless it, and all that it can reach, is approved."""

from __future__ import annotations

import os
from collections.abc import Sequence

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.run.finding import executed_with
from kilnfmt.trust.status import Item, Status


class NotApproved(KilnfmtError):
    """A tool may not run. `paths` has the defining file of each thing that stands in the way."""

    def __init__(self, status: Status, artifact: Artifact, entries: Sequence[Item]) -> None:
        names = ", ".join(f"{entry.name} ({entry.state})" for entry in entries)
        trouble = f"; {status.store.trouble.message}" if status.store.trouble else ""
        hint = "read and approve with `kilnfmt trust`, or use --sandbox"
        super().__init__(f"{artifact.name} may not run: not approved: {names}{trouble}", hint)
        root = status.project.tree.root or ""
        self.paths = [os.path.normpath(os.path.join(root, entry.artifact.path)) for entry in entries]
        self.status, self.artifact, self.entries = status, artifact, entries


def pass_gate(status: Status, artifact: Artifact) -> None:
    if entries := status.untrusted_among(reach(status.project, artifact)):
        raise NotApproved(status, artifact, entries)


def reach(project: Project, artifact: Artifact) -> list[Artifact]:
    return project.reach(executed_with(project, artifact))
