"""A file of the state folder is two lines of JSON: a header with the second line's hash, and the content."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, TypeVar

from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError

_T = TypeVar("_T")

_LOCK_SECONDS = 120


class _Damaged(KilnfmtError):
    """The file is there, but is not what kilnfmt wrote."""


def name_for(location: str) -> str:
    """What the state folder calls the project or the checkout at this real path."""
    return sha256(os.fsencode(os.path.normcase(location))).hexdigest()[:32]


def read(path: str, parse: Callable[[dict[str, Any]], _T], version: int = 1) -> _T:
    """`parse` is given the content, which for a missing file is empty. It reads up to `version`."""
    try:
        with open(path, "rb") as stream:
            head = stream.readline()
            body = stream.read()
        header = json.loads(head)
        if header["version"] > version:
            raise KilnfmtError(f"a newer kilnfmt wrote {path}", "upgrade kilnfmt")
        if header["sha256"] != sha256(body).hexdigest():
            raise ValueError
        return parse(json.loads(body))
    except (FileNotFoundError, NotADirectoryError):
        return parse({})
    except OSError as error:
        message = f"cannot read the trust store {path}: {error.strerror}"
        raise KilnfmtError(message, "check its permissions; until then nothing is trusted") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise _Damaged(
            f"the trust store {path} is damaged, so nothing here is trusted",
            "`kilnfmt trust` starts a new store and keeps this file beside it",
        ) from None


def read_or_set_aside(path: str, parse: Callable[[dict[str, Any]], _T], version: int = 1) -> _T:
    """For a writer that holds the lock."""
    try:
        return read(path, parse, version)
    except _Damaged:
        os.replace(path, f"{path}.damaged-{os.urandom(4).hex()}")
        return parse({})


def write(path: str, location: str, content: object, version: int = 1) -> None:
    body = json.dumps(content, separators=(",", ":")).encode() + b"\n"
    header = {"version": version, "project": location, "sha256": sha256(body).hexdigest()}
    write_atomic(path, json.dumps(header).encode() + b"\n" + body, mode=0o600)


@contextmanager
def changing(folder: str) -> Iterator[None]:
    """Be the only writer of the files in `folder`."""
    from filelock import FileLock, Timeout

    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        with FileLock(os.path.join(folder, "lock"), timeout=_LOCK_SECONDS):
            # With the lock held, a half-written file can only be what a killed run left.
            for name in os.listdir(folder):
                if name.endswith(".tmp"):
                    os.unlink(os.path.join(folder, name))
            yield
    except Timeout:
        raise KilnfmtError(f"{folder} stays locked", "end the other kilnfmt, then try again") from None
    except OSError as error:
        hint = "make that folder writable, or set KILNFMT_STATE_DIR to one that is"
        raise KilnfmtError(f"cannot write approvals to {folder}: {error.strerror}", hint) from error
