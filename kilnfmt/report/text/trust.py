"""What `status`, `list`, `trust` and `untrust` print."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from kilnfmt import limits
from kilnfmt.core.graph import grouped
from kilnfmt.core.model import CHECKOUT_CODE
from kilnfmt.core.paths import Paths
from kilnfmt.core.wording import counted, first_few
from kilnfmt.formats.registry import label_of
from kilnfmt.report.status import NO_ITEMS, approvers, not_read_line, stray_note, tool_notes
from kilnfmt.report.terminal import Paint, table, visible
from kilnfmt.trust.status import Item

if TYPE_CHECKING:
    from pathlib import Path

    from kilnfmt.jobs.trust.approving import Approval, TakenOver
    from kilnfmt.jobs.trust.signing import Revocation, Signing
    from kilnfmt.jobs.trust.status import Items
    from kilnfmt.trust.elsewhere import Elsewhere
    from kilnfmt.trust.signing.signatures import Ignored
    from kilnfmt.trust.signing.signers import Signer

_REASONS = 10


def status_text(items: Items[Item], paint: Paint) -> str:
    """Only what needs attention, and then who has approved the rest."""
    is_gate = items.signatures_needed is not None
    pending = [item for item in items if item.needs_approval]
    lines = _rows(items, pending, paint)
    lines += _ignored_lines(items.ignored_signatures, is_gate)
    lines += _approver_lines(items)
    if pending:
        lines += elsewhere_note(items.approved_elsewhere) + revoked_advice(pending)
    lines.append(_verdict(items, len(pending), is_gate))
    if items.not_read:
        lines.append(visible(not_read_line(items.not_read)))
    return "\n".join(lines)


def _verdict(items: Items[Item], pending: int, is_gate: bool) -> str:
    present = sum(item.state != "removed" and not item.artifact.within for item in items)
    if pending:
        return f"Not approved: {pending:,} of {present:,}. {_advice(items, is_gate)}"
    if items.troubles:
        return visible(f"Cannot vouch for this checkout: {items.troubles[0].message}.")
    needed = items.signatures_needed or 1
    by_whom = f", each by at least {needed:,} signers" if needed > 1 else ""
    return f"Everything is approved ({counted(present, 'item')}){by_whom}." if present else NO_ITEMS


def _advice(items: Items[Item], is_gate: bool) -> str:
    if not is_gate:
        return "Read and approve with `kilnfmt trust`."
    if items.troubles:
        return visible(f"First, {items.troubles[0].message}.")
    if not any(item.needs_approval and item.can_be_approved for item in items):
        return "No signature can approve that as it is."
    if (needed := items.signatures_needed or 1) > 1:
        return f"Another signer adds theirs with `kilnfmt trust --sign --signatures {needed}`."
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
    if any(item.status.approvals.is_barred(item.digest) for item in items):
        return ["A version that a signer has revoked cannot be approved: change or remove it."]
    return []


def _rows(items: Items[Item], pending: Sequence[Item], paint: Paint) -> list[str]:
    shown = _pending_with_gists(pending) if pending else []
    listed = {id(item.artifact) for item in pending}
    for item in items:
        if not item.needs_approval and (item.state == "removed" or _is_held_up_visibly(item, listed)):
            shown.append((item, ""))
    rows = [(item.state, item.name, label_of(item.kind), item.path, note) for item, note in shown]
    lines = []
    for (item, _), line in zip(shown, table(rows, paint), strict=True):
        lines.append(line)
        lines += [f"{'':9}{visible(note)}" for note in _notes_under(item, items.signatures_needed)]
    return lines


def _is_held_up_visibly(item: Item, listed: set[int]) -> bool:
    """A shared module holds up most of a repository. Its own row says that, if it has one."""
    if not (item.artifact.within or item.kind == CHECKOUT_CODE):
        return bool(item.held_up_by)
    return not item.artifact.within and any(id(other.artifact) not in listed for other in item.held_up_by)


def _pending_with_gists(pending: Sequence[Item]) -> list[tuple[Item, str]]:
    # These load the review, which is not needed when everything is approved.
    from kilnfmt.report.text.diff import gist
    from kilnfmt.review.gains import riskiest_first

    return [(change, gist(change)) for change in riskiest_first(pending)]


def _notes_under(item: Item, needed: int | None) -> list[str]:
    """`needed` is the number of signatures that the gate wants, and None anywhere else."""
    if item.state == "trusted":
        names = [other.name for other in item.held_up_by]
        note = f"reaches unapproved {first_few(names, 3)}"
        return [f"{note}, at least" if len(names) == limits.REACHED else note]
    if not item.is_stray:
        count = _count_note(item.signed_by, needed) if item.can_be_approved else []
        return item.problems + tool_notes(item) + count
    return item.problems + (_notes_on_signed_stray(item, needed) if needed else [stray_note(item)])


def _count_note(signers: list[str], needed: int | None) -> list[str]:
    if needed is None or needed == 1:
        return []
    from kilnfmt.trust.signing.people import signature_count

    return [signature_count(signers, needed)]


def _notes_on_signed_stray(item: Item, needed: int) -> list[str]:
    from kilnfmt.trust.signing.dismissals import removal_digest

    if item.problems or item.record is None:
        return ["it was signed, and its file can no longer be read"]
    digest = removal_digest(item.record)
    return [
        f"{item.path} is still there, but this is no longer found in it.",
        *_count_note(item.status.approvals.dismissed_by(digest), needed),
        "If that is right, a signer runs `kilnfmt trust --sign`. In a clone that never had it, they run",
        f"`kilnfmt untrust --sign --digest {digest}`.",
    ]


def _ignored_lines(ignored: Sequence[Ignored], is_gate: bool) -> list[str]:
    counts = Counter(each.reason for each in ignored)
    examples = {each.reason: each.path for each in ignored}
    lines = []
    for reason, count in counts.most_common(_REASONS):
        more = f" ({count - 1:,} more like it)" if count > 1 else ""
        lines.append(visible(f"Signature ignored: {examples[reason]} {reason}{more}."))
    if len(counts) > _REASONS:
        lines.append("More are ignored. `--format json` lists them all.")
    if not is_gate and any("not accepted" in reason for reason in counts):
        lines.append("If a key is yours or a teammate's, accept it with `kilnfmt signers add NAME KEY.pub`.")
    return lines


def _approver_lines(items: Sequence[Item]) -> list[str]:
    if not any(item.approved_by for item in items):
        return []
    approved = grouped(
        (name, f"{item.name} (tests)" if item.artifact.part_of else item.name)
        for item in items
        if item.state == "trusted" and not item.artifact.within
        for name in approvers(item)
    )
    return [visible(f"Approved by {name}: {first_few(names)}.") for name, names in sorted(approved.items())]


def list_text(items: Sequence[Item], paint: Paint) -> str:
    if not items:
        return NO_ITEMS
    rows = [("STATE", "KIND", "ID", "FUNCTION", "NAME")]
    for item in items:
        name = f"{item.name} (archived)" if item.archived else item.name
        rows.append((item.state, label_of(item.kind), item.id or "-", item.function_name or "-", name))
    return "\n".join(table(rows, paint))


def approval_text(approval: Approval, signing: Signing | None) -> str:
    approved, left = approval
    rest = f" Not approved: {len(left):,}." if left else ""
    lines = [
        f"Approved {counted(len(approved), 'item')}.{rest}" if approved or left else "Nothing needs approval."
    ]
    if signing:
        lines += _signing_lines(signing)
    return "\n".join(lines)


def _signing_lines(signing: Signing) -> list[str]:
    if signing.files:
        lines = [f"  signed  {_described(item)}" for item in signing.items]
        lines += [visible(f"  gone    {name}") for name in signing.dismissed]
        lines += _to_commit(f"Signed {counted(signing.signed, 'item')}.", signing.files)
    else:
        lines = ["There is nothing that you have read and this key has not signed."]
    if signing.left_out:
        names = first_few([item.name for item in signing.left_out])
        lines.append(visible(f"Left out, since you have not been shown them: {names}."))
        lines.append("If they need your signature too, name them, or add `--signatures 2`.")
    return lines


def signer_question(signer: Signer) -> str:
    return visible(
        f"That checkout accepts {signer.name} ({signer.fingerprint}) as a signer. Accept them here too?"
    )


def taken_over_text(taken: TakenOver) -> str:
    lines = [f"  approved  {_described(item)}" for item in taken.approved]
    for signer in taken.signers:
        lines.append(visible(f"Signatures by {signer.name} ({signer.fingerprint}) now count here too."))
    for signer in taken.declined:
        advice = "`kilnfmt signers add` would change that"
        lines.append(
            visible(f"Signatures by {signer.name} ({signer.fingerprint}) do not count here. {advice}.")
        )
    rest = f" Not approved: {len(taken.left):,}. Read and approve with `kilnfmt trust`." if taken.left else ""
    return "\n".join([*lines, f"Took over the approval of {counted(len(taken.approved), 'item')}.{rest}"])


def _described(item: Item) -> str:
    return visible(f"{item.digest[:12]}  {item.name}  {label_of(item.kind)}")


def withdrawn_text(withdrawn: Items[Item]) -> str:
    lines = [f"Withdrew the approval of {counted(len(withdrawn), 'item')}."]
    if signed := withdrawn.still_signed:
        lines.append(visible(f"Still trusted through a signer: {first_few([item.name for item in signed])}."))
        digest = signed[0].digest[:12] if len(signed) == 1 else "DIGEST"
        lines.append(f"`kilnfmt untrust --digest {digest}` overrules that for one version.")
    return "\n".join(lines)


def revocation_text(revocation: Revocation, is_signed: bool) -> str:
    lines = []
    for digest, name in revocation.versions.items():
        what = f"a version of {name}" if name else "which nothing here has had"
        lines.append(visible(f"Revoked {digest[:12]}, {what}."))
    if revocation.files:
        lines += _to_commit("Signed.", revocation.files)
    elif is_signed:
        lines.append("This key had signed that already.")
    else:
        lines.append("That holds in this checkout only.")
    return "\n".join(lines)


def _to_commit(done: str, files: Sequence[Path]) -> list[str]:
    paths = (visible(f"  {Paths(str(file.parent))(file.name)}") for file in files)
    return [f"{done} Commit and push {'this' if len(files) == 1 else 'these'}:", *paths]
