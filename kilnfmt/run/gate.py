"""Nothing runs outside a sandbox unless it, and all that it can reach, is approved."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import open_path
from kilnfmt.run.finding import executed_with, find_runnable
from kilnfmt.trust.status import Entry, Status


class NotApproved(KilnfmtError):
    """A tool may not run. `paths` has the defining file of each thing that stands in the way."""

    def __init__(self, status: Status, artifact: Artifact, entries: Sequence[Entry]) -> None:
        names = ", ".join(f"{entry.artifact.name} ({entry.state})" for entry in entries)
        trouble = f"; {status.store.trouble.message}" if status.store.trouble else ""
        hint = "read and approve with `kilnfmt trust`, or use --sandbox"
        super().__init__(f"{artifact.name} may not run: not approved: {names}{trouble}", hint)
        root = status.project.tree.root or ""
        self.paths = [os.path.normpath(os.path.join(root, entry.artifact.path)) for entry in entries]
        self.status, self.artifact, self.entries = status, artifact, entries


class Approved(NamedTuple):
    """One thing as it was when it passed the gate. Run this code: the files may have changed since."""

    kind: str
    id: str | None
    name: str
    digest: str
    code: Mapping[str, str]
    """Each source's text by its name, such as "tool.py"."""
    metadata: Mapping[str, object]


def require_approved(path: str | os.PathLike[str], tool: str) -> list[Approved]:
    """Raise `NotApproved` unless `tool`, in the project at `path`, and all that it can reach are approved.

    `tool` is an id, a function name or a path. Returns what was checked, the tool first. Nothing is run.
    """
    project, artifact = find_runnable(open_path(path).projects, tool)
    status = Status(project)
    pass_gate(status, artifact)
    return [_approved(status.entry(reached)) for reached in reach(project, artifact)]


def pass_gate(status: Status, artifact: Artifact) -> None:
    if entries := status.untrusted_among(reach(status.project, artifact)):
        raise NotApproved(status, artifact, entries)


def reach(project: Project, artifact: Artifact) -> list[Artifact]:
    return project.reach(executed_with(project, artifact))


def _approved(entry: Entry) -> Approved:
    artifact = entry.artifact
    code = {source.name: source.text for source in artifact.sources}
    return Approved(artifact.kind, artifact.id, artifact.name, entry.digest, code, artifact.behaviour)
