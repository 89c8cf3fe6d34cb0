"""The warning that every command gives in a checkout whose hooks no longer run."""

import os
from collections.abc import Sequence

from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.hooks.health import is_installed, is_untouched
from kilnfmt.report.terminal import print_error
from kilnfmt.trees.checkouts import checkout_around

_MOST_PATHS = 8


def warn_of_lost_hooks(arguments: Sequence[str]) -> None:
    """For the current checkout, and those of the paths among a command's arguments."""
    paths = [path for path in (".", *arguments[:_MOST_PATHS]) if os.path.exists(path)]
    try:
        checkouts = dict.fromkeys(checkout_around(path) for path in paths)
    except OSError:  # The current folder has been deleted.
        return
    for top in checkouts:
        if top and (trouble := _trouble(top)):
            print_error(trouble, "warning")


def _trouble(top: str) -> KilnfmtError | None:
    try:
        if not is_installed(top) or is_untouched(top):
            return None
        from kilnfmt.jobs.hooks.install import silent_hooks

        silent, remedy = silent_hooks(top)
    except (OSError, KilnfmtError):
        return None  # Git itself cannot work here, and says why.
    if not silent:
        return None
    return KilnfmtError(
        f"git no longer runs kilnfmt's {', '.join(silent)} in {top}, so code can come and go unchecked",
        f"run `{remedy}` there, or `kilnfmt uninstall` if that is what you want",
    )
