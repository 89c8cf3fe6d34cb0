"""Take a person through the changes that wait for their approval."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import click

from kilnfmt.cli.options import ask_line, confirm, require_terminal, warn
from kilnfmt.core.wording import counted
from kilnfmt.report.status import NO_ITEMS
from kilnfmt.report.terminal import Paint, visible
from kilnfmt.report.text.check import findings_text
from kilnfmt.report.text.diff import change_text, changes_text, refusal_text, summary_text
from kilnfmt.trees.programs import find_program

if TYPE_CHECKING:
    from kilnfmt.core.finding import Finding
    from kilnfmt.jobs.trust.approving import Choose
    from kilnfmt.jobs.trust.status import Items
    from kilnfmt.review.gains import Change
    from kilnfmt.trust.status import Item


# Room for the question, under a text that is not paged.
_SPARE_LINES = 2
_OTHER_ANSWERS = {"f": "w", "file": "w"}


class Quit(Exception):
    pass


def page(text: str, *, is_wanted: bool = True) -> None:
    """Print it, through $PAGER or less if it does not fit the terminal."""
    columns, rows = shutil.get_terminal_size()
    height = sum(1 + len(line) // columns for line in text.split("\n"))
    is_long = is_wanted and height > rows - _SPARE_LINES and sys.stdout.isatty()
    # Left to itself, click would take a pager from the current folder on Windows.
    if is_long and (pager := os.environ.get("PAGER", shlex.quote(find_program("less") or ""))):
        sys.stdout.flush()
        # The text stays on the screen, above the question.
        os.environ.update(PAGER=pager, LESS=os.environ.get("LESS", "FX").removesuffix(" -R") + " -R")
        click.echo_via_pager(text, color=True)
    else:
        print(text, flush=True)


def offer_written(items: Sequence[Item], *, yes: bool) -> bool:
    """Show these very versions and ask once. Gives whether all of them are now approved."""
    from kilnfmt.jobs.trust.approving import offer_items

    approval = offer_items(items, chooser(at_once=True, yes=yes))
    if approval.approved:
        print(f"Approved {counted(len(approval.approved), 'item')}.")
    return not approval.left


def chooser(*, at_once: bool, yes: bool) -> Choose:
    return partial(_choose, at_once, yes)


def _choose(at_once: bool, yes: bool, changes: Items[Change]) -> Iterator[Sequence[Change]]:
    paint = Paint()
    warn(changes.troubles)
    if changes.found_nothing:
        print(NO_ITEMS)
    pending = [change for change in changes if change.needs_approval]
    if pending and not yes:
        require_terminal("approve these changes")
    if len(pending) > 1:
        print(summary_text(pending, paint), end="\n\n")
    if yes or at_once:
        if _accepts_all(changes, yes, paint):
            yield changes
        return
    with suppress(Quit):
        yield from in_turn(pending, paint)
        yield from _show_removed(changes, paint)


def _accepts_all(changes: Sequence[Change], yes: bool, paint: Paint) -> bool:
    if changes:
        page(_shown(changes, paint), is_wanted=not yes)
    count = sum(change.needs_approval and change.can_be_approved for change in changes)
    return yes or not count or confirm(f"Approve {counted(count, 'item')} shown above?")


def _show_removed(changes: Sequence[Change], paint: Paint) -> Iterator[Sequence[Change]]:
    """What is gone cannot run, so it is accepted without a question."""
    if removed := [change for change in changes if not change.needs_approval]:
        page(_shown(removed, paint))
        yield removed


def in_turn(
    pending: Sequence[Change], paint: Paint, errors: Sequence[Finding] = ()
) -> Iterator[Sequence[Change]]:
    """Changes to comments and layout come last, and are offered together."""
    together = [change for change in pending if change.is_layout_only]
    for number, change in enumerate(pending, 1):
        if len(together) > 1 and change is together[0]:
            places = f"{number:,} to {len(pending):,} of {len(pending):,}"
            page(f"{paint(places, 'bold')}\n{_shown(together, paint, errors)}")
            question = f"Approve these {len(together):,} changes to comments and layout?"
            if (answer := _ask_or_quit(question, "yes", "no", "each in turn", "quit")) != "e":
                yield together if answer == "y" else ()
                return
        place = f"{number:,} of {len(pending):,}"
        page(f"{paint(place, 'bold')}\n{_shown([change], paint, errors)}")
        if change.can_be_approved:
            yield [change] if _accepts_one(change, place, paint) else ()


def _accepts_one(change: Change, place: str, paint: Paint) -> bool:
    question = visible(f"({place}) Approve {change.name}?")
    while (answer := _ask_or_quit(question, "yes", "no", "whole file", "quit")) == "w":
        page(f"{change_text(change, paint, whole=True)}\n")
    return answer == "y"


def _shown(changes: Sequence[Change], paint: Paint, errors: Sequence[Finding] = ()) -> str:
    names = {change.name for change in changes}
    found = findings_text([error for error in errors if error.artifact in names], paint)
    refusals = (
        refusal_text(change) for change in changes if change.needs_approval and not change.can_be_approved
    )
    return "\n\n".join(filter(None, [changes_text(changes, paint), found, *refusals])) + "\n"


def _ask_or_quit(question: str, *choices: str) -> str:
    if (letter := ask(question, *choices)) == "q":
        raise Quit
    return letter


def ask(question: str, *choices: str) -> str:
    """The first letter of the answer. An empty one stands for no, and the end of input for quit."""
    letters = {}
    for choice in choices:
        for spelling in (choice[0], choice.split()[0], choice):
            letters[spelling] = choice[0]
    menu = ", ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices)
    prompt = f"{question} {menu}"
    while True:
        answer = ask_line(prompt, empty="n", at_end="q", suffix=": ").lower()
        if letter := letters.get(_OTHER_ANSWERS.get(answer, answer)):
            if letter != "q":
                print()
            return letter
