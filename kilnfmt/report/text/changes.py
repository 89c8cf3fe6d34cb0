"""Changes to what can run, as the person who must approve them reads them."""

from collections.abc import Sequence

from kilnfmt.core.paths import Paths
from kilnfmt.core.wording import counted
from kilnfmt.formats.registry import label_of
from kilnfmt.report.terminal import STATE_COLOURS, Paint, table, visible, visible_code
from kilnfmt.report.text.items import stray_note
from kilnfmt.review.gains import Change
from kilnfmt.sync.pull import Incoming
from kilnfmt.trust.diff import METADATA, PartDiff
from kilnfmt.trust.status import Item


def change_text(change: Change, paint: Paint) -> str:
    artifact, paths = change.artifact, change.status.paths
    state = paint(change.state, "bold", STATE_COLOURS[change.state])
    lines = [f"{state}  {paint(visible(artifact.name), 'bold')}  {label_of(artifact.kind)}"]
    lines.append(f"  digest {change.digest}")
    lines += [visible(f"  cannot be read: {problem}") for problem in change.problems]
    if change.is_stray:
        lines.append(visible(f"  {stray_note(change)}"))
    if launch := change.launches:
        lines.append(visible(f"  {launch}"))
    if gained := change.gains:
        lines.append(paint(f"  gains: {', '.join(gained)}", "bold", "yellow"))
        for capability in map(change.place_of, gained):
            via = f", through {' > '.join(capability.via)}" if capability.via else ""
            place = f"{paths(capability.path)}:{capability.line}"
            lines.append(visible(f"    {capability.kind}: {capability.detail}{via} ({place})"))
    if change.record and change.approved_version is None:
        lines.append("  the approved text is missing from the store, so all of this version is shown")
    return "\n".join(lines + diff_lines(change.diff, paint, change))


def diff_lines(parts: Sequence[PartDiff], paint: Paint, item: Item | None = None) -> list[str]:
    """With the `item` that they are of, each part is headed by its path."""
    places = {}
    if item:
        places = {
            s.name: item.status.paths(s.path) + f" (inline {s.name})" * bool(s.pointer)
            for s in item.artifact.sources
        }
        places[METADATA] = item.path
    lines = []
    for part in parts:
        lines.append(paint(visible(f"=== {places.get(part.name, part.name)}"), "bold"))
        lines += [paint.diff(visible_code(line)) for line in part.lines]
    return lines


def incoming_text(incoming: Incoming, paint: Paint) -> str:
    fetched = incoming.fetched
    source, paths = visible(f"{fetched.upstream} at {fetched.commit[:12]}"), Paths(fetched.root)
    total = len(incoming.changes) + len(incoming.removed)
    if not total:
        return f"{source} changes no tool, judge, test or server."
    blocks = [paint(f"{source} brings {counted(total, 'change')} to what can run.", "bold")]
    blocks += [change_text(change, paint) for change in incoming.changes if change.needs_approval]
    rows = [
        ("trusted", entry.name, label_of(entry.kind), "becomes a version approved before")
        for entry in incoming.changes
        if not entry.needs_approval
    ]
    rows += [("removed", gone.name, label_of(gone.kind), paths(gone.path)) for _, gone in incoming.removed]
    return "\n\n".join([*blocks, *(["\n".join(table(rows, paint))] if rows else [])]) + "\n"
