"""The user's side of `kilnfmt build`."""

from __future__ import annotations

from contextlib import AbstractContextManager

import kilnfmt
from kilnfmt.cli.approving import ask, chooser, page
from kilnfmt.cli.options import ask_line, confirm, has_terminal, require_terminal
from kilnfmt.jobs.build.conversation import Conversation
from kilnfmt.jobs.build.trial import Trial
from kilnfmt.jobs.build.user import BuildUser
from kilnfmt.report.terminal import Paint, visible, visible_lines
from kilnfmt.report.text.build import draft_text, trial_text
from kilnfmt.report.text.trust import approval_text
from kilnfmt.report.text.write import outcome_text


class TerminalUser(BuildUser, AbstractContextManager["TerminalUser"]):
    """With `yes` it asks only for consent. With no terminal, that is refused."""

    def __init__(self, yes: bool) -> None:
        self._yes = yes
        self._paint = Paint()
        self._conversation: Conversation | None = None
        self._shown: tuple[str, str] | None = None

    def __exit__(self, *_: object) -> None:
        if self._conversation and self._conversation.state != "complete":
            print(f"No tool was saved. To go on: kilnfmt build --resume {self._conversation.id}", flush=True)

    def may_send(self, notice: str) -> bool:
        print(visible_lines(notice), flush=True)
        if not self._yes:
            require_terminal("send it")
        return self._yes or confirm("Send it?")

    def begins(self, conversation: Conversation) -> None:
        self._conversation = conversation

    def waits(self, number: int, most: int) -> None:
        print(self._paint(f"\nAsking the model, round {number} of at most {most}...", "dim"), flush=True)

    def hears(self, text: str) -> None:
        print(visible_lines(text).replace("\n", "\n    "), flush=True)

    def sees(self, trial: Trial) -> None:
        if trial.passed:
            self._show(trial)
        print(trial_text(trial, self._paint), flush=True)

    def consents(self, trial: Trial, need: str) -> bool:
        if not has_terminal():
            flag = "--allow TOOL" if need.startswith("call") else "--network"
            print(self._paint.note(f"the draft wants to {need}; only {flag} or a terminal can agree to that"))
            return False
        self._show(trial)
        return confirm(visible(f"May this draft {need}?"))

    def answers(self, question: str) -> str | None:
        return None if self._yes else ask_line("Your answer (empty leaves it to the model)")

    def decides(self, trial: Trial | None) -> tuple[str, str]:
        if trial:
            self._show(trial)
        if self._yes:
            return super().decides(trial)
        choices = {"c": "change", "e": "edit", "q": "quit"}
        if trial and trial.passed:
            choices = {"s": "save", **choices}
        while (letter := ask("What now?", *choices.values())) == "c":
            if request := ask_line("What should change?"):
                return "change", request
        return choices[letter], ""

    def _show(self, trial: Trial) -> None:
        if self._shown != (trial.code, trial.tests):
            self._shown = trial.code, trial.tests
            page(draft_text(trial, self._paint), is_wanted=not self._yes)


def finish(built: kilnfmt.Built) -> int:
    """The exit status says whether a tool was saved, whatever the user then says to approving it."""
    if (outcome := built.outcome) is None:
        return 1
    print(outcome_text(outcome, f"Saved {outcome.name}, called `{outcome.function_name}`:"), flush=True)
    if has_terminal():
        print()
        choose = chooser(at_once=True, yes=False)
        print(approval_text(kilnfmt.trust_tools(outcome.folder, outcome.id or "", choose=choose), None))
    return 0
