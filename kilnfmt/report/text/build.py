"""What `build` prints: a draft, how it has fared, and the conversations that are kept."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from kilnfmt.core.wording import counted
from kilnfmt.report.review import NOTHING_FOUND
from kilnfmt.report.terminal import Paint, table, visible, visible_lines
from kilnfmt.report.text.check import findings_text

if TYPE_CHECKING:
    from kilnfmt.jobs.build.conversation import Conversation
    from kilnfmt.jobs.build.trial import Trial


def draft_text(trial: Trial, paint: Paint) -> str:
    """The code is indented, so that it cannot pass for a line of kilnfmt's."""
    parts = {"tool": trial.code, "tests": trial.tests}
    if trial.name:
        parts |= {
            "name": trial.name,
            "description": trial.description,
            "schema": json.dumps(trial.schema, indent=2, ensure_ascii=False),
            "capabilities": "; ".join(
                [trial.capabilities or NOTHING_FOUND, *(f"may call {name}" for name in trial.calls)]
            ),
        }
    return "\n".join(f"{paint(title, 'bold')}\n{_indented(text)}" for title, text in parts.items())


def trial_text(trial: Trial, paint: Paint) -> str:
    """How a draft has fared in the check and in its tests."""
    lines = [visible(f"error: {fault}") for fault in trial.faults]
    if trial.findings:
        lines.append(findings_text(trial.findings, paint))
    for case in trial.cases:
        if case.is_bad:
            lines += [f"{paint('FAIL', 'red')}  {visible(case.name)}", _indented(case.details[-2000:])]
    if trial.passed:
        tests = counted(sum(case.state == "passed" for case in trial.cases), "test")
        lines.append(paint(f"The draft passes the check, and {tests} in the sandbox.", "green"))
    else:
        lines.append(paint("The draft does not pass.", "red"))
    return "\n".join(lines)


def conversations_text(conversations: Sequence[Conversation], paint: Paint) -> str:
    rows = [
        (
            c.id,
            c.state,
            f"{c.updated.astimezone():%Y-%m-%d %H:%M}",
            " ".join(c.description.split())[:40],
            c.project,
        )
        for c in conversations
    ]
    return "\n".join(table(rows, paint)) or "There are no conversations."


def _indented(text: str) -> str:
    return "\n".join(f"    {line}".rstrip() for line in visible_lines(text).split("\n"))
