"""Remember the last few states in which a checkout held nothing unapproved.

Most runs of the hook end here, so this imports no more than `core.fingerprint` does.
"""

import os

from kilnfmt import __file__ as _package_file
from kilnfmt import __version__
from kilnfmt.core.cache import ResultCache, state_file
from kilnfmt.core.fingerprint import Inputs

PULL_RUNNING = "KILNFMT_PULL_RUNNING"
"""`pull` names its checkout in this variable, and raises the alarm itself once approvals are recorded."""

_LAYOUT = 2  # Of a fingerprint.
_KEPT = 4  # Enough to switch between a few branches; each further one slows a miss.


def is_known_quiet(root: str, inputs: Inputs | None = None) -> bool:
    """Whether the checkout and the approvals are, byte for byte, as in a run that found nothing.

    What is read stays in `inputs`, for a scan that follows at once.
    """
    return _cache(root).get(inputs or Inputs()) is not None


def remember_quiet(root: str, inputs: Inputs) -> None:
    _cache(root).put(inputs, True)


def _cache(root: str) -> ResultCache:
    # Another kilnfmt may read more, and two builds from git can share a version number.
    stamp = f"{__version__} {_LAYOUT} {os.stat(_package_file).st_mtime_ns} {root!a}"
    return ResultCache(state_file(root, "quiet", stamp), _KEPT)
