"""Run a tool, its tests or its snapshots: only what is approved, or else inside a sandbox."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import NamedTuple

from kilnfmt.formats.discovery import open_path
from kilnfmt.run.finding import find_runnable
from kilnfmt.run.gate import pass_gate, reach
from kilnfmt.trust.status import Entry, Status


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


def _approved(entry: Entry) -> Approved:
    artifact = entry.artifact
    code = {source.name: source.text for source in artifact.sources}
    return Approved(artifact.kind, artifact.id, artifact.name, entry.digest, code, artifact.behaviour)
