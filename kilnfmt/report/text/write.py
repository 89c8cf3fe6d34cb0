"""What a command that writes to a project has done."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable
from typing import TYPE_CHECKING

from kilnfmt.core.paths import Paths
from kilnfmt.report.terminal import Paint, visible
from kilnfmt.report.text.check import findings_text, summary
from kilnfmt.report.text.diff import diff_lines

if TYPE_CHECKING:
    from kilnfmt.jobs.stubs import Written
    from kilnfmt.jobs.write.outcome import Outcome


def outcome_text(outcome: Outcome, done: str, idle: str = "", *, mentions_approval: bool = True) -> str:
    """`done` or `idle` heads the text, as something or nothing was changed."""
    paint = Paint()
    root = outcome.folder.anchor
    lines = [visible(done if outcome.changed else idle)]
    lines += [visible(f"  {Paths(root)(str(path.resolve()))}") for path in outcome.changed]
    lines += diff_lines(outcome.diff, paint)
    lines += map(paint.note, outcome.notes)
    if findings := outcome.findings:
        lines += ["", findings_text(findings, paint), ""]
    if outcome.verdicts:
        lines.append(summary(findings))
    if mentions_approval and not outcome.is_approved:
        lines.append(unapproved_text(outcome))
    return "\n".join(lines)


def unapproved_text(outcome: Outcome) -> str:
    tool = shlex.quote(outcome.id or outcome.function_name or outcome.name)
    return visible(f"It is not approved. Read and approve it with `kilnfmt trust {tool}`.")


def written_text(written: Written, paint: Paint, *, as_notes: bool = True) -> str:
    lines = wrote_lines(written.changed, paint)
    return "\n".join([*lines, *map(paint.note if as_notes else visible, written.notes)])


def wrote_lines(paths: Iterable[str | os.PathLike[str]], paint: Paint) -> list[str]:
    return [f"{paint('wrote', 'green')}  {visible(path_from_here(path))}" for path in paths]


def path_from_here(path: str | os.PathLike[str]) -> str:
    folder, name = os.path.split(path)
    return Paths(folder)(name)
