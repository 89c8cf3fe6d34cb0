"""The warning that every command gives in a checkout whose hooks no longer run."""

import os
from collections.abc import Sequence

from kilnfmt.report.terminal import print_error
from kilnfmt.sync.health import hooks_trouble
from kilnfmt.trees.checkouts import checkout_around

_MOST_PATHS = 8


def warn_of_lost_hooks(arguments: Sequence[str]) -> None:
    """For the current checkout, and those of the paths among a command's arguments."""
    try:
        tops = dict.fromkeys(map(checkout_around, filter(os.path.exists, [".", *arguments[:_MOST_PATHS]])))
    except OSError:  # The current folder has been deleted.
        return
    for trouble in filter(None, map(hooks_trouble, filter(None, tops))):
        print_error(trouble, "warning")
