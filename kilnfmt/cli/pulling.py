"""The questions that `pull` asks."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

import kilnfmt
from kilnfmt.cli.approving import Quit, in_turn, page
from kilnfmt.cli.options import confirm, has_terminal, require_terminal, warn
from kilnfmt.core.wording import first_few
from kilnfmt.report.terminal import Paint, show_progress, visible
from kilnfmt.report.text.hooks import incoming_text


class PullQuestions:
    def __init__(self, yes: bool) -> None:
        self.can_ask = not yes and has_terminal()
        self.is_agreed = yes
        self.replacements: list[kilnfmt.Replacement] = []
        self._accepted: set[int] = set()
        self._has_quit = True

    def choose(self, incoming: kilnfmt.Incoming) -> Iterator[Sequence[kilnfmt.Change]]:
        self._show(incoming)
        pending = [change for change in incoming.changes if change.needs_approval]
        errors = [finding for finding in incoming.findings if finding.severity == "error"]
        with suppress(Quit):
            for accepted in in_turn(pending, Paint(), errors):
                self._accepted.update(map(id, accepted))
                yield accepted
            self._has_quit = False

    def confirm(self, incoming: kilnfmt.Incoming) -> bool:
        # What a signer has approved has been read once already.
        rest = [c for c in incoming.changes if id(c) not in self._accepted and not c.is_latest_signed]
        needs_answer = any(
            (rest, incoming.removed, incoming.troubles, incoming.grants, incoming.prompts, incoming.pins)
        )
        left = [change for change in rest if change.needs_approval]
        if self.can_ask:
            self.is_agreed = not self._has_quit and self._goes_on(left, needs_answer)
        else:
            self._show(incoming)
            if needs_answer and not self.is_agreed:
                require_terminal("pull and approve these changes")
            self.is_agreed = True
        unapproved = {change.id for change in left if self.can_ask or not change.can_be_approved}
        self.replacements = [edit for edit in incoming.replacements if edit.new not in unapproved]
        return self.is_agreed

    def _goes_on(self, left: Sequence[kilnfmt.Change], needs_answer: bool) -> bool:
        if not left:
            return not needs_answer or confirm("Pull, and accept all that is shown above?")
        if not self._accepted and any(change.can_be_approved for change in left):
            return False
        names = first_few([change.name for change in left])
        print(visible(f"Not approved: {names}. Git pulls whole commits, so that would be in your files too."))
        return confirm("Pull all the same?")

    def _show(self, incoming: kilnfmt.Incoming) -> None:
        show_progress("")
        warn(incoming.troubles)
        page(incoming_text(incoming, Paint(), with_diffs=not self.can_ask), is_wanted=self.can_ask)

    def offer(self, edit: kilnfmt.Replacement) -> None:
        """It rewrites files that the user must then commit, so --yes does not stand for it."""
        from kilnfmt.report.text.write import outcome_text

        folder = os.path.relpath(edit.project)
        command = shlex.join(
            ["kilnfmt", *(["-C", folder] if folder != "." else []), "replace", edit.old, edit.new]
        )
        print(visible(f"{edit.name} has an edited copy, but the old one is still used by {edit.users}."))
        if self.can_ask and confirm(visible(f"Run `{command}`?")):
            outcome = kilnfmt.replace_tool(edit.project, edit.old, edit.new)
            print(outcome_text(outcome, f"{outcome.name} has taken its place. Commit these:"))
        elif not self.can_ask:
            print(visible(f"To put the copy in its place, run `{command}`."))
