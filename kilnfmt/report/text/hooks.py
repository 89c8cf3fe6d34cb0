"""What the hooks' alarm and `pull` print."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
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
    from kilnfmt.review.changes import ChangedPin

_ROWS = 10
_PARTS = 3
# A long name or command must not push the rest of the alarm off the screen.
_NAME_WIDTH = 40
_NOTE_WIDTH = 100


def alarm_text(alarm: Alarm, paint: Paint, *, is_sequel: bool = False) -> str:
    """Short enough to be read in the middle of git's own output.

    `is_sequel` continues an alarm that the same git command has already printed.
    """
    prefix = paint("kilnfmt:", "bold", "red")
    lines = [f"{prefix} {visible(str(trouble))}" for trouble in alarm.troubles]
    own = set(map(id, alarm.own))
    if changes := riskiest_first(change for change in alarm.changes if id(change) not in own):
        lines.append(f"{prefix} {paint(_headline(len(changes), is_sequel), 'bold')}")
        lines += _change_lines(changes, paint)
        if not is_sequel:
            lines += _advice(changes)
    if count := len(alarm.changes) - len(changes):
        yours = f"{counted(count, 'change')} that you committed here {'is' if count == 1 else 'are'}"
        lines.append(f"kilnfmt: {yours} not approved yet: `kilnfmt trust --mine`")
    return "\n".join([*lines, *_hidden_project_lines(alarm)])


def _headline(count: int, is_sequel: bool) -> str:
    if is_sequel:
        return f"and {count:,} more"
    if count == 1:
        return "1 change in this checkout is not approved"
    return f"{count:,} changes in this checkout are not approved"


def _change_lines(changes: Sequence[Change], paint: Paint) -> list[str]:
    lines = [f"  {line}" for line in table(list(map(_row, changes[:_ROWS])), paint)]
    if rest := changes[_ROWS:]:
        grave = sum(change.risk == "high" for change in rest)
        among = f" ({grave:,} of high risk)" if grave else ""
        lines.append(f"  and {len(rest):,} more{among}, which `kilnfmt status` lists")
    return lines


def _advice(changes: Sequence[Change]) -> list[str]:
    lines = elsewhere_note(approved_elsewhere(changes)) + revoked_advice(changes)
    if not all(change.status.approvals.is_barred(change.digest) for change in changes):
        lines.append(f"Read and approve {'it' if len(changes) == 1 else 'them'} with `kilnfmt trust`.")
    return lines


def _hidden_project_lines(alarm: Alarm) -> Iterator[str]:
    changed = {id(change.status.project) for change in alarm.changes}
    hidden = [project for project in alarm.hidden if id(project) in changed]
    for project in hidden[:_ROWS]:
        folder = Paths(project.tree.root)(project.root)
        command = f"kilnfmt -C {shlex.quote(folder)} trust"
        yield visible(f"A search from here no longer finds the project in {folder}: use `{command}`.")


def _row(change: Change) -> tuple[str, str, str, str]:
    artifact = change.artifact
    what = label_of(change.kind)
    name = _clipped(artifact.name, _NAME_WIDTH)
    if artifact.problems:
        return change.state, name, what, _clipped(artifact.problems[0].message, _NOTE_WIDTH)
    if change.is_stray:
        return change.state, name, what, _clipped(f"no longer recognised in {change.path}", _NOTE_WIDTH)
    if (change.state == "changed" or change.replaces) and artifact.sources and (parts := change.diff):
        counts = [f"{_clipped(part.name, _NAME_WIDTH)} +{part.added} -{part.removed}" for part in parts]
        what = ", ".join(counts[:_PARTS])
        if len(counts) > _PARTS:
            what += ", ..."
    if tools := [part.name for part in change.parts if part.state != "trusted"]:
        # The file's name stands beside this already.
        size = "".join(
            f"+{part.added} -{part.removed} in " for part in change.diff if change.state == "changed"
        )
        what = size + _clipped(first_few(tools, _PARTS), _NOTE_WIDTH)
    return change.state, name, what, _clipped(gist(change), _NOTE_WIDTH)


def _clipped(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def incoming_text(incoming: Incoming, paint: Paint, *, with_diffs: bool = True) -> str:
    """What a `pull` would bring, and last what is wrong with it."""
    # The alarm has no use for the review's modules, so they are loaded only here.
    from kilnfmt.report.text.check import findings_text
    from kilnfmt.report.text.review import grant_blocks

    fetched = incoming.fetched
    source = visible(f"{fetched.upstream} at {fetched.commit[:12]}")
    paths = Paths(fetched.root)
    blocks = [f"{source} changes no tool, judge, test or server."]
    if news := _news(incoming):
        blocks = [paint(f"{source} brings {'; '.join(news)}.", "bold")]
    blocks += grant_blocks(incoming.grants, incoming.prompts, paint, paths)
    blocks += [_pin_text(server, pin, paint) for server, pin in incoming.pins]
    rows = []
    for change in incoming.changes:
        if not change.needs_approval:
            rows.append(("trusted", change.name, label_of(change.kind), _why_trusted(change)))
        elif with_diffs:
            blocks.append(change_text(change, paint))
    rows += [("removed", gone.name, label_of(gone.kind), paths(gone.path)) for _, gone in incoming.removed]
    if rows:
        blocks.append("\n".join(table(rows, paint)))
    errors = [finding for finding in incoming.findings if finding.severity == "error"]
    if incoming.findings:
        counts = (
            f"{counted(len(errors), 'error')} and {counted(len(incoming.findings) - len(errors), 'warning')}"
        )
        # An item's own errors are shown with its diff.
        apart = set() if with_diffs else {change.name for change in incoming.changes if change.needs_approval}
        blocks += [
            findings_text([error for error in errors if error.artifact not in apart], paint),
            f"`kilnfmt check` finds {counts} in what this affects.",
        ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _news(incoming: Incoming) -> list[str]:
    from kilnfmt.report.review import grants_summary

    news = []
    if total := len(incoming.changes) + len(incoming.removed):
        news.append(f"{counted(total, 'change')} to what can run")
    if granted := grants_summary(incoming.grants, incoming.prompts):
        news.append(granted)
    if incoming.pins:
        news.append(counted(len(incoming.pins), "changed pin"))
    return news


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
