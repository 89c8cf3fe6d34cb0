"""What the hooks run. It imports nothing more unless the files or the approvals have changed."""

import os
import sys

from kilnfmt.cli import collect_garbage_seldom, restart_in_utf8, set_up_streams
from kilnfmt.core.fingerprint import Inputs
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.hooks.clean_states import PULL_RUNNING, is_known_quiet
from kilnfmt.jobs.hooks.health import guarded_top

_REWRITTEN = 3
"""The exit status on which hooks/mend.sh starts the hook again."""


def main() -> None:
    """Git starts a hook at the top of the checkout. Any exit status but 0 makes the script cry out.

    The argument is `mend`, or says when git changes the files: `now`, `perhaps` or `perhaps-later`.
    """
    restart_in_utf8()
    set_up_streams()
    collect_garbage_seldom()
    here = os.getcwd()
    when = "".join(sys.argv[1:2]) or "now"
    try:
        if when == "mend":
            from kilnfmt.jobs.hooks.install import mend

            is_rewritten, was_off = mend(here)
            if was_off:
                _look(here, "perhaps-later")
            sys.exit(_REWRITTEN if is_rewritten else 0)
        _look(here, when)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        from kilnfmt.report.terminal import print_error

        if os.environ.get("KILNFMT_DEBUG"):
            raise
        print_error(error if isinstance(error, KilnfmtError) else KilnfmtError(repr(error)))
        sys.exit(2)


def _look(here: str, when: str) -> None:
    root = guarded_top(here)
    if os.environ.get(PULL_RUNNING) == root:
        return
    is_stash = ".stash." in os.path.basename(os.environ.get("GIT_INDEX_FILE", ""))
    # A submodule that git has just cloned has no hooks yet.
    is_plain = when == "now" and not (is_stash or os.path.exists(os.path.join(root, ".gitmodules")))
    inputs = Inputs()
    if is_plain and is_known_quiet(root, inputs):
        return
    from kilnfmt.cli.alarm import HookRun

    if is_plain:
        HookRun(root, here).after_plain_change(inputs)
    else:
        HookRun(root, here).after_doubtful_change(when, inputs, is_stash=is_stash)
