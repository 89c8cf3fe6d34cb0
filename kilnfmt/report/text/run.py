"""What `run`, `test` and `pin` print. A call's result goes to stdout, and all else about it to stderr."""

from __future__ import annotations

import shlex
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from kilnfmt.core.wording import counted
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.registry import label_of
from kilnfmt.report.terminal import Paint, print_error, table, visible, visible_code, visible_lines
from kilnfmt.run.calling import NotApproved
from kilnfmt.run.job import RunResult
from kilnfmt.run.snapshots import NOT_RECORDED_HERE, ForeignSnapshot

if TYPE_CHECKING:
    from kilnfmt.jobs.run.pin import Pin
    from kilnfmt.run.testing import Case, Suite

# Every state of a test, in the order in which they are counted.
_COLOURS = {"passed": "green", "failed": "red", "error": "red", "skipped": "yellow"}


def print_outcome(outcome: RunResult) -> None:
    paint = Paint(sys.stderr)
    for text in filter(None, (outcome.printed, outcome.details)):
        print(visible_lines(text), file=sys.stderr)
    for note in outcome.notes:
        print(paint.note(note), file=sys.stderr)
    if not outcome.ok:
        first, *rest = outcome.message[:2000].split("\n")
        print_error(KilnfmtError(first))
        for line in rest:
            print(f"  {visible_code(line)}", file=sys.stderr)
    if outcome.output is not None:
        _print_result(outcome.output)


def print_refusal(refusal: KilnfmtError) -> None:
    if not isinstance(refusal, NotApproved):
        print_error(refusal)
        return
    for trouble in refusal.status.troubles:
        print_error(trouble, "warning")
    paint = Paint(sys.stderr)
    print_error(KilnfmtError(f"{refusal.artifact.name} was not run, because these are not approved:"))
    print(*(f"  {line}" for line in unapproved_lines(refusal, paint)), sep="\n", file=sys.stderr)
    print(paint.help(refusal.hint or ""), file=sys.stderr)


def unapproved_lines(refusal: NotApproved, paint: Paint) -> list[str]:
    return table(
        [
            ("revoked" if i.revoked else i.state, i.name, i.function_name or "", label_of(i.kind), i.path)
            for i in refusal.entries
        ],
        paint,
    )


def foreign_snapshot_text(foreign: ForeignSnapshot, paint: Paint) -> str:
    """What a person reads before they let it run."""
    title = f"{paint(visible(foreign.path), 'bold')}: {NOT_RECORDED_HERE}, and {foreign.reason}."
    lines = [f"  {line}" for line in visible_lines(foreign.text).split("\n")]
    return "\n".join(
        [title, "It chooses the tool's arguments, and all the replies that the tool gets:", *lines]
    )


def _print_result(result: str) -> None:
    """A pipe gets the exact text in UTF-8, whatever the locale. A terminal gets no control codes."""
    if sys.stdout.isatty():
        print(visible_lines(f"{result}\n"))
    elif hasattr(sys.stdout, "buffer"):
        sys.stdout.flush()
        sys.stdout.buffer.write(f"{result}\n".encode(errors="backslashreplace"))
    else:
        print(result)


def suite_text(suite: Suite, paint: Paint) -> str:
    """One line, and under it what went wrong."""
    name = visible(suite.name)
    if suite.refusal:
        lines = [f"{paint('FAIL', 'bold', 'red')}  {name}  not run, because these are not approved:"]
        rest = [*unapproved_lines(suite.refusal, paint), f"help: {suite.refusal.hint}"]
        return "\n".join([*lines, *(f"      {line}" for line in rest)])
    bad = [case for case in suite.cases if case.is_bad]
    verdict = paint("FAIL", "bold", "red") if bad else paint("ok  ", "green")
    lines = [f"{verdict}  {name}  {_tally(suite.cases, paint)}", *_untested_copy_lines(suite, paint)]
    for case in bad:
        lines += ["", *_failure_lines(suite, case, paint)]
    if bad:
        lines.append("")
    return "\n".join(lines)


def _untested_copy_lines(suite: Suite, paint: Paint) -> Iterator[str]:
    for copy in suite.untested_copies:
        command = shlex.join(["kilnfmt", "replace", suite.tool.id or "OLD", copy.id or "NEW"])
        note = f"its live copy, {copy.name}, has no tests; `{command}` copies these"
        yield f"      {paint.note(note)}"


def _failure_lines(suite: Suite, case: Case, paint: Paint) -> Iterator[str]:
    yield f"  {paint(case.state, 'red')}  {paint(visible(f'{suite.path}/{case.name}'), 'bold')}"
    for line in visible_lines(case.details).split("\n"):
        yield f"    {paint.diff(line)}".rstrip()


def summary_text(suites: Sequence[Suite], paint: Paint) -> str:
    cases = [case for suite in suites for case in suite.cases]
    archived = sum(suite.tool.archived for suite in suites)
    aside = f" ({archived:,} archived)" if archived else ""
    return f"{_tally(cases, paint)} in {counted(len(suites), 'tool')}{aside}."


def _tally(cases: Sequence[Case], paint: Paint) -> str:
    counts = Counter(case.state for case in cases)
    parts = []
    for state, colour in _COLOURS.items():
        if count := counts[state]:
            parts.append(paint(counted(count, "error") if state == "error" else f"{count:,} {state}", colour))
    return ", ".join(parts) or "no tests"


def pinned_text(pin: Pin, paint: Paint) -> str:
    # These load the review, which `run` has no use for.
    from kilnfmt.report.text.diff import diff_lines
    from kilnfmt.report.text.write import path_from_here

    path = path_from_here(pin.path)
    tools = counted(len(pin.tools), "tool")
    if pin.is_written:
        verdict = f"Pinned {tools} of {pin.server} in {path}."
    elif pin.diff:
        verdict = f"{pin.server} differs from {path}. If the change is sound, pin it again without --check."
    else:
        verdict = f"{pin.server} is as pinned, with {tools}."
    return "\n".join([*diff_lines(pin.diff, paint), visible(verdict), *map(paint.note, pin.notes)])
