"""Find the programs that kilnfmt starts. A bare name would let a project supply its own."""

import os
import sys
from collections.abc import Iterator, Sequence

from kilnfmt.trees.checkouts import checkout_around


def find_program(name: str, near: str = ".", *, suffixes: Sequence[str] = (".exe",)) -> str | None:
    """The first program of this name that is outside the current checkout, and outside that of `near`."""
    barred = tuple(filter(None, map(_checkout_prefix, (near, "."))))
    for path in programs_on_path(name, suffixes):
        if not any(_prefix(place).startswith(barred) for place in (os.path.dirname(path), path)):
            return path
    return None


def programs_on_path(name: str, suffixes: Sequence[str] = (".exe",)) -> Iterator[str]:
    """Their absolute paths. `suffixes` are those that the name may lack on Windows.

    Windows itself would look in the current folder first, as any system does for a relative folder of PATH.
    """
    names = [name + suffix for suffix in suffixes] if sys.platform == "win32" else [name]
    for folder in os.get_exec_path():
        for each in names:
            path = os.path.join(folder, each)
            if os.path.isabs(path) and os.path.isfile(path) and os.access(path, os.X_OK):
                yield path


def _checkout_prefix(path: str) -> str | None:
    try:
        top = checkout_around(path)
    except OSError:  # The current folder has been deleted.
        return None
    # Settings are often kept in a checkout of the home folder, and a user's own programs lie below it.
    if top is None or _prefix(os.path.expanduser("~")).startswith(_prefix(top)):
        return None
    return _prefix(top)


def _prefix(path: str) -> str:
    return os.path.normcase(os.path.join(os.path.realpath(path), ""))
