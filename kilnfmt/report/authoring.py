"""What a writing command has done."""

import shlex

from kilnfmt.author.target import Outcome
from kilnfmt.core.model import Artifact
from kilnfmt.core.paths import Paths
from kilnfmt.report.diff import diff_lines
from kilnfmt.report.findings import findings_text, summary
from kilnfmt.report.terminal import Paint, visible
from kilnfmt.trust.diff import METADATA


def outcome_text(outcome: Outcome, done: str, idle: str = "", *, is_gone: bool = False) -> str:
    """`done` or `idle` heads the text, as something or nothing was changed."""
    paint, root = Paint(), outcome.folder.anchor
    lines = [visible(done if outcome.changed else idle)]
    lines += [visible(f"  {Paths(root)(str(path.resolve()))}") for path in outcome.changed]
    lines += diff_lines(Artifact("", None, "", METADATA, {}, {}), outcome.diff, Paths(None), paint)
    lines += [f"{paint('note:', 'bold')} {visible(note)}" for note in outcome.notes]
    if findings := findings_text(outcome.verdicts, paint):
        lines += ["", findings, ""]
    if outcome.verdicts:
        lines.append(summary(outcome.verdicts))
    if not (outcome.is_approved or is_gone):
        tool = shlex.quote(outcome.id or outcome.name)
        lines.append(visible(f"It is not approved. Read and approve it with `kilnfmt trust {tool}`."))
    return "\n".join(lines)


def has_errors(outcome: Outcome) -> bool:
    return any(finding.severity == "error" for verdict in outcome.verdicts for finding in verdict.findings)
