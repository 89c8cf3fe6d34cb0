"""The approvals of one project, kept in the user's state folder and never in the checkout.

Each project has a folder there, named after its format and real path. `approvals.jsonl` grants trust,
`versions.jsonl` keeps the approved text, and `memory.jsonl` grants nothing: see `Memory`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from kilnfmt.core.model import Artifact
from kilnfmt.core.paths import state_folder
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import relative
from kilnfmt.trust import files
from kilnfmt.trust.digest import Version, version_digest, version_of

PROJECTS = "projects"
"""The part of the state folder that holds every store."""
APPROVALS, MEMORY, _VERSIONS = "approvals.jsonl", "memory.jsonl", "versions.jsonl"
OWNER = ""
"""Stands for the checkout's owner where a key's fingerprint would stand for a signer."""
_HEADER_BYTES = 1 << 16  # Room for the longest path that any system allows.


class Record(NamedTuple):
    kind: str
    id: str | None
    name: str
    path: str
    """Where it was last approved, as seen from the project's root."""
    digests: list[str]
    """Every approved version, the latest last."""
    removal_seen: bool = False

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.id}" if self.id is not None else f"{self.kind}@{self.path}"


class Memory(NamedTuple):
    """What no pull may make this checkout forget."""

    seen: dict[str, Record]
    """What has been trusted here without an approval that still stands in `approvals.jsonl`."""
    revoked: dict[str, list[str]]
    """For a digest, who has revoked it: OWNER, or fingerprints."""
    identities: list[str]
    """What the project was when a signature first counted. Empty until then."""


_Change = Callable[[dict[str, Record], Memory, dict[str, Any]], None]


def all_stores() -> dict[str, str]:
    """Map the name of each store on this machine to its project's real path."""
    home, found = os.path.join(state_folder(), PROJECTS), {}
    for name in sorted(os.listdir(home)) if os.path.isdir(home) else ():
        try:
            with open(os.path.join(home, name, APPROVALS), "rb") as stream:
                found[name] = os.fspath(json.loads(stream.readline(_HEADER_BYTES))["project"])
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            continue  # Its own project reports the damage.
    return found


def stores_within(folder: str) -> dict[str, str]:
    """The same, for the projects at or below `folder`."""
    top = os.path.realpath(folder)
    return {name: location for name, location in all_stores().items() if lies_in(location, top)}


def lies_in(path: str, folder: str) -> bool:
    return os.path.normcase(os.path.join(path, "")).startswith(os.path.normcase(os.path.join(folder, "")))


class Store:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.folder: str | None = None
        """None for a project that is in no checkout: nothing in it is, or can be, approved."""
        self.records: dict[str, Record] = {}
        self.memory = _memory({})
        self.trouble: KilnfmtError | None = None
        """Why the store could not be read. It then trusts nothing."""
        if project.location is not None:
            name = f"{project.format.name}-{files.name_for(project.location)}"
            self.folder = os.path.join(state_folder(), PROJECTS, name)
            try:
                self.memory = files.read(self._path(MEMORY), _memory)
                self.records = files.read(self._path(APPROVALS), _records)
            except KilnfmtError as error:
                self.trouble = error

    @property
    def known(self) -> dict[str, Record]:
        """A record of all that has been trusted here, by whomever."""
        return self.records | self.memory.seen if self.memory.seen else self.records

    def key(self, artifact: Artifact) -> str:
        """The artifact's key, made the same from whichever folder the project was opened."""
        if artifact.id is not None:
            return artifact.key
        return f"{artifact.kind}@{relative(artifact.path, self.project.root)}"

    def record_of(self, artifact: Artifact, digest: str) -> Record:
        path = relative(artifact.path, self.project.root)
        return Record(artifact.kind, artifact.id, artifact.name, path, [digest])

    def is_approved(self, artifact: Artifact, digest: str) -> bool:
        """Whether the owner has approved it. A signed revocation may still outrank that."""
        record = self.records.get(self.key(artifact))
        return record is not None and digest in record.digests and not artifact.problems

    def version(self, digest: str) -> Version | None:
        """The text of an approved version, or None if it has been lost."""
        kept = self._versions.get(digest)
        version = Version(*kept) if isinstance(kept, list) and len(kept) == len(Version._fields) else None
        return version if version and version_digest(version) == digest else None

    def approve(self, artifacts: Iterable[Artifact], *, seen_removed: Iterable[str] = ()) -> None:
        """Approve exactly these artifacts, as they were read. No file of the project is read again.

        The records keyed by `seen_removed` are kept, but no longer reported as removed.
        """
        approved = list(artifacts)
        for artifact in approved:
            for problem in artifact.problems:
                raise KilnfmtError(f"cannot approve {problem.path}: {problem.message}", problem.hint)

        def change(records: dict[str, Record], memory: Memory, versions: dict[str, Any]) -> None:
            for record in self._kept(approved, versions):
                _extend(records, record)
                memory.seen.pop(record.key, None)
                if OWNER in (revokers := memory.revoked.get(record.digests[0], [])):
                    revokers.remove(OWNER)
            for table in (records, memory.seen):
                for key in table.keys() & seen_removed:
                    table[key] = table[key]._replace(removal_seen=True)

        self._update(change)

    def revoke(self, keys: Collection[str]) -> None:
        """Forget every approved version under these keys."""

        def change(records: dict[str, Record], memory: Memory, versions: dict[str, Any]) -> None:
            gone = [table.pop(key) for table in (records, memory.seen) for key in table.keys() & keys]
            kept = {d for record in (*records.values(), *memory.seen.values()) for d in record.digests}
            for digest in {d for record in gone for d in record.digests} - kept:
                versions.pop(digest, None)

        self._update(change)

    def learn(
        self,
        *,
        revoked: Mapping[str, Collection[str]] = {},
        seen: Collection[Artifact] = (),
        identities: list[str] | None = None,
    ) -> None:
        """Add to the memory. Nothing becomes trusted by it."""

        def change(records: dict[str, Record], memory: Memory, versions: dict[str, Any]) -> None:
            for record in self._kept(seen, versions):
                _extend(memory.seen, record)
            _add_revocations(records, memory, revoked)
            memory.identities[:] = memory.identities if identities is None else identities

        self._update(change)

    def take_over(self, other: Store, absent: Collection[str]) -> None:
        """Add all that `other` holds. The `absent` keys were never here, so are not reported as removed."""

        def change(records: dict[str, Record], memory: Memory, versions: dict[str, Any]) -> None:
            for table, theirs in ((records, other.records), (memory.seen, other.memory.seen)):
                for key, record in theirs.items():
                    own = table.get(key) or record._replace(digests=[], removal_seen=key in absent)
                    table[key] = own._replace(digests=list(dict.fromkeys(record.digests + own.digests)))
            versions.update(other._versions | versions)
            _add_revocations(records, memory, other.memory.revoked)
            memory.identities[:] = memory.identities or other.memory.identities

        self._update(change)

    def _kept(self, artifacts: Iterable[Artifact], versions: dict[str, Any]) -> list[Record]:
        """Put each one's text into `versions`, and give its record."""
        records = []
        for artifact in artifacts:
            digest = version_digest(version := version_of(artifact))
            versions[digest] = version
            records.append(self.record_of(artifact, digest))
        return records

    def _update(self, change: _Change) -> None:
        if self.folder is None:
            raise KilnfmtError("only a project in a folder can be approved", "unpack or clone it first")
        with files.changing(self.folder):
            memory = files.read_or_set_aside(self._path(MEMORY), _memory)
            records = files.read_or_set_aside(self._path(APPROVALS), _records)
            versions = files.read_or_set_aside(self._path(_VERSIONS), _versions)
            before, had_memory = len(versions), any(memory)
            change(records, memory, versions)
            writes = [(MEMORY, memory._asdict())] if had_memory or any(memory) else []
            writes.append((APPROVALS, {"records": records}))
            # Text arrives first and leaves last, so that a kill leaves no approval without its text.
            writes.insert(0 if len(versions) >= before else len(writes), (_VERSIONS, {"versions": versions}))
            for name, content in writes:
                files.write(self._path(name), self.project.location or "", content)
        self.records, self.memory, self._versions, self.trouble = records, memory, versions, None

    @cached_property
    def _versions(self) -> dict[str, Any]:
        try:
            return files.read(self._path(_VERSIONS), _versions) if self.folder else {}
        except KilnfmtError:
            return {}

    def _path(self, name: str) -> str:
        return os.path.join(self.folder or "", name)


def store_at(project: Project, location: str | None) -> Store:
    """The store that `project` would have if it lay at `location`. With None, an empty one."""
    there = Project(project.format, project.tree, project.root, ())
    there.location = location
    return Store(there)


def _extend(table: dict[str, Record], record: Record) -> None:
    earlier = table[record.key].digests if record.key in table else []
    table[record.key] = record._replace(
        digests=[d for d in earlier if d != record.digests[0]] + record.digests
    )


def _add_revocations(records: dict[str, Record], memory: Memory, new: Mapping[str, Collection[str]]) -> None:
    """The owner's own revocation also takes their approval away. A signer's only outranks it."""
    for digest, revokers in new.items():
        memory.revoked[digest] = sorted({*memory.revoked.get(digest, ()), *revokers})
    for key, record in list(records.items()):
        if left := [d for d in record.digests if OWNER not in memory.revoked.get(d, ())]:
            records[key] = record._replace(digests=left)
        else:
            memory.seen.setdefault(key, records.pop(key))


def _records(content: dict[str, Any], section: str = "records") -> dict[str, Record]:
    return {key: Record(*fields) for key, fields in content.get(section, {}).items()}


def _memory(content: dict[str, Any]) -> Memory:
    return Memory(_records(content, "seen"), content.get("revoked", {}), content.get("identities", []))


def _versions(content: dict[str, Any]) -> dict[str, Any]:
    return dict(content.get("versions", {}))
