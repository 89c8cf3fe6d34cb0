"""The record, in DEST, of where each migrated item came from and what it held then.

It lets an update tell which side has changed a part: a file, or one key of the metadata.
"""

import json
import os
import re
from collections.abc import Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from kilnfmt.core.decoding import Refused, decode_leniently, parse_object
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.remote import without_credentials

FILE, VERSION = "kilnfmt-sources.json", 1
# 20,000 tools take 12 MiB.
_MOST_BYTES = 256 * 1024 * 1024
_NESTED = "properties"


class Origin(NamedTuple):
    source: str
    """A URL, or a path as seen from DEST."""
    source_id: str | None
    digest: str
    """The item's digest in the source."""
    files: Mapping[str, str]
    """The mark of each file but the metadata, by its name."""
    metadata: Mapping[str, str]
    """The mark of each of `keys_of`."""


def read_origins(root: Path) -> dict[str, Origin]:
    """By each item's key in DEST."""
    path = root / FILE
    if not os.path.lexists(path):
        return {}
    hint = "restore it from git, or delete it: --update then takes all that differs from the source"
    if not path.is_file() or path.stat().st_size > _MOST_BYTES:
        raise KilnfmtError(f"{path} is not a file of at most {_MOST_BYTES >> 20} MiB", hint)
    try:
        document = parse_object(str(path), decode_leniently(str(path), path.read_bytes()))
        if document["version"] > VERSION:
            raise KilnfmtError(f"a newer kilnfmt wrote {path}", "upgrade kilnfmt")
        origins = {
            key: Origin(*(item[field] for field in Origin._fields)) for key, item in document["items"].items()
        }
        return {key: o._replace(files=dict(o.files), metadata=dict(o.metadata)) for key, o in origins.items()}
    except Refused as refusal:
        raise KilnfmtError(refusal.message, hint) from None
    except (KeyError, TypeError, AttributeError, ValueError):
        raise KilnfmtError(f"{path} is not a record of migrated items", hint) from None


def serialised(origins: Mapping[str, Origin]) -> bytes:
    """A line for each item, so that git can merge two teammates' migrations."""
    lines = [
        f"    {json.dumps(key)}: {json.dumps(origins[key]._asdict(), sort_keys=True)}"
        for key in sorted(origins)
    ]
    return ('{\n  "version": %d,\n  "items": {\n%s\n  }\n}\n' % (VERSION, ",\n".join(lines))).encode()  # noqa: UP031


def source_name(given: str, location: str | None, dest: Path) -> str:
    """The record is committed, so it holds neither credentials nor this machine's folders."""
    path = location or re.sub(r"^file://", "", given)
    if location or os.path.lexists(path):
        try:
            return os.path.relpath(os.path.realpath(path), os.path.realpath(dest)).replace(os.sep, "/")
        except ValueError:  # On another Windows drive.
            return os.path.basename(path)
    return re.sub(r"\?[^#]*", "", re.sub(r"(://[^/:@]*):[^/]*@", r"\1@", without_credentials(given)))


def keys_of(data: Mapping[str, Any]) -> dict[str, Any]:
    """The metadata's values, with each of a server's properties as one of its own."""
    if not isinstance(nested := data.get(_NESTED), dict):
        return dict(data)
    own = {key: value for key, value in data.items() if key != _NESTED}
    return own | {f"{_NESTED}.{key}": value for key, value in nested.items()}


def with_key(data: Mapping[str, Any], key: str, other: Mapping[str, Any]) -> dict[str, Any]:
    """`data`, with one of `keys_of` as `other` has or lacks it."""
    outer, _, inner = key.partition(".")
    if inner and outer == _NESTED and isinstance(data.get(outer), dict):
        theirs = other[outer] if isinstance(other.get(outer), dict) else {}
        return {**data, outer: with_key(data[outer], inner, theirs)}
    return {**data, key: other[key]} if key in other else {k: v for k, v in data.items() if k != key}


def marks(parts: Mapping[str, Any]) -> dict[str, str]:
    """A short hash of each part."""
    encoded = {
        n: lf(p) if isinstance(p, bytes) else json.dumps(p, sort_keys=True).encode() for n, p in parts.items()
    }
    return {name: sha256(data).hexdigest()[:16] for name, data in encoded.items()}


def lf(content: bytes) -> bytes:
    """Git changes the line ends of text from one checkout to another."""
    return content if b"\0" in content else content.replace(b"\r\n", b"\n")
