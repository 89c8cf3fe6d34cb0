"""Keep results under keys made from content. Sizes and mtimes of a project's files are never used.

The cache only ever saves time: an entry that is damaged or cannot be written is simply worked out again.
"""

import contextlib
import os
import sys
from hashlib import sha256

from kilnfmt import limits
from kilnfmt.core.fingerprint import SealedFile
from kilnfmt.core.paths import cache_folder

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_JUDGES = ("mypy", "ruff", "pydantic", "jsonschema", "tree_sitter", "httpx", "types_")
_ABANDONED_SECONDS = 24 * 3600


class Cache:
    def __init__(self) -> None:
        self.folder = cache_folder()
        self._salt = _installation()

    def file(self, name: str) -> SealedFile:
        key = sha256(os.fsencode(name))
        return SealedFile(
            os.path.join(self.folder, "results", key.hexdigest()[:32]), self._salt + key.digest()
        )

    def mypy_folder(self) -> str | None:
        """Where mypy may keep what it has read of libraries, if anywhere."""
        folder = os.path.join(self.folder, "mypy")
        with contextlib.suppress(OSError):
            os.makedirs(folder, exist_ok=True)
        return folder if os.path.isdir(folder) and os.access(folder, os.W_OK) else None

    def prune(self) -> None:
        """Drop the oldest entries beyond the limits, and what killed runs left in mypy's folder."""
        with contextlib.suppress(OSError):
            with os.scandir(os.path.join(self.folder, "results")) as listing:
                entries = [(entry.stat(), entry.path) for entry in listing]
            total = 0
            for count, (status, path) in enumerate(sorted(entries, key=lambda entry: -entry[0].st_mtime)):
                total += status.st_size
                if count >= limits.CACHE_FILES or total > limits.CACHE_BYTES:
                    os.unlink(path)
        with contextlib.suppress(OSError):
            import glob
            import shutil
            import time

            for path in glob.glob(os.path.join(glob.escape(self.folder), "mypy", "*", "_kilnfmt_*")):
                if os.path.getmtime(path) < time.time() - _ABANDONED_SECONDS:
                    shutil.rmtree(path)


def _installation() -> bytes:
    """Changes with Python, with any checker's version, and with kilnfmt's own code.

    Folder listings give the versions, because importing importlib.metadata takes as long as a cached check.
    """
    facts: list[object] = [sys.version, sys.platform]
    for folder in sys.path:
        with contextlib.suppress(OSError):
            facts += sorted(name for name in os.listdir(folder) if name.startswith(_JUDGES) and "-" in name)
    pending = [_PACKAGE]
    for folder in pending:
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name.endswith(".py"):
                facts.append((entry.name, entry.stat().st_size, entry.stat().st_mtime_ns))
            elif entry.is_dir() and entry.name != "__pycache__":
                pending.append(entry.path)
    return sha256(ascii(facts).encode()).digest()
