"""Sign approvals or revocations, and write them into the project."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from tempfile import TemporaryDirectory
from typing import Any

from kilnfmt.core.locks import require_editable
from kilnfmt.core.project import Project
from kilnfmt.core.transaction import transaction
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.checkouts import checkout_around, place_in_checkout
from kilnfmt.trees.repository import settings
from kilnfmt.trust.signing.signatures import files_in, keys_behind, parsed
from kilnfmt.trust.signing.ssh import SshKeygen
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
        """With no `path`, the key is git's `user.signingkey`."""
        self._project = project
        self._root = project.location or ""
        require_editable(self._root)
        self._ssh = SshKeygen(self._root)
        self._key = self._configured() if path is None else os.path.abspath(os.path.expanduser(path))
        with self._key_file() as file:
            self._fingerprint = self._ssh.fingerprint_of_file(file) if os.path.isfile(file) else None
        if self._fingerprint is None:
            source = "" if path else ", which git's user.signingkey names,"
            fault = "is not an SSH key" if os.path.exists(self._key) else "is no file"
            raise KilnfmtError(f"{self._key}{source} {fault}", "give an SSH key with --key FILE")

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
        with self._key_file() as file:
            signatures = self._ssh.sign(file, list(map(message_of, statements)))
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

    def _configured(self) -> str:
        if not (value := self._setting("user.signingkey")):
            hint = (
                "give one with --key FILE, or set it: git config --global user.signingkey ~/.ssh/id_ed25519"
            )
            raise KilnfmtError("there is no key to sign with, as git's user.signingkey is not set", hint)
        if value.startswith(("key::", "ssh-")):
            return f"key::{value.removeprefix('key::')}"
        return os.path.join(checkout_around(self._root) or self._root, value)

    def _setting(self, name: str) -> str | None:
        values = settings(self._root, name)
        return values[-1].value if values else None

    @contextmanager
    def _key_file(self) -> Iterator[str]:
        """Git also takes a public key written out in the setting, whose private half is in ssh-agent."""
        if not self._key.startswith("key::"):
            yield self._key
            return
        with TemporaryDirectory(prefix="kilnfmt-") as folder:
            with open(path := os.path.join(folder, "key.pub"), "wb") as stream:
                stream.write(os.fsencode(self._key.removeprefix("key::")) + b"\n")
            yield path


def _subject(verb: str, entry: Entry) -> tuple[object, ...]:
    """An approval is of one item's version. A revocation is of the version, whatever holds it."""
    if verb != APPROVES:
        return (entry["digest"],)
    return entry["digest"], entry.get("id") or entry["path"], *entry.get(SOURCES, ())
