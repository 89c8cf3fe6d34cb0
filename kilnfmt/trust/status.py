"""Compare what a project holds with what was approved in it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Literal, NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.trees.base import join, relative
from kilnfmt.trust.digest import Version, digest_of
from kilnfmt.trust.store import Record, Store

State = Literal["trusted", "new", "changed", "removed"]


class Entry(NamedTuple):
    artifact: Artifact
    """For a removed one, only what its record remembers."""
    state: State
    digest: str
    record: Record | None

    @property
    def needs_approval(self) -> bool:
        return self.state in ("new", "changed")


class Status:
    """The state of each artifact in `project`, which may be read from a folder, the index or a commit."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.store = Store(project)
        self.entries = self._compare()

    @property
    def unapproved(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.needs_approval]

    def entry(self, artifact: Artifact) -> Entry:
        return self._by_identity[id(artifact)]

    def approved_version(self, entry: Entry) -> Version | None:
        """The version to compare `entry` with: the one that was approved last."""
        return self.store.version(entry.record.digests[-1]) if entry.record else None

    def untrusted_among(self, starts: Iterable[Artifact]) -> list[Entry]:
        """What stands in the way of running `starts`: they or anything that they reach."""
        return [entry for entry in map(self.entry, self.project.reach(starts)) if entry.needs_approval]

    def reaches_untrusted(self, artifact: Artifact) -> list[Artifact]:
        """The other unapproved artifacts that `artifact` can reach."""
        if id(artifact) not in self._near_untrusted:
            return []
        return [
            entry.artifact for entry in self.untrusted_among([artifact]) if entry.artifact is not artifact
        ]

    @cached_property
    def _by_identity(self) -> dict[int, Entry]:
        return {id(entry.artifact): entry for entry in self.entries}

    @cached_property
    def _near_untrusted(self) -> set[int]:
        """One walk up from what is unapproved, which spares a walk down from everything else."""
        callers = (caller for entry in self.unapproved for caller in self.project.callers(entry.artifact))
        return set(map(id, walk(callers, self.project.callers)))

    def _compare(self) -> list[Entry]:
        root, records = self.project.root, self.store.records
        keys = [self.store.key(artifact) for artifact in self.project.artifacts]
        absent = {key: records[key] for key in sorted(records.keys() - keys)}
        by_path = {(record.kind, record.path): key for key, record in absent.items()}
        entries = []
        for artifact, key in zip(self.project.artifacts, keys, strict=True):
            digest, record = digest_of(artifact), records.get(key)
            if record is None and absent and (artifact.id is None or artifact.folder is not None):
                # Its id was changed or cannot be read, but it stands where an approved one stood.
                record = absent.pop(by_path.get((artifact.kind, relative(artifact.path, root)), ""), None)
            state: State = (
                "trusted" if self.store.is_approved(artifact, digest) else "changed" if record else "new"
            )
            entries.append(Entry(artifact, state, digest, record))
        for record in absent.values():
            if not record.removal_seen:
                gone = Artifact(record.kind, record.id, record.name, join(root, record.path), {}, {})
                entries.append(Entry(gone, "removed", record.digests[-1], record))
        return entries
