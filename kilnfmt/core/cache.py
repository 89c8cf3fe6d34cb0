"""The two caches: a result under a fingerprint of all that was read, and a value under a content hash.

Both only ever save time. What is damaged, outdated or cannot be written is simply worked out again.
Each lives in a `SealedFile`. One that says whether signatures count, or that the alarm may stay silent,
comes from `state_file`. The others come from `CacheFolder`.

Most runs of the sync hooks end here, so this imports no more than `core.fingerprint` does.
"""

import marshal
import os
import sys
from hashlib import sha256

from kilnfmt import limits
from kilnfmt.core.fingerprint import Inputs
from kilnfmt.core.paths import cache_folder, note_path
from kilnfmt.errors import KilnfmtError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Hashable
    from typing import Any

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_CHECKERS = ("mypy", "ruff", "pydantic", "jsonschema", "tree_sitter", "httpx", "types_")
_ABANDONED_SECONDS = 24 * 3600
_UNUSED_SECONDS = 30 * 24 * 3600
_OWN_FILES: list[object] = []


class SealedFile:
    """A value of built-in types behind a checksum. If damaged or from another `salt`, it is absent."""

    def __init__(self, path: str, salt: bytes) -> None:
        self._path = path
        # The same bytes are other names in another encoding.
        self._salt = salt + sys.getfilesystemencoding().encode()

    def load(self) -> "Any":
        """None if it is absent."""
        try:
            with open(self._path, "rb") as stream:
                checksum = stream.read(32)
                data = stream.read()
        except OSError:
            return None
        return marshal.loads(data) if checksum == self._checksum(data) else None

    def store(self, value: "Any") -> None:
        from contextlib import suppress

        from kilnfmt.core.writing import write_atomic

        data = marshal.dumps(value)
        with suppress(KilnfmtError):
            write_atomic(self._path, self._checksum(data) + data, mode=0o600, sync=False)

    def _checksum(self, data: bytes) -> bytes:
        return sha256(self._salt + data).digest()


class ResultCache:
    """The last `size` results of a job, each under the fingerprint of what the job had read."""

    def __init__(self, file: SealedFile, size: int = 1) -> None:
        self._file = file
        self._size = size

    def get(self, inputs: Inputs) -> "Any":
        """The result for inputs that were, byte for byte, as these are now. None if there is none."""
        for fingerprint, result in self._file.load() or ():
            if inputs.matches(fingerprint):
                return result
        return None

    def put(self, inputs: Inputs, result: object) -> None:
        """Does nothing if the result rests on more than `inputs` has recorded."""
        fingerprint = inputs.fingerprint()
        if not inputs.is_cacheable:
            return
        entries = [(fingerprint, result)]
        if self._size > 1:
            entries += self._file.load() or ()
        self._file.store(entries[: self._size])


class ValueCache:
    """Values under keys that are hashes of all they were worked out from. With no `file`, it is in memory."""

    def __init__(self, file: SealedFile | None) -> None:
        self._file = file
        self._values: dict[Hashable, Any] = (file and file.load()) or {}
        """In the order of their last use."""
        self.needs_saving = False

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, key: "Hashable") -> bool:
        return key in self._values

    def get(self, key: "Hashable") -> "Any":
        """None if there is no such key."""
        if key not in self._values:
            return None
        value = self._values[key] = self._values.pop(key)
        return value

    def latest(self) -> "tuple[Any, Any] | None":
        """The key and the value that were used last, for work that can build on an earlier value."""
        return next(reversed(self._values.items()), None)

    def put(self, key: "Hashable", value: object) -> None:
        self._values.pop(key, None)
        self._values[key] = value
        self.needs_saving = self._file is not None

    def save(self, most: int | None = None) -> None:
        """Write the `most` values that were used last, or all. Does nothing unless one has been put."""
        if self._file is None or not self.needs_saving:
            return
        values = self._values
        if most is not None and len(values) > most:
            values = dict(list(values.items())[len(values) - most :])
        self._file.store(values)
        self.needs_saving = False


def state_file(checkout: str, name: str, salt: str) -> SealedFile:
    """A cache's file in the state folder, beside the approvals."""
    return SealedFile(note_path(checkout, name), salt.encode())


class CacheFolder:
    """The user's cache folder. Its files are sealed to this installation of kilnfmt and the checkers."""

    def __init__(self) -> None:
        self._folder = cache_folder()
        self._salt = _installation()

    def file(self, name: str) -> SealedFile:
        key = sha256(os.fsencode(name))
        path = os.path.join(self._folder, "results", key.hexdigest()[:32])
        return SealedFile(path, self._salt + key.digest())

    def mypy_folder(self) -> str | None:
        """Where mypy may keep what it has read of libraries, if anywhere."""
        folder = os.path.join(self._folder, "mypy")
        try:
            os.makedirs(folder, exist_ok=True)
        except OSError:
            return None
        return folder if os.access(folder, os.W_OK) else None

    def prune(self) -> None:
        """Drop the oldest files beyond the limits, mypy's unused folders, and what killed runs left there."""
        from contextlib import suppress

        with suppress(OSError):
            self._prune_results()
        with suppress(OSError):
            self._prune_mypy()

    def _prune_results(self) -> None:
        with os.scandir(os.path.join(self._folder, "results")) as listing:
            newest_first = sorted(listing, key=lambda entry: -entry.stat().st_mtime)
        total = 0
        for count, entry in enumerate(newest_first):
            total += entry.stat().st_size
            if count >= limits.CACHE_FILES or total > limits.CACHE_BYTES:
                os.unlink(entry.path)

    def _prune_mypy(self) -> None:
        import glob
        import shutil
        import time

        for pattern, seconds in (("mypy-*", _UNUSED_SECONDS), ("mypy*/*/_kilnfmt_*", _ABANDONED_SECONDS)):
            for path in glob.glob(os.path.join(glob.escape(self._folder), pattern)):
                if os.path.getmtime(path) < time.time() - seconds:
                    shutil.rmtree(path)


def _installation() -> bytes:
    """Changes with Python, with any checker's version, and with kilnfmt's own code.

    Folder listings give the versions, because importing importlib.metadata takes as long as a cached check.
    """
    facts: list[object] = [sys.version, sys.platform]
    for folder in sys.path:
        try:
            names = os.listdir(folder)
        except OSError:
            continue
        facts += sorted(name for name in names if name.startswith(_CHECKERS) and "-" in name)
    return sha256(ascii(facts + _own_files()).encode()).digest()


def _own_files() -> list[object]:
    """Listed once, as the code is loaded once."""
    if _OWN_FILES:
        return _OWN_FILES
    facts: list[object] = []
    pending = [_PACKAGE]
    for folder in pending:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name.endswith(".py"):
                facts.append((entry.name, entry.stat().st_size, entry.stat().st_mtime_ns))
            elif entry.is_dir() and entry.name != "__pycache__":
                pending.append(entry.path)
    _OWN_FILES[:] = facts
    return facts
