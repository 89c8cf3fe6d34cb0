"""A hook's alarm: when to look, and what to print."""

from __future__ import annotations

import os
import sys
from functools import cached_property
from typing import TYPE_CHECKING

from kilnfmt.core.fingerprint import Inputs
from kilnfmt.jobs.hooks.clean_states import is_known_quiet

if TYPE_CHECKING:
    from kilnfmt.jobs.hooks.alarm import Alarm
    from kilnfmt.jobs.hooks.processes import GitProcess

# These change files, and yet tell post-index-change that they have not.
_UNDERSTATING = ("sparse-checkout", "apply", "checkout", "checkout-index")
# These go on changing files after their last hook.
_LATE = ("am", "stash", "read-tree")


class HookRun:
    """One run of a sync hook. `here` is the guarded checkout at `root`, or the submodule whose hook it is."""

    def __init__(self, root: str, here: str) -> None:
        self._root = root
        self._is_in_submodule = here != root

    def after_plain_change(self, inputs: Inputs) -> None:
        """Git has changed the files, and they match no fingerprint."""
        alarm = self._scan(inputs)
        if not alarm.is_quiet:
            if self._is_late():
                self._look_again_later()
            self._print(self._without_passing_changes(alarm))

    def after_doubtful_change(self, when: str, inputs: Inputs, *, is_stash: bool) -> None:
        """Git may have changed nothing, or may have more to change. Its command line tells."""
        has_submodules = os.path.exists(os.path.join(self._root, ".gitmodules"))
        if (has_submodules and when != "perhaps") or self._is_late():
            self._look_again_later()
        if when == "perhaps" and not self._understates():
            return
        if not is_stash and is_known_quiet(self._root, inputs):
            return
        alarm = self._scan_unstashed() if is_stash and not self._is_in_submodule else self._scan(inputs)
        if not alarm.is_quiet:
            self._print(self._without_passing_changes(alarm))

    @cached_property
    def _gits(self) -> list[GitProcess] | None:
        from kilnfmt.jobs.hooks.processes import gits_above

        return gits_above()

    def _is_late(self) -> bool:
        return any(git.command in _LATE for git in self._gits or ())

    def _understates(self) -> bool:
        if not self._gits:
            return False
        parent = self._gits[0]
        return parent.command in _UNDERSTATING and "--cached" not in parent.arguments

    def _look_again_later(self) -> bool:
        """Returns whether that could be arranged."""
        from kilnfmt.jobs.hooks.processes import defer_until_ended

        if not self._gits:
            return False
        return defer_until_ended(self._gits[-1], self._root, self._last_look)

    def _last_look(self) -> None:
        try:
            inputs = Inputs()
            if not is_known_quiet(self._root, inputs) and not (alarm := self._scan(inputs)).is_quiet:
                self._print(alarm)
        except Exception:
            # A checkout that has been deleted meanwhile holds nothing to warn of.
            if os.path.isdir(self._root):
                warning = "kilnfmt: UNAPPROVED CODE MAY HAVE ARRIVED UNSEEN. Run `kilnfmt status`."
                print(warning, file=sys.stderr)

    def _scan(self, inputs: Inputs) -> Alarm:
        from kilnfmt.jobs.hooks.alarm import scan_root

        return scan_root(self._root, inputs)

    def _scan_unstashed(self) -> Alarm:
        from kilnfmt.jobs.hooks.alarm import scan
        from kilnfmt.trees.repository import after_unstashing

        return scan(after_unstashing(self._root))

    def _without_passing_changes(self, alarm: Alarm) -> Alarm:
        """A change is held back only if there will be another look."""
        from kilnfmt.jobs.hooks.repeats import without_passing_changes

        if self._is_in_submodule:
            return alarm
        lasting = without_passing_changes(self._root, alarm, self._gits or ())
        if len(lasting.changes) < len(alarm.changes) and self._look_again_later():
            return lasting
        return alarm

    def _print(self, alarm: Alarm) -> None:
        from kilnfmt.jobs.hooks.alarm import with_own
        from kilnfmt.jobs.hooks.repeats import without_repeats
        from kilnfmt.report.terminal import Paint
        from kilnfmt.report.text.hooks import alarm_text

        alarm, is_sequel = without_repeats(self._root, with_own(alarm), self._gits)
        if not alarm.is_quiet:
            print(alarm_text(alarm, Paint(sys.stderr), is_sequel=is_sequel), file=sys.stderr)
