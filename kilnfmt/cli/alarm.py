"""A hook's alarm: when to look, and what to print."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import partial

from kilnfmt.core.fingerprint import Inputs
from kilnfmt.jobs.hooks.clean_states import is_known_quiet
from kilnfmt.jobs.hooks.deferred_check import after
from kilnfmt.jobs.hooks.processes import Process, gits_above

# These change files, and yet tell post-index-change that they have not.
_UNDERSTATING = ("sparse-checkout", "apply", "checkout", "checkout-index")
# These go on changing files after their last hook.
_LATE = ("am", "stash", "read-tree")


def sound(root: str, here: str, when: str, inputs: Inputs, *, is_stash: bool, is_plain: bool) -> None:
    """`here` is `root`, or the submodule whose hook this is. With `is_plain`, the fingerprint has failed."""
    gits = gits_above()
    commands = [git.command for git in gits or ()]

    def wait() -> bool:
        return bool(gits) and after((gits or [])[-1], root, partial(_last_look, root, gits))

    has_submodules = os.path.exists(os.path.join(root, ".gitmodules"))
    if (has_submodules and when != "perhaps") or any(command in _LATE for command in commands):
        wait()
    if when == "perhaps" and not (
        gits and commands[0] in _UNDERSTATING and "--cached" not in gits[0].arguments
    ):
        return
    if is_plain or is_stash or not is_known_quiet(root, inputs):
        _report(root, gits, wait if here == root else None, inputs, is_stash=is_stash and here == root)


def _last_look(root: str, gits: Sequence[Process] | None) -> None:
    try:
        if not is_known_quiet(root, inputs := Inputs()):
            _report(root, gits, None, inputs)
    except Exception:
        # A checkout that has been deleted meanwhile holds nothing to warn of.
        if os.path.isdir(root):
            print("kilnfmt: UNAPPROVED CODE MAY HAVE ARRIVED UNSEEN. Run `kilnfmt status`.", file=sys.stderr)


def _report(
    root: str,
    gits: Sequence[Process] | None,
    wait: Callable[[], bool] | None,
    inputs: Inputs,
    *,
    is_stash: bool = False,
) -> None:
    from kilnfmt.jobs.hooks.alarm import scan, scan_checkout

    if is_stash:
        from kilnfmt.trees.stash import after_unstashing

        alarm = scan(after_unstashing(root))
    else:
        alarm = scan_checkout(root, inputs)
    if alarm.is_quiet:
        return
    from kilnfmt.jobs.hooks.once import settled, unsaid
    from kilnfmt.report.terminal import Paint
    from kilnfmt.report.text.alarm import alarm_text

    alarm, is_sequel = unsaid(root, settled(root, alarm, gits or (), wait) if wait else alarm, gits)
    if not alarm.is_quiet:
        print(alarm_text(alarm, Paint(sys.stderr), is_sequel=is_sequel), file=sys.stderr)
