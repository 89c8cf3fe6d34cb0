"""What `trust` and `untrust` have done."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kilnfmt.core.paths import Paths
from kilnfmt.core.wording import counted, first_few
from kilnfmt.formats.registry import label_of
from kilnfmt.report.terminal import visible

if TYPE_CHECKING:
    from pathlib import Path

    from kilnfmt.jobs.trust.approving import Approval, TakenOver
    from kilnfmt.jobs.trust.signing import Revocation, Signing
    from kilnfmt.jobs.trust.status import Items
    from kilnfmt.trust.signing.signers import Signer
    from kilnfmt.trust.status import Item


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
        lines.append("`kilnfmt trust TOOL --sign` shows all of one, and asks.")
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
    if names := [item.name for item in withdrawn.still_signed]:
        lines.append(visible(f"Still trusted through a signer: {first_few(names)}."))
        lines.append("`kilnfmt untrust --digest` overrules that for one version.")
    return "\n".join(lines)


def revocation_text(revocation: Revocation, is_signed: bool) -> str:
    lines = [
        visible(
            f"Revoked {digest[:12]}, " + (f"a version of {name}." if name else "which nothing here has had.")
        )
        for digest, name in revocation.versions.items()
    ]
    if revocation.files:
        lines += _to_commit("Signed.", revocation.files)
    else:
        lines.append(
            "This key had signed that already." if is_signed else "That holds in this checkout only."
        )
    return "\n".join(lines)


def _to_commit(done: str, files: Sequence[Path]) -> list[str]:
    paths = (visible(f"  {Paths(str(file.parent))(file.name)}") for file in files)
    return [f"{done} Commit and push {'this' if len(files) == 1 else 'these'}:", *paths]
