"""The approvals of one project, kept in the user's state folder and never in the checkout.

Each project has a folder there, named after its format and real path. `approvals.jsonl` grants trust,
`versions.jsonl` keeps the approved text, and `memory.jsonl` grants nothing: see `Memory`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.core.model import Artifact
from kilnfmt.core.paths import state_folder
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import relative
from kilnfmt.trust import files
from kilnfmt.trust.digest import Version, version_digest, version_of

SHOWN = "shown"
"""The owner was shown this version, or said yes to it beforehand."""
TEMPLATE = "template"
"""kilnfmt wrote it from its own template."""
UNRECORDED = "unrecorded"
"""It is from a store of version 1, which kept no origins."""
COMPARED = "compared"
"""The owner was shown only how it differs from a version that a signer had read, and they had not."""
_WEAKEST_FIRST = (UNRECORDED, COMPARED, TEMPLATE, SHOWN)

PROJECTS = "projects"
"""The part of the state folder that holds every store."""
APPROVALS = "approvals.jsonl"
MEMORY = "memory.jsonl"
_VERSIONS = "versions.jsonl"
OWNER = ""
"""Stands for the checkout's owner where a key's fingerprint would stand for a signer."""
_APPROVALS_VERSION = 2
_HEADER_BYTES = 1 << 16  # Room for the longest path that any system allows.


class Origins(NamedTuple):
    """Where each of a checkout's own approvals came from."""

    direct: dict[str, str]
    """The origin of each digest whose approval rests on no other."""
    rewrites: dict[str, list[str]]
    """For a digest that a mechanical rewrite gave, those that it was made from."""
    withdrawn: list[str]
    """The digests that the owner has untrusted, and the keys of the signers whom they have removed.

    No approval or signer is taken over from elsewhere for these.
    """

    def lineage(self, digest: str, is_revoked: Callable[[str], object]) -> Iterator[str]:
        """`digest`, and all that it is a rewrite of. A revoked version breaks the line."""

        def unrevoked(digests: Iterable[str]) -> list[str]:
            return [each for each in digests if not is_revoked(each)]

        return walk(unrevoked([digest]), lambda each: unrevoked(self.rewrites.get(each, ())), key=str)

    def add(self, digest: str, origin: str) -> None:
        self.direct[digest] = max(origin, self.direct.get(digest, origin), key=_WEAKEST_FIRST.index)

    def add_rewrite(self, digest: str, sources: Iterable[str]) -> None:
        self.rewrites[digest] = sorted({*self.rewrites.get(digest, ()), *sources})

    def copy_from(self, other: Origins, digests: Iterable[str]) -> None:
        for digest in set(digests).difference(self.withdrawn):
            if digest in other.direct:
                self.add(digest, other.direct[digest])
            if digest in other.rewrites:
                self.add_rewrite(digest, other.rewrites[digest])

    def forget(self, digests: Iterable[str]) -> None:
        for digest in digests:
            self.direct.pop(digest, None)
            self.rewrites.pop(digest, None)

    def withdraw(self, names: Iterable[str]) -> None:
        self.withdrawn[:] = sorted({*self.withdrawn, *names})

    def reinstate(self, names: Iterable[str]) -> None:
        self.withdrawn[:] = sorted(set(self.withdrawn).difference(names))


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


class _Contents(NamedTuple):
    """A store's files, as read by the writer that holds the lock."""

    records: dict[str, Record]
    origins: Origins
    memory: Memory
    versions: dict[str, Any]


def all_stores() -> dict[str, str]:
    """Map the name of each store on this machine to its project's real path."""
    home = os.path.join(state_folder(), PROJECTS)
    found = {}
    if not os.path.isdir(home):
        return {}
    for name in sorted(os.listdir(home)):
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


def revoked_by_owner_within(folder: str) -> set[str]:
    """The digests that the owner has revoked in any project that is, or was, at or below `folder`."""
    revoked = set[str]()
    for name in stores_within(folder):
        with suppress(KilnfmtError):  # Its own project reports the damage.
            memory = files.read(os.path.join(state_folder(), PROJECTS, name, MEMORY), _memory)
            revoked.update(digest for digest, revokers in memory.revoked.items() if OWNER in revokers)
    return revoked


def lies_in(path: str, folder: str) -> bool:
    return os.path.normcase(os.path.join(path, "")).startswith(os.path.normcase(os.path.join(folder, "")))


class Store:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.folder: str | None = None
        """None for a project that is in no checkout: nothing in it is, or can be, approved."""
        self.records, self.origins = _approvals({})
        self.memory = _memory({})
        self.trouble: KilnfmtError | None = None
        """Why the store could not be read. It then trusts nothing."""
        if project.location is not None:
            name = f"{project.format.name}-{files.name_for(project.location)}"
            self.folder = os.path.join(state_folder(), PROJECTS, name)
            try:
                self.memory = files.read(self._path(MEMORY), _memory)
                self.records, self.origins = files.read(self._path(APPROVALS), _approvals, _APPROVALS_VERSION)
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

    def is_recorded(self, artifact: Artifact, digest: str) -> bool:
        """Whether it has been approved here. `Approvals` says whether that still stands."""
        record = self.records.get(self.key(artifact))
        return record is not None and digest in record.digests and not artifact.problems

    def version(self, digest: str) -> Version | None:
        """The text of an approved version, or None if it has been lost."""
        kept = self._versions.get(digest)
        version = Version(*kept) if isinstance(kept, list) and len(kept) == len(Version._fields) else None
        return version if version and version_digest(version) == digest else None

    def approve(
        self, artifacts: Sequence[Artifact], origin: str, *, seen_removed: Iterable[str] = ()
    ) -> None:
        """Approve exactly these artifacts, as they were read. No file of the project is read again.

        The records keyed by `seen_removed` are kept, but no longer reported as removed.
        """
        with self._changing() as now:
            digests = self._record(now, artifacts, seen_removed)
            for digest in digests:
                now.origins.add(digest, origin)
                if origin in (SHOWN, COMPARED) and OWNER in now.memory.revoked.get(digest, ()):
                    now.memory.revoked[digest].remove(OWNER)
            now.origins.reinstate(digests)

    def approve_rewrites(self, rewrites: Sequence[tuple[str, Artifact]]) -> None:
        """Approve each artifact for as long as the digest that is paired with it stays approved."""
        with self._changing() as now:
            digests = self._record(now, [artifact for _, artifact in rewrites])
            for (source, _), digest in zip(rewrites, digests, strict=True):
                now.origins.add_rewrite(digest, [source])

    def approve_copies(self, artifacts: Sequence[Artifact], other: Store, lineage: Iterable[str]) -> None:
        """Approve these on the grounds that `other` has for the digests in `lineage`."""
        with self._changing() as now:
            self._record(now, artifacts)
            now.origins.copy_from(other.origins, lineage)

    def mark_removed(self, keys: Iterable[str], *, is_seen: bool) -> None:
        """Say whether the absence of these is known to the owner, and so goes unreported."""
        with self._changing() as now:
            _mark_removed(now, keys, is_seen)

    def revoke(self, keys: Collection[str], present: Iterable[str] = ()) -> None:
        """Forget every version under these keys. No take-over brings back those, or the `present` ones."""
        with self._changing() as now:
            gone: set[str] = set()
            for table in (now.records, now.memory.seen):
                for key in table.keys() & keys:
                    gone.update(table.pop(key).digests)
            now.origins.withdraw([*gone, *present])
            now.origins.forget(gone - _digests_in(now.records.values()))
            for digest in gone - _digests_in([*now.records.values(), *now.memory.seen.values()]):
                now.versions.pop(digest, None)

    def note_removed_signers(self, fingerprints: Iterable[str]) -> None:
        with self._changing() as now:
            now.origins.withdraw(fingerprints)

    def learn(
        self,
        *,
        revoked: Mapping[str, Collection[str]] = {},
        seen: Collection[Artifact] = (),
        identities: list[str] | None = None,
    ) -> None:
        """Add to the memory. Nothing becomes trusted by it."""
        with self._changing() as now:
            for artifact in seen:
                _extend(now.memory.seen, self._keep_text(now, artifact))
            _add_revocations(now, revoked)
            if identities is not None:
                now.memory.identities[:] = identities

    def take_over(self, other: Store, absent: Collection[str]) -> None:
        """Add what `other` holds, less what has been withdrawn here.

        The `absent` keys were never here, so are not reported as removed.
        """
        with self._changing() as now:
            withdrawn = set(now.origins.withdrawn)
            for ours, theirs in ((now.records, other.records), (now.memory.seen, other.memory.seen)):
                for key, record in theirs.items():
                    if digests := [digest for digest in record.digests if digest not in withdrawn]:
                        own = ours.get(key) or record._replace(digests=[], removal_seen=key in absent)
                        ours[key] = own._replace(digests=list(dict.fromkeys(digests + own.digests)))
            now.origins.copy_from(other.origins, [*other.origins.direct, *other.origins.rewrites])
            now.versions.update(other._versions | now.versions)
            _add_revocations(now, other.memory.revoked)
            if not now.memory.identities:
                now.memory.identities[:] = other.memory.identities

    def _record(
        self, now: _Contents, artifacts: Sequence[Artifact], seen_removed: Iterable[str] = ()
    ) -> list[str]:
        """Add each one's version to its record, and give the digests."""
        digests = []
        for artifact in artifacts:
            if artifact.problems:
                problem = artifact.problems[0]
                raise KilnfmtError(f"cannot approve {problem.path}: {problem.message}", problem.hint)
            record = self._keep_text(now, artifact)
            _extend(now.records, record)
            now.memory.seen.pop(record.key, None)
            digests += record.digests
        _mark_removed(now, seen_removed, True)
        return digests

    def _keep_text(self, now: _Contents, artifact: Artifact) -> Record:
        version = version_of(artifact)
        digest = version_digest(version)
        now.versions[digest] = version
        return self.record_of(artifact, digest)

    @contextmanager
    def _changing(self) -> Iterator[_Contents]:
        """Read the files afresh under the lock, and write them back unless the block fails."""
        if self.folder is None:
            raise KilnfmtError("only a project in a folder can be approved", "unpack or clone it first")
        with files.changing(self.folder):
            memory = files.read_or_set_aside(self._path(MEMORY), _memory)
            records, origins = files.read_or_set_aside(self._path(APPROVALS), _approvals, _APPROVALS_VERSION)
            versions = files.read_or_set_aside(self._path(_VERSIONS), _versions)
            texts_before = len(versions)
            had_memory = any(memory)
            yield _Contents(records, origins, memory, versions)
            # Text arrives first and leaves last, so that a kill leaves no approval without its text.
            if len(versions) >= texts_before:
                self._write(_VERSIONS, {"versions": versions})
            if had_memory or any(memory):
                self._write(MEMORY, memory._asdict())
            self._write(APPROVALS, {"records": records, "origins": origins._asdict()}, _APPROVALS_VERSION)
            if len(versions) < texts_before:
                self._write(_VERSIONS, {"versions": versions})
        self.records = records
        self.origins = origins
        self.memory = memory
        self._versions = versions
        self.trouble = None

    def _write(self, name: str, content: object, version: int = 1) -> None:
        files.write(self._path(name), self.project.location or "", content, version)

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


def _digests_in(records: Iterable[Record]) -> set[str]:
    return {digest for record in records for digest in record.digests}


def _mark_removed(now: _Contents, keys: Iterable[str], is_seen: bool) -> None:
    for key in keys:
        for table in (now.records, now.memory.seen):
            if key in table:
                table[key] = table[key]._replace(removal_seen=is_seen)


def _add_revocations(now: _Contents, new: Mapping[str, Collection[str]]) -> None:
    """The owner's own revocation also takes their approval away. A signer's only outranks it."""
    records = now.records
    memory = now.memory
    for digest, revokers in new.items():
        memory.revoked[digest] = sorted({*memory.revoked.get(digest, ()), *revokers})
    for key, record in list(records.items()):
        if left := [d for d in record.digests if OWNER not in memory.revoked.get(d, ())]:
            records[key] = record._replace(digests=left)
        else:
            memory.seen.setdefault(key, records.pop(key))


def _approvals(content: dict[str, Any]) -> tuple[dict[str, Record], Origins]:
    records = _records(content)
    if "origins" in content:
        return records, Origins(**content["origins"])
    return records, Origins(dict.fromkeys(sorted(_digests_in(records.values())), UNRECORDED), {}, [])


def _records(content: dict[str, Any], section: str = "records") -> dict[str, Record]:
    return {key: Record(*fields) for key, fields in content.get(section, {}).items()}


def _memory(content: dict[str, Any]) -> Memory:
    return Memory(_records(content, "seen"), content.get("revoked", {}), content.get("identities", []))


def _versions(content: dict[str, Any]) -> dict[str, Any]:
    return dict(content.get("versions", {}))
