"""What a call gave. The result goes to stdout, and all else to stderr."""

from __future__ import annotations

import sys

from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.registry import label_of
from kilnfmt.report.terminal import Paint, print_error, table, visible, visible_code, visible_lines
from kilnfmt.run.calling import NotApproved
from kilnfmt.run.job import RunResult
from kilnfmt.run.own_snapshots import NOT_RECORDED_HERE, ForeignSnapshot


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
