"""The signed files under `.kilnfmt/`. docs/approvals.md describes the format."""

from __future__ import annotations

import json
import os
from hashlib import sha256
from typing import Any, NamedTuple

from kilnfmt import limits
from kilnfmt.core.decoding import Refused, decode_leniently, parse_object
from kilnfmt.core.project import Project
from kilnfmt.trees.checkouts import checkout_around, place_in_checkout
from kilnfmt.trust.store import Record

FORMAT_VERSION = 1
APPROVES = "approves"
REVOKES = "revokes"
FOLDERS = {APPROVES: ".kilnfmt/approvals", REVOKES: ".kilnfmt/revocations"}
SUFFIX = ".json"
SOURCES = "from"
"""In an approval of a mechanical rewrite, the key of the digests that it was made from."""


class Malformed(Exception):
    """Its text continues a sentence about the file."""


class Statement(NamedTuple):
    """What a file says. Until its signature is verified, anybody may have written it."""

    fields: dict[str, Any]
    """All that the signature covers."""
    signature: bytes
    approves: list[Record]
    revokes: list[str]

    @property
    def message(self) -> bytes:
        return message_of(self.fields)


def message_of(fields: dict[str, Any]) -> bytes:
    """The values are signed, not the file's bytes, which git's line ends or a formatter may change."""
    return json.dumps(fields, sort_keys=True, separators=(",", ":")).encode()


def entry_for(record: Record) -> dict[str, str | None]:
    kind, id, name, path, (digest,), _ = record
    return {"name": name, "kind": kind, "id": id, "path": path, "digest": digest}


def file_for(fields: dict[str, Any], signature: str) -> tuple[str, bytes]:
    """Its path in the project, and its content. No two signatures share a name, so none ever conflict."""
    verb = APPROVES if APPROVES in fields else REVOKES
    listed = {verb: fields[verb], "signature": signature.split("\n")[:-1]}
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items() if key != verb]
    for key, values in listed.items():
        lines.append(f'  "{key}": [\n' + ",\n".join(f"    {json.dumps(v)}" for v in values) + "\n  ]")
    name = f"{fields['date'][:10]}-{sha256(signature.encode()).hexdigest()[:16]}{SUFFIX}"
    return f"{FOLDERS[verb]}/{name}", ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def parse(data: bytes) -> Statement:
    if len(data) > limits.SIGNED_FILE_BYTES:
        raise Malformed(f"is larger than {limits.SIGNED_FILE_BYTES >> 20} MiB")
    try:
        fields = parse_object("it", decode_leniently("it", data))
    except Refused as refusal:
        raise Malformed(refusal.problem.message.removeprefix("it ")) from None
    version = fields.get("version")
    if type(version) is int and version > FORMAT_VERSION:
        raise Malformed(f"has version {version}, so it needs a newer kilnfmt")
    lines = fields.pop("signature", None)
    has_texts = all(isinstance(fields.get(key), str) for key in ("format", "project", "by", "date"))
    if version != FORMAT_VERSION or not has_texts or not _are_texts(lines):
        raise Malformed("lacks its version, format, project, signer, date or signature")
    signature = "".join(f"{line}\n" for line in lines).encode(errors="replace")
    approves = _entries(fields.get(APPROVES, []))
    revokes = _entries(fields.get(REVOKES, []))
    return Statement(fields, signature, list(map(_record, approves)), [entry["digest"] for entry in revokes])


def _entries(listed: Any) -> list[dict[str, Any]]:
    if not isinstance(listed, list) or not all(
        isinstance(entry, dict) and isinstance(entry.get("digest"), str) for entry in listed
    ):
        raise Malformed("has an entry without a digest")
    if not all(_are_texts(entry.get(SOURCES, [])) for entry in listed):
        raise Malformed(f"has an entry whose `{SOURCES}` is no list of digests")
    return listed


def _record(entry: dict[str, Any]) -> Record:
    kind = entry.get("kind")
    id = entry.get("id")
    name = entry.get("name")
    path = entry.get("path")
    if (
        isinstance(kind, str)
        and isinstance(name, str)
        and isinstance(path, str)
        and isinstance(id, str | None)
    ):
        return Record(kind, id, name, path, [entry["digest"]])
    raise Malformed("has an entry without its kind, id, name or path")


def _are_texts(values: Any) -> bool:
    return isinstance(values, list) and all(isinstance(value, str) for value in values)


def identities_of(project: Project) -> list[str]:
    """What a signature calls it: the same in every clone, and in no other project. The first is preferred."""
    if project.format.identify and (id := project.format.identify(project)):
        return [f"id {id}"]
    location = project.location or ""
    by_folder = f"folder {os.path.basename(location)}"
    if top := checkout_around(location):
        from kilnfmt.trees.history import first_commit

        if commit := first_commit(top):
            return [f"git {commit} {place_in_checkout(location) or '.'}", by_folder]
    return [by_folder]
