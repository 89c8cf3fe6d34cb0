"""Test results."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Sequence

from kilnfmt.core.wording import counted
from kilnfmt.report.terminal import Paint, visible, visible_lines
from kilnfmt.report.text.run import unapproved_lines
from kilnfmt.run.testing import STATES, Case, Suite

_COLOURS = {"passed": "green", "failed": "red", "error": "red", "skipped": "yellow"}


def suite_text(suite: Suite, paint: Paint) -> str:
    """One line, and under it what went wrong."""
    name = visible(suite.name)
    if suite.refusal:
        lines = [f"{paint('FAIL', 'bold', 'red')}  {name}  not run, because these are not approved:"]
        rest = [*unapproved_lines(suite.refusal, paint), f"help: {suite.refusal.hint}"]
        return "\n".join([*lines, *(f"      {line}" for line in rest)])
    bad = [case for case in suite.cases if case.is_bad]
    verdict = paint("FAIL", "bold", "red") if bad else paint("ok  ", "green")
    lines = [f"{verdict}  {name}  {_tally(suite.cases, paint)}"]
    for copy in suite.untested_copies:
        command = shlex.join(["kilnfmt", "replace", suite.tool.id or "OLD", copy.id or "NEW"])
        lines.append(
            f"      {paint.note(f'its live copy, {copy.name}, has no tests; `{command}` copies these')}"
        )
    for case in bad:
        lines += [
            "",
            f"  {paint(case.state, 'red')}  {paint(visible(f'{suite.path}/{case.name}'), 'bold')}",
        ]
        details = visible_lines(case.details).split("\n")
        lines += [f"    {paint.diff(line)}".rstrip() for line in details]
    return "\n".join(lines) + ("\n" if bad else "")


def summary_text(suites: Sequence[Suite], paint: Paint) -> str:
    cases = [case for suite in suites for case in suite.cases]
    archived = sum(suite.tool.archived for suite in suites)
    aside = f" ({archived:,} archived)" if archived else ""
    return f"{_tally(cases, paint)} in {counted(len(suites), 'tool')}{aside}."


def _tally(cases: Sequence[Case], paint: Paint) -> str:
    counts = Counter(case.state for case in cases)
    texts = {state: f"{counts[state]:,} {state}" for state in STATES} | {
        "error": counted(counts["error"], "error")
    }
    return ", ".join(paint(texts[state], _COLOURS[state]) for state in STATES if counts[state]) or "no tests"
