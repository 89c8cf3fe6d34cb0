"""The approvals of one project, kept in the user's state folder and never in the checkout.

Each project has a folder there, named after its format and real path, with two files:
`approvals.jsonl` grants trust and is all that `status` reads; `versions.jsonl` keeps the approved text.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from hashlib import sha256
from typing import Any, NamedTuple

from kilnfmt.core.fingerprint import Inputs
from kilnfmt.core.model import Artifact
from kilnfmt.core.paths import state_folder
from kilnfmt.core.project import Project
from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import Missing, Unreadable, relative
from kilnfmt.trust.digest import Version, version_digest, version_of

FORMAT_VERSION = 1
PROJECTS = "projects"
"""The part of the state folder that holds every store."""
APPROVALS, _VERSIONS = "approvals.jsonl", "versions.jsonl"
_LOCK_SECONDS = 120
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


class _Damaged(KilnfmtError):
    """The file is there, but is not what kilnfmt wrote."""


def stores_within(folder: str) -> dict[str, str]:
    """Map the name of each store to its project's real path, for the projects at or below `folder`."""
    home, found = os.path.join(state_folder(), PROJECTS), {}
    inside = os.path.normcase(os.path.join(os.path.realpath(folder), ""))
    for name in sorted(os.listdir(home)) if os.path.isdir(home) else ():
        try:
            with open(os.path.join(home, name, APPROVALS), "rb") as stream:
                location = json.loads(stream.readline(_HEADER_BYTES))["project"]
            if os.path.normcase(os.path.join(location, "")).startswith(inside):
                found[name] = location
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            continue  # Its own project reports the damage.
    return found


@contextmanager
def depending_on_stores(inputs: Inputs, folder: str) -> Iterator[list[Store]]:
    """Tie the block's result to all approvals at or below `folder`. It lists the stores that it reads."""
    home, used = os.path.join(state_folder(), PROJECTS), list[Store]()
    with suppress(Unreadable):
        inputs.tree(state_folder()).entries(PROJECTS)
    before = {
        store: _approvals(inputs, store) for store in (os.path.join(home, n) for n in stores_within(folder))
    }
    yield used
    before |= {
        s.folder: b""
        for s in used
        if s.folder and s.folder not in before and not _approvals(inputs, s.folder)
    }
    # The approvals were read twice, and the result stands only if they did not change in between.
    inputs.is_whole &= all(store.folder in before and not store.trouble for store in used)
    inputs.is_whole &= all(_approvals(Inputs(), store) == seen for store, seen in before.items())


def _approvals(inputs: Inputs, store: str) -> bytes:
    try:
        return sha256(inputs.tree(store).read(APPROVALS)).digest()
    except Unreadable as error:
        inputs.is_whole &= isinstance(error, Missing)  # Otherwise a withdrawal would go unnoticed.
        return b""


class Store:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.folder: str | None = None
        """None for a project that is in no checkout: nothing in it is, or can be, approved."""
        self.records: dict[str, Record] = {}
        self.trouble: KilnfmtError | None = None
        """Why the store could not be read. It then trusts nothing."""
        if project.location is not None:
            name = sha256(os.fsencode(os.path.normcase(project.location))).hexdigest()[:32]
            self.folder = os.path.join(state_folder(), PROJECTS, f"{project.format.name}-{name}")
            try:
                self.records = self._read_records()
            except KilnfmtError as error:
                self.trouble = error

    def key(self, artifact: Artifact) -> str:
        """The artifact's key, made the same from whichever folder the project was opened."""
        if artifact.id is not None:
            return artifact.key
        return f"{artifact.kind}@{relative(artifact.path, self.project.root)}"

    def is_approved(self, artifact: Artifact, digest: str) -> bool:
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

        def change(records: dict[str, Record], versions: dict[str, Any]) -> None:
            for artifact in approved:
                key, version = self.key(artifact), version_of(artifact)
                digest = version_digest(version)
                earlier = [d for d in records[key].digests if d != digest] if key in records else []
                path = relative(artifact.path, self.project.root)
                records[key] = Record(artifact.kind, artifact.id, artifact.name, path, [*earlier, digest])
                versions[digest] = version
            for key in records.keys() & seen_removed:
                records[key] = records[key]._replace(removal_seen=True)

        self._update(change)

    def revoke(self, keys: Iterable[str]) -> None:
        """Forget every approved version under these keys."""

        def change(records: dict[str, Record], versions: dict[str, Any]) -> None:
            for key in records.keys() & keys:
                del records[key]
            for digest in versions.keys() - {d for record in records.values() for d in record.digests}:
                del versions[digest]

        self._update(change)

    def _update(self, change: Callable[[dict[str, Record], dict[str, Any]], None]) -> None:
        from filelock import FileLock, Timeout

        if self.folder is None:
            raise KilnfmtError("only a project in a folder can be approved", "unpack or clone it first")
        try:
            os.makedirs(self.folder, mode=0o700, exist_ok=True)
            with FileLock(self._path("lock"), timeout=_LOCK_SECONDS):
                records = self._read_or_set_aside(APPROVALS, self._read_records)
                versions = self._read_or_set_aside(_VERSIONS, lambda: self._read(_VERSIONS, "versions"))
                self._remove_leftovers()
                before = len(versions)
                change(records, versions)
                writes = [(_VERSIONS, {"versions": versions}), (APPROVALS, {"records": records})]
                # Text arrives first and leaves last, so that a kill leaves no approval without its text.
                for name, content in writes if len(versions) >= before else reversed(writes):
                    self._write(name, content)
        except Timeout:
            raise KilnfmtError(
                f"{self.folder} stays locked", "end the other kilnfmt, then try again"
            ) from None
        except OSError as error:
            hint = "make that folder writable, or set KILNFMT_STATE_DIR to one that is"
            raise KilnfmtError(f"cannot write approvals to {self.folder}: {error.strerror}", hint) from error
        self.records, self._versions, self.trouble = records, versions, None

    def _remove_leftovers(self) -> None:
        """With the lock held, a half-written file can only be what a killed run left."""
        for name in os.listdir(self._path("")):
            if name.endswith(".tmp"):
                os.unlink(self._path(name))

    def _read_or_set_aside(self, name: str, read: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        try:
            return read()
        except _Damaged:
            os.replace(self._path(name), self._path(f"{name}.damaged-{os.urandom(4).hex()}"))
            return {}

    @cached_property
    def _versions(self) -> dict[str, Any]:
        try:
            return self._read(_VERSIONS, "versions") if self.folder else {}
        except KilnfmtError:
            return {}

    def _read_records(self) -> dict[str, Record]:
        try:
            records = {key: Record(*fields) for key, fields in self._read(APPROVALS, "records").items()}
        except TypeError:
            raise self._damaged(APPROVALS) from None
        return records

    def _read(self, name: str, section: str) -> dict[str, Any]:
        """A file is two lines of JSON: a header with the hash of the second line, and the content."""
        try:
            with open(self._path(name), "rb") as stream:
                head, body = stream.readline(), stream.read()
            header = json.loads(head)
            if header["version"] > FORMAT_VERSION:
                raise KilnfmtError(f"a newer kilnfmt wrote {self._path(name)}", "upgrade kilnfmt")
            if header["sha256"] != sha256(body).hexdigest():
                raise self._damaged(name)
            return dict(json.loads(body)[section])
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except OSError as error:
            message = f"cannot read the trust store {self._path(name)}: {error.strerror}"
            raise KilnfmtError(message, "check its permissions; until then nothing is trusted") from error
        except (ValueError, KeyError, TypeError, RecursionError):
            raise self._damaged(name) from None

    def _write(self, name: str, content: object) -> None:
        body = json.dumps(content, separators=(",", ":")).encode() + b"\n"
        header = {
            "version": FORMAT_VERSION,
            "project": self.project.location,
            "sha256": sha256(body).hexdigest(),
        }
        write_atomic(self._path(name), json.dumps(header).encode() + b"\n" + body, mode=0o600)

    def _path(self, name: str) -> str:
        return os.path.join(self.folder or "", name)

    def _damaged(self, name: str) -> _Damaged:
        return _Damaged(
            f"the trust store {self._path(name)} is damaged, so nothing here is trusted",
            "`kilnfmt trust` starts a new store and keeps this file beside it",
        )
