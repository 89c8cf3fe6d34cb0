"""What the hooks' alarm and `pull` print."""

from __future__ import annotations

import shlex
from typing import TYPE_CHECKING

from kilnfmt.core.paths import Paths
from kilnfmt.core.wording import counted, first_few
from kilnfmt.formats.registry import label_of
from kilnfmt.jobs.hooks.alarm import Alarm
from kilnfmt.report.terminal import Paint, table, visible
from kilnfmt.report.text.diff import change_text, diff_lines, gist
from kilnfmt.report.text.trust import elsewhere_note, revoked_advice
from kilnfmt.review.gains import Change, riskiest_first
from kilnfmt.trust.elsewhere import approved_elsewhere
from kilnfmt.trust.status import Item

if TYPE_CHECKING:
    from kilnfmt.jobs.hooks.pull import Incoming
    from kilnfmt.review.pins import ChangedPin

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


def incoming_text(incoming: Incoming, paint: Paint) -> str:
    # The alarm loads this module, and has no use for these.
    from kilnfmt.report.review import handed_summary
    from kilnfmt.report.text.review import handed_text

    fetched = incoming.fetched
    source, paths = visible(f"{fetched.upstream} at {fetched.commit[:12]}"), Paths(fetched.root)
    total = len(incoming.changes) + len(incoming.removed)
    news = [f"{counted(total, 'change')} to what can run"] * bool(total)
    news += filter(None, [handed_summary(incoming.grants, incoming.prompts)])
    news += [counted(len(incoming.pins), "changed pin")] * bool(incoming.pins)
    if not news:
        return f"{source} changes no tool, judge, test or server."
    blocks = [paint(f"{source} brings {'; '.join(news)}.", "bold")]
    blocks += handed_text(incoming.grants, incoming.prompts, paint, paths)
    blocks += [_pin_text(server, pin, paint) for server, pin in incoming.pins]
    blocks += [change_text(change, paint) for change in incoming.changes if change.needs_approval]
    rows = [
        ("trusted", entry.name, label_of(entry.kind), _why_trusted(entry))
        for entry in incoming.changes
        if not entry.needs_approval
    ]
    rows += [("removed", gone.name, label_of(gone.kind), paths(gone.path)) for _, gone in incoming.removed]
    return "\n\n".join([*blocks, *(["\n".join(table(rows, paint))] if rows else [])]) + "\n"


def _pin_text(server: Change, pin: ChangedPin, paint: Paint) -> str:
    from kilnfmt.report.review import pin_note
    from kilnfmt.report.text.review import rated_lines

    notes = [
        paint(visible(pin_note(pin)), "bold", "yellow"),
        paint(visible(server.status.paths(pin.path)), "dim"),
        *(paint(f"it {phrase}", "red") for phrase in server.misleads),
    ]
    lines = rated_lines(server.risk, server.name, label_of(server.kind), notes, paint)
    return "\n".join(lines + diff_lines(pin.diff, paint))


def _why_trusted(item: Item) -> str:
    if item.is_latest_signed:
        return f"approved by {first_few(item.approved_by, 3)}"
    return "becomes a version approved before"
