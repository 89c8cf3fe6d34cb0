"""Check that the checkout's code which a child reads from the disk is still what passed the gate."""

import os
import sys
from collections.abc import Mapping
from hashlib import file_digest, sha256
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any

from . import STARTS_A_PROGRAM

Hashes = Mapping[str, str | None]
"""The SHA-256 of each file, by its absolute path. None where there must be no file."""


class ChangedOnDisk(Exception):
    """No ImportError or OSError, for which tools have fallbacks."""

    def __init__(self, path: str) -> None:
        super().__init__(f"{path} has changed since kilnfmt read it, so it was not run")


def compare(expected: Hashes) -> None:
    for path, digest in expected.items():
        if _hash_of(path) != digest:
            raise ChangedOnDisk(path)


def compare_on_use(expected: Hashes) -> None:
    """From now on, compare a module as it is imported, and every file as a program is started."""
    by_real_path = {os.path.realpath(path): digest for path, digest in expected.items()}
    usual_code = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        path = os.path.realpath(loader.path)
        if path not in by_real_path:
            return usual_code(loader, name)
        # These very bytes are compiled. Nobody has read what lies in __pycache__.
        source = loader.get_data(path)
        if sha256(source).hexdigest() != by_real_path[path]:
            raise ChangedOnDisk(path)
        return loader.source_to_code(source, loader.path)

    def watch(event: str, _arguments: tuple[Any, ...]) -> None:
        if event in STARTS_A_PROGRAM:
            compare(expected)

    SourceFileLoader.get_code = get_code  # type: ignore[assignment, method-assign]
    sys.addaudithook(watch)


def _hash_of(path: str) -> str | None:
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            return file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"
