"""What a call gave. The result goes to stdout, and all else to stderr."""

from __future__ import annotations

import sys

from kilnfmt.core.paths import Paths
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.registry import label_of
from kilnfmt.report.status import table
from kilnfmt.report.terminal import Paint, print_error, visible, visible_code
from kilnfmt.run.gate import NotApproved
from kilnfmt.run.job import Outcome


def print_outcome(outcome: Outcome) -> None:
    paint = Paint(sys.stderr)
    for text in filter(None, (outcome.printed, outcome.details)):
        print(visible_lines(text), file=sys.stderr)
    for note in outcome.notes:
        print(f"{paint('note:', 'bold')} {visible(note)}", file=sys.stderr)
    if outcome.ending != "returned":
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
    if trouble := refusal.status.store.trouble:
        print_error(trouble, "warning")
    paint = Paint(sys.stderr)
    print_error(KilnfmtError(f"{refusal.artifact.name} was not run, because these are not approved:"))
    print(*(f"  {line}" for line in unapproved_lines(refusal, paint)), sep="\n", file=sys.stderr)
    print(f"  {paint('help:', 'bold')} {refusal.hint}", file=sys.stderr)


def unapproved_lines(refusal: NotApproved, paint: Paint) -> list[str]:
    paths = Paths(refusal.status.project.tree.root)
    rows = [
        (state, artifact.name, artifact.function_name or "", label_of(artifact.kind), paths(artifact.path))
        for artifact, state, *_ in refusal.entries
    ]
    return table(rows, paint)


def visible_lines(text: str) -> str:
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    return "\n".join(map(visible_code, lines))


def _print_result(result: str) -> None:
    """A pipe gets the exact text in UTF-8, whatever the locale. A terminal gets no control codes."""
    if sys.stdout.isatty():
        print(visible_lines(f"{result}\n"))
    elif hasattr(sys.stdout, "buffer"):
        sys.stdout.flush()
        sys.stdout.buffer.write(f"{result}\n".encode(errors="backslashreplace"))
    else:
        print(result)
