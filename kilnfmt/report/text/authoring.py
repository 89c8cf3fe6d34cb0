"""What a writing command has done."""

import shlex

from kilnfmt.author.target import Outcome
from kilnfmt.core.paths import Paths
from kilnfmt.report.terminal import Paint, visible
from kilnfmt.report.text.changes import diff_lines
from kilnfmt.report.text.findings import findings_text, summary


def outcome_text(outcome: Outcome, done: str, idle: str = "", *, is_gone: bool = False) -> str:
    """`done` or `idle` heads the text, as something or nothing was changed."""
    paint, root = Paint(), outcome.folder.anchor
    lines = [visible(done if outcome.changed else idle)]
    lines += [visible(f"  {Paths(root)(str(path.resolve()))}") for path in outcome.changed]
    lines += diff_lines(outcome.diff, paint)
    lines += map(paint.note, outcome.notes)
    if findings := outcome.findings:
        lines += ["", findings_text(findings, paint), ""]
    if outcome.verdicts:
        lines.append(summary(findings))
    if not (outcome.is_approved or is_gone):
        tool = shlex.quote(outcome.id or outcome.name)
        lines.append(visible(f"It is not approved. Read and approve it with `kilnfmt trust {tool}`."))
    return "\n".join(lines)
