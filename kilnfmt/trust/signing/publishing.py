"""Sign approvals or revocations, and write them into the project."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from kilnfmt.core.locks import require_editable
from kilnfmt.core.project import Project
from kilnfmt.core.transaction import transaction
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.checkouts import place_in_checkout
from kilnfmt.trees.repository import settings
from kilnfmt.trust.signing import keys
from kilnfmt.trust.signing.signatures import files_in, keys_behind, parsed
from kilnfmt.trust.signing.ssh import LITERAL, SshKeygen
from kilnfmt.trust.signing.statements import (
    APPROVES,
    FORMAT_VERSION,
    SOURCES,
    file_for,
    identities_of,
    message_of,
)

# A file for each item would give every hook half as many files again to read.
_PER_FILE = 100

Entry = Mapping[str, Any]


class SigningKey:
    """Made before anything is approved, so that a key which cannot be used changes nothing."""

    def __init__(self, project: Project, path: str | os.PathLike[str] | None) -> None:
        """With no `path`, the key is the one that git would sign with."""
        self._project = project
        self._root = project.location or ""
        require_editable(self._root)
        self._ssh = SshKeygen(self._root)
        if path is None:
            self._key, setting = keys.configured_key(self._root)
            source = f", which git's {setting} names,"
        else:
            self._key, source = os.path.abspath(os.path.expanduser(path)), ""
        self._program = keys.signing_program(self._root)
        if (fingerprint := self._ssh.fingerprint_of(self._key)) is None:
            is_there = self._key.startswith(LITERAL) or os.path.exists(self._key)
            fault = "is not an SSH key" if is_there else "is no file"
            raise KilnfmtError(f"{self._key}{source} {fault}", "give an SSH key with --key FILE")
        self._fingerprint = fingerprint

    def publish(self, verb: str, entries: Sequence[Entry]) -> tuple[list[Entry], list[str]]:
        """Sign those that this key has not signed yet. Gives them, and the files written."""
        identities = identities_of(self._project)
        done = self._signed_before(verb, identities)
        new = [entry for entry in entries if _subject(verb, entry) not in done]
        if not new:
            return [], []
        head = {
            "version": FORMAT_VERSION,
            "format": self._project.format.name,
            "project": identities[0],
            "folder": place_in_checkout(self._root),
            "by": self._setting("user.email") or self._setting("user.name") or "",
            "key": self._fingerprint,
            "date": datetime.now(UTC).isoformat(timespec="milliseconds"),
        }
        statements = [
            head | {verb: new[start : start + _PER_FILE]} for start in range(0, len(new), _PER_FILE)
        ]
        signatures = self._sign(list(map(message_of, statements)))
        keys.note_own_key(self._root, self._fingerprint)
        written = dict(map(file_for, statements, signatures))
        with transaction(self._root, self._project.format.staging_in) as change:
            for path, data in written.items():
                change.write(path, data)
        return new, [os.path.join(self._root, *path.split("/")) for path in written]

    def _signed_before(self, verb: str, identities: list[str]) -> set[tuple[object, ...]]:
        files = [
            file
            for file in parsed(self._project, files_in(self._project, []), [])
            if file.statement.fields.get("key") == self._fingerprint
            and file.statement.fields["project"] == identities[0]
        ]
        subjects: set[tuple[object, ...]] = set()
        for file, key in zip(files, keys_behind(self._project, files), strict=True):
            if key == self._fingerprint:
                subjects.update(_subject(verb, entry) for entry in file.statement.fields.get(verb, ()))
        return subjects

    def _sign(self, messages: Sequence[bytes]) -> list[str]:
        if self._program is None:
            return self._ssh.sign(self._key, messages)
        return [self._ssh.sign_with(self._program, self._key, message) for message in messages]

    def _setting(self, name: str) -> str | None:
        values = settings(self._root, name)
        return values[-1].value if values else None


def _subject(verb: str, entry: Entry) -> tuple[object, ...]:
    """An approval is of one item's version. A revocation is of the version, whatever holds it."""
    if verb != APPROVES:
        return (entry["digest"],)
    return entry["digest"], entry.get("id") or entry["path"], *entry.get(SOURCES, ())
