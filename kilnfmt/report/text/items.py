"""What can run, and how it stands with the approvals."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from kilnfmt.core.wording import counted, first_few
from kilnfmt.formats.registry import label_of
from kilnfmt.limits import REACHED
from kilnfmt.report.terminal import STATE_COLOURS, Paint, table, visible
from kilnfmt.trust.status import Item

if TYPE_CHECKING:
    from kilnfmt.api.graph import ToolDetails


def status_text(items: Sequence[Item], paint: Paint) -> str:
    """Lists only what needs attention."""
    shown, lines = [item for item in items if item.state != "trusted" or item.held_up_by], []
    rows = [(item.state, item.name, label_of(item.kind), item.path) for item in shown]
    for item, line in zip(shown, table(rows, paint), strict=True):
        notes = item.problems + [stray_note(item)] * item.is_stray
        if item.state == "trusted":
            names = [other.name for other in item.held_up_by]
            notes = [f"reaches unapproved {first_few(names, 3)}{', at least' * (len(names) == REACHED)}"]
        lines += [line, *(f"{'':9}{visible(note)}" for note in notes)]
    states = Counter(item.state for item in items)
    present, pending = states.total() - states["removed"], states["new"] + states["changed"]
    if pending:
        lines.append(f"Not approved: {pending:,} of {present:,}. Read and approve with `kilnfmt trust`.")
    else:
        lines.append(f"Everything is approved ({counted(present, 'item')}).")
    return "\n".join(lines)


def stray_note(item: Item) -> str:
    if item.problems:
        return "once you know that no host loads it, `kilnfmt untrust` dismisses it"
    return f"{item.path} is still there, but this is no longer found in it. Approving dismisses it."


def list_text(items: Sequence[Item], paint: Paint) -> str:
    rows = [
        (i.state, label_of(i.kind), i.id or "-", i.function_name or "-", i.name + " (archived)" * i.archived)
        for i in items
    ]
    return "\n".join(table([("STATE", "KIND", "ID", "FUNCTION", "NAME"), *rows], paint))


def tool_text(tool: ToolDetails, paint: Paint) -> str:
    fields: dict[str, Sequence[str | None]] = {
        "signature": [tool.signature],
        "tells model": tool.description.splitlines(),
        "id": [tool.id],
        "path": [tool.path],
        "called by": tool.callers or ["nothing"],
        "may call": tool.callees or ["nothing"],
        "unreadable": tool.problems,
        "digest": [tool.digest],
        "held up by": [f"{other.name}, which is not approved" for other in tool.held_up_by],
    }
    lines = [f"{paint(visible(tool.name), 'bold')} ({label_of(tool.kind)}{', archived' * tool.archived})"]
    lines.append(f"  {'state':12} {paint(tool.state, STATE_COLOURS[tool.state])}")
    for title, values in fields.items():
        lines += [f"  {'' if n else title:12} {visible(v)}" for n, v in enumerate(filter(None, values))]
    return "\n".join(lines)
