"""What an approval is given to."""

import json
from collections.abc import Mapping
from hashlib import sha256
from typing import Any, NamedTuple

from kilnfmt.core.model import Artifact

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


class Version(NamedTuple):
    """All that the digest covers. The store keeps it, so that a diff needs no git history."""

    kind: str
    behaviour: Mapping[str, Any]
    code: Mapping[str, str]
    """Each source's text by its name, with CRLF as LF."""


def version_of(artifact: Artifact) -> Version:
    code = {source.name: source.text.replace("\r\n", "\n") for source in artifact.sources}
    return Version(artifact.kind, artifact.behaviour, code)


def digest_of(artifact: Artifact) -> str:
    """SHA-256 of the artifact's version, as canonical JSON. Stored approvals depend on this recipe."""
    return files_digest(artifact) if artifact.problems else version_digest(version_of(artifact))


def files_digest(artifact: Artifact) -> str:
    """For what has no version. Never equal to an approved digest, and it changes as the files do."""
    files = sorted(sha256(data).hexdigest() for data in artifact.files.values())
    return sha256(_canonical(["unreadable", artifact.path, files]).encode()).hexdigest()


def version_digest(version: Version) -> str:
    return sha256(_canonical(version).encode()).hexdigest()
