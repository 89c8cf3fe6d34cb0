"""The alarm: short enough to be read in the middle of git's own output."""

import shlex

from kilnfmt.core.paths import Paths
from kilnfmt.formats.registry import label_of
from kilnfmt.jobs.hooks.alarm import Alarm
from kilnfmt.report.terminal import Paint, table, visible
from kilnfmt.report.text.changes import gist
from kilnfmt.report.text.status import elsewhere_note, revoked_advice
from kilnfmt.review.gains import Change, riskiest_first
from kilnfmt.trust.elsewhere import approved_elsewhere

_ROWS = 10
_PARTS = 3
# A long name or command must not push the rest of the alarm off the screen.
_NAME_WIDTH, _NOTE_WIDTH = 40, 100


def alarm_text(alarm: Alarm, paint: Paint, *, is_sequel: bool = False) -> str:
    """`is_sequel` continues an alarm that the same git command has already printed."""
    prefix = paint("kilnfmt:", "bold", "red")
    lines = [f"{prefix} {visible(str(trouble))}" for trouble in alarm.troubles]
    if not alarm.changes:
        return "\n".join(lines)
    count = len(alarm.changes)
    if is_sequel:
        headline = f"and {count:,} more"
    elif count == 1:
        headline = "1 change in this checkout is not approved"
    else:
        headline = f"{count:,} changes in this checkout are not approved"
    lines.append(f"{prefix} {paint(headline, 'bold')}")
    changes = riskiest_first(alarm.changes)
    lines += [f"  {line}" for line in table(list(map(_row, changes[:_ROWS])), paint)]
    if rest := changes[_ROWS:]:
        grave = sum(change.risk == "high" for change in rest)
        among = f" ({grave:,} of high risk)" if grave else ""
        lines.append(f"  and {len(rest):,} more{among}, which `kilnfmt status` lists")
    if not is_sequel:
        lines += elsewhere_note(approved_elsewhere(changes)) + revoked_advice(changes)
        if not all(change.status.approvals.is_barred(change.digest) for change in changes):
            lines.append(f"Read and approve {'it' if count == 1 else 'them'} with `kilnfmt trust`.")
    affected = {id(change.status.project) for change in alarm.changes}
    for project in [project for project in alarm.hidden if id(project) in affected][:_ROWS]:
        folder = Paths(project.tree.root)(project.root)
        command = f"kilnfmt -C {shlex.quote(folder)} trust"
        lines.append(visible(f"A search from here no longer finds the project in {folder}: use `{command}`."))
    return "\n".join(lines)


def _row(change: Change) -> tuple[str, str, str, str]:
    artifact, what = change.artifact, label_of(change.kind)
    name = _clipped(artifact.name, _NAME_WIDTH)
    if artifact.problems:
        return change.state, name, what, _clipped(artifact.problems[0].message, _NOTE_WIDTH)
    if change.is_stray:
        return change.state, name, what, _clipped(f"no longer recognised in {change.path}", _NOTE_WIDTH)
    if (change.state == "changed" or change.replaces) and artifact.sources and (parts := change.diff):
        counts = [f"{_clipped(part.name, _NAME_WIDTH)} +{part.added} -{part.removed}" for part in parts]
        what = ", ".join(counts[:_PARTS] + ["..."] * (len(counts) > _PARTS))
    return change.state, name, what, _clipped(gist(change), _NOTE_WIDTH)


def _clipped(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."
