"""What `trust` and `untrust` have done."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from kilnfmt.core.paths import Paths
from kilnfmt.core.wording import counted, first_few
from kilnfmt.report.terminal import visible

if TYPE_CHECKING:
    from pathlib import Path

    from kilnfmt.api.signing import Revocation, Signing
    from kilnfmt.api.status import Items
    from kilnfmt.api.trust import Approval, TakenOver
    from kilnfmt.trust.status import Item


def approval_text(approval: Approval, signing: Signing | None) -> str:
    approved, left = approval
    rest = f" Not approved: {len(left):,}." if left else ""
    lines = [
        f"Approved {counted(len(approved), 'item')}.{rest}" if approved or left else "Nothing needs approval."
    ]
    if signing and signing.files:
        lines += _to_commit(f"Signed {counted(signing.signed, 'item')}.", signing.files)
    elif signing:
        lines.append("There is nothing of your own approval that this key has not signed.")
    return "\n".join(lines)


def taken_over_text(taken: TakenOver) -> str:
    lines = [visible(f"Signatures by {s.name} ({s.fingerprint}) now count here too.") for s in taken.signers]
    rest = f" Not approved: {len(taken.left):,}. Read and approve with `kilnfmt trust`." if taken.left else ""
    return "\n".join([*lines, f"Took over the approval of {counted(len(taken.approved), 'item')}.{rest}"])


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
