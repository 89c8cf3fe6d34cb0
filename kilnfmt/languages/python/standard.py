"""Which modules each version of Python comes with, whichever version is running."""

import os
import re
import sys
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from kilnfmt.errors import KilnfmtError

Version = tuple[int, int]

VERSIONS = tuple((3, minor) for minor in range(10, 16))
"""Those that both ruff and mypy can check for."""
RUNNING: Version = (sys.version_info.major, sys.version_info.minor)

# Typeshed lists these for the sake of type checkers.
_NOT_STANDARD = ("_typeshed", "typing_extensions")


class Lifetime(NamedTuple):
    first: Version
    last: Version | None

    def includes(self, version: Version) -> bool:
        return self.first <= version <= (self.last or version)


def dotted(version: Version) -> str:
    return "{}.{}".format(*version)


@cache
def standard_modules(version: Version) -> frozenset[str]:
    """What `sys.stdlib_module_names` is to that version: top-level names, of every platform."""
    return frozenset(name for name, life in lifetimes().items() if "." not in name and life.includes(version))


def typeshed() -> str:
    """The folder of the standard library's stubs, as mypy brings them."""
    from importlib.util import find_spec

    mypy = find_spec("mypy")
    if mypy is None or mypy.origin is None:
        raise KilnfmtError("mypy is not installed", "reinstall kilnfmt")
    return os.path.join(os.path.dirname(mypy.origin), "typeshed", "stdlib")


@cache
def lifetimes() -> Mapping[str, Lifetime]:
    """Of each standard module, and of each submodule that came or went apart from its parent."""
    with open(os.path.join(typeshed(), "VERSIONS"), "rb") as stream:
        rows = re.findall(r"^([\w.]+): 3\.(\d+)-(?:3\.(\d+))?", stream.read().decode(), re.MULTILINE)
    # Typeshed leaves out IDLE and many private modules.
    return dict.fromkeys(sys.stdlib_module_names, Lifetime((3, 0), None)) | {
        name: Lifetime((3, int(first)), (3, int(last)) if last else None)
        for name, first, last in rows
        if name not in _NOT_STANDARD
    }
