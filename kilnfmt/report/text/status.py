"""What `status` prints: only what needs attention, and then who has approved the rest."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from kilnfmt.core.graph import grouped
from kilnfmt.core.wording import counted, first_few
from kilnfmt.formats.registry import label_of
from kilnfmt.limits import REACHED
from kilnfmt.report.terminal import Paint, table, visible
from kilnfmt.report.text.items import approvers, stray_note
from kilnfmt.report.unread import NO_ITEMS, not_read_line
from kilnfmt.trust.status import Item

if TYPE_CHECKING:
    from kilnfmt.jobs.trust.status import Items
    from kilnfmt.trust.elsewhere import Elsewhere
    from kilnfmt.trust.signing.verifying import Ignored

_REASONS = 10


def status_text(items: Items[Item], paint: Paint, *, is_gate: bool = False) -> str:
    pending = [item for item in items if item.needs_approval]
    lines = _rows(items, pending, paint, is_gate)
    lines += _ignored_lines(items.ignored_signatures, is_gate)
    lines += _approver_lines(items)
    if pending:
        lines += elsewhere_note(items.approved_elsewhere) + revoked_advice(pending)
    lines.append(_verdict(items, len(pending), is_gate))
    if items.not_read:
        lines.append(visible(not_read_line(items.not_read)))
    return "\n".join(lines)


def _verdict(items: Items[Item], pending: int, is_gate: bool) -> str:
    present = sum(item.state != "removed" for item in items)
    if pending:
        return f"Not approved: {pending:,} of {present:,}. {_advice(items, is_gate)}"
    if items.troubles:
        return visible(f"Cannot vouch for this checkout: {items.troubles[0].message}.")
    return f"Everything is approved ({counted(present, 'item')})." if present else NO_ITEMS


def _advice(items: Items[Item], is_gate: bool) -> str:
    if not is_gate:
        return "Read and approve with `kilnfmt trust`."
    if items.troubles:
        return visible(f"First, {items.troubles[0].message}.")
    return "A signer approves with `kilnfmt trust --sign`."


def elsewhere_note(elsewhere: Elsewhere | None) -> list[str]:
    if elsewhere is None:
        return []
    command = f"kilnfmt trust --from {shlex.quote(elsewhere.path)}"
    return [
        visible(
            f"You approved {elsewhere.items:,} of these in another checkout. Take that over with `{command}`."
        )
    ]


def revoked_advice(items: Sequence[Item]) -> list[str]:
    is_any = any(item.status.approvals.is_barred(item.digest) for item in items)
    return ["A version that a signer has revoked cannot be approved: change or remove it."] * is_any


def _rows(items: Sequence[Item], pending: Sequence[Item], paint: Paint, is_gate: bool) -> list[str]:
    shown: list[tuple[Item, str]] = []
    if pending:
        from kilnfmt.report.text.changes import gist
        from kilnfmt.review.gains import riskiest_first

        shown += [(change, gist(change)) for change in riskiest_first(pending)]
    shown += [(i, "") for i in items if not i.needs_approval and (i.state == "removed" or i.held_up_by)]
    rows, lines = [(item.state, item.name, label_of(item.kind), item.path, note) for item, note in shown], []
    for (item, _), line in zip(shown, table(rows, paint), strict=True):
        notes = item.problems
        if item.is_stray:
            notes += _notes_on_signed_stray(item) if is_gate else [stray_note(item)]
        if item.state == "trusted":
            names = [other.name for other in item.held_up_by]
            notes = [f"reaches unapproved {first_few(names, 3)}{', at least' * (len(names) == REACHED)}"]
        lines += [line, *(f"{'':9}{visible(note)}" for note in notes)]
    return lines


def _notes_on_signed_stray(item: Item) -> list[str]:
    from kilnfmt.trust.signing.dismissals import removal_digest

    if item.problems or item.record is None:
        return ["it was signed, and its file can no longer be read"]
    return [
        f"{item.path} is still there, but this is no longer found in it.",
        "If that is right, a signer runs `kilnfmt trust --sign`. In a clone that never had it, they run",
        f"`kilnfmt untrust --sign --digest {removal_digest(item.record)}`.",
    ]


def _ignored_lines(ignored: Sequence[Ignored], is_gate: bool) -> list[str]:
    counts, examples = Counter(i.reason for i in ignored), {i.reason: i.path for i in ignored}
    lines = [
        visible(
            f"Signature ignored: {examples[reason]} {reason}{f' ({count - 1:,} more like it)' * (count > 1)}."
        )
        for reason, count in counts.most_common(_REASONS)
    ]
    if len(counts) > _REASONS:
        lines.append("More are ignored. `--format json` lists them all.")
    if not is_gate and any("not accepted" in reason for reason in counts):
        lines.append("If a key is a teammate's, accept it with `kilnfmt signers add NAME KEY.pub`.")
    return lines


def _approver_lines(items: Sequence[Item]) -> list[str]:
    if not any(item.approved_by for item in items):
        return []
    approved = grouped(
        (name, item.name + " (tests)" * bool(item.artifact.part_of))
        for item in items
        if item.state == "trusted"
        for name in approvers(item)
    )
    return [visible(f"Approved by {name}: {first_few(names)}.") for name, names in sorted(approved.items())]
