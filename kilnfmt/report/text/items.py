"""What can run, and how it stands with the approvals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kilnfmt.core.wording import first_few
from kilnfmt.formats.registry import label_of
from kilnfmt.report.terminal import STATE_COLOURS, Paint, table, visible
from kilnfmt.report.unread import NO_ITEMS
from kilnfmt.trust.approvals import YOU
from kilnfmt.trust.status import Item

if TYPE_CHECKING:
    from kilnfmt.jobs.review.graph import ToolDetails


def revoked_note(item: Item) -> str:
    return f"revoked by {first_few(item.revoked_by, 3)}"


def approvers(item: Item) -> list[str]:
    return item.approved_by + [YOU] * item.status.approvals.is_own(item.artifact, item.digest)


def stray_note(item: Item) -> str:
    if item.problems:
        return "once you know that no host loads it, `kilnfmt untrust` dismisses it"
    return f"{item.path} is still there, but this is no longer found in it. Approving dismisses it."


def list_text(items: Sequence[Item], paint: Paint) -> str:
    if not items:
        return NO_ITEMS
    rows = [
        (i.state, label_of(i.kind), i.id or "-", i.function_name or "-", i.name + " (archived)" * i.archived)
        for i in items
    ]
    return "\n".join(table([("STATE", "KIND", "ID", "FUNCTION", "NAME"), *rows], paint))


def _last_result(tool: ToolDetails) -> list[str]:
    if (last := tool.last_result) is None:
        return []
    ending = (
        f"{'returned' if last['ok'] else 'failed'} at {last['time']}, after {last['seconds'] * 1000:.0f} ms"
    )
    return [
        ending + ", in another version" * (last["digest"] != tool.digest),
        *last["output"].splitlines()[:10],
    ]


def tool_text(tool: ToolDetails, paint: Paint) -> str:
    fields: dict[str, Sequence[str | None]] = {
        "signature": [tool.signature],
        "tells model": tool.description.splitlines(),
        "id": [tool.id],
        "path": [tool.path],
        "called by": tool.callers or ["nothing"],
        "given to": tool.tasks,
        "may call": tool.callees or ["nothing"],
        "unreadable": tool.problems,
        "digest": [tool.digest],
        "approved by": approvers(tool),
        "revoked by": tool.revoked_by,
        "replaces": [tool.predecessor and f"{tool.predecessor.name} ({tool.replaces})"],
        "held up by": [f"{other.name}, which is not approved" for other in tool.held_up_by],
        "last result": _last_result(tool),
    }
    lines = [f"{paint(visible(tool.name), 'bold')} ({label_of(tool.kind)}{', archived' * tool.archived})"]
    lines.append(f"  {'state':12} {paint(tool.state, STATE_COLOURS[tool.state])}")
    for title, values in fields.items():
        lines += [f"  {'' if n else title:12} {visible(v)}" for n, v in enumerate(filter(None, values))]
    return "\n".join(lines)
