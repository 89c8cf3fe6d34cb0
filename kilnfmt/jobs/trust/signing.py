"""Share approvals and revocations with a team, and say whose count."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kilnfmt.core.project import Project
from kilnfmt.core.wording import did_you_mean
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.approved import all_projects, open_approved
from kilnfmt.formats.discovery import Where, place_of
from kilnfmt.jobs.trust.approving import (
    Approval,
    Choose,
    UnknownDigest,
    digest_prefixes,
    named,
    offer,
    wanted,
)
from kilnfmt.jobs.trust.gate import dismissals_to_sign
from kilnfmt.jobs.trust.status import Items
from kilnfmt.review.gains import Change, riskiest_first
from kilnfmt.trees.checkouts import checkout_around
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trust import policy
from kilnfmt.trust.signing.publishing import Entry, SigningKey
from kilnfmt.trust.signing.signers import Signer, change_signers, checkout_of, read_signer, signers_of
from kilnfmt.trust.signing.statements import APPROVES, REVOKES, SOURCES, entry_for
from kilnfmt.trust.status import Item, Status, by_project
from kilnfmt.trust.store import Record, Store

_Key = str | os.PathLike[str] | None


class Signing(NamedTuple):
    """What came of signing approvals."""

    approval: Approval
    signed: int
    """How many versions. One that the key had signed before is not signed again."""
    files: list[Path]
    """What was written, and has to be committed."""
    items: Sequence[Item] = ()
    """What was signed."""
    left_out: Sequence[Item] = ()
    """What is approved here, but was not signed, since the user has not been shown it."""
    dismissed: Sequence[str] = ()
    """The names of the signed items that have left their files, and of the project as it was."""


class Revocation(NamedTuple):
    """What came of revoking versions."""

    versions: dict[str, str | None]
    """The name of each, by its digest. None if nothing here has ever had that digest."""
    files: list[Path]


def sign_tools(
    project: Where = None,
    *tools: str,
    digests: Sequence[str] | None = None,
    key: _Key = None,
    choose: Choose | None = None,
) -> Signing:
    """Sign those of `tools`, or of all, that the user was shown. `key` is by default git's `user.signingkey`.

    `choose` is first offered the others, as in `trust_tools`. Without it, they are left out.
    """
    statuses, items = wanted(project, tools, digests)
    keys = {status: SigningKey(status.project, key) for status in by_project(items)}
    # What only another signer has read is offered when it is named, and then all of it is shown.
    unread = [item for item in _approved_unseen(items) if tools or digests or _is_own(item)]
    changes = riskiest_first([*map(_whole, unread), *(item for item in items if item.state != "trusted")])
    approval = offer(Items(changes, statuses), choose or (lambda _: ()))
    signed, files = list[Item](), list[Path]()
    for status, shown in by_project(filter(_may_sign, items)).items():
        new, written = keys[status].publish(APPROVES, list(map(_entry, shown)))
        digests_signed = {entry["digest"] for entry in new}
        signed += (item for item in shown if item.digest in digests_signed)
        files += map(Path, written)
    dismissed = []
    for status, dismissals in dismissals_to_sign(list(keys) if tools or digests else statuses):
        new, written = SigningKey(status.project, key).publish(REVOKES, dismissals)
        dismissed += [entry["name"] or "" for entry in new]
        files += map(Path, written)
    return Signing(approval, len(signed), files, signed, _approved_unseen(items), dismissed)


def revoke_versions(project: Where, *digests: str, sign: bool = False, key: _Key = None) -> Revocation:
    """Retire these versions here, whoever has approved them. With `sign`, for all who accept the key too."""
    statuses, _ = named(project, ())
    found: dict[Status, dict[str, Record | None]] = {}
    for prefix in digest_prefixes(digests):
        holders = [
            (s, digest, r) for s in statuses for digest, r in _versions(s) if digest.startswith(prefix)
        ]
        for status, digest, record in holders:
            found.setdefault(status, {}).setdefault(digest, record)
        if holders:
            continue
        if not (sign and len(prefix) == 64):
            hint = "to revoke it for others all the same, give all 64 digits and --sign"
            raise UnknownDigest(
                f"no version that is here, or was approved here, has the digest {prefix}", hint
            )
        found.setdefault(statuses[0], {})[prefix] = None
    keys = {status: SigningKey(status.project, key) for status in found if sign}
    result = Revocation({}, [])
    for status, versions in found.items():
        policy.retire(status.store, versions)
        result.versions.update({digest: record and record.name for digest, record in versions.items()})
        if sign:
            entries = [
                entry_for(r._replace(digests=[d])) if r else {"digest": d} for d, r in versions.items()
            ]
            result.files.extend(map(Path, keys[status].publish(REVOKES, entries)[1]))
    return result


def list_signers(project: Where = None) -> list[Signer]:
    """Whose signatures count in this checkout."""
    return list(dict.fromkeys(signer for checkout in _checkouts(project) for signer in signers_of(checkout)))


def add_signer(project: Where, name: str, key: str | os.PathLike[str]) -> Signer:
    """Let the signatures of the public key in the file `key` count in this checkout, under `name`."""
    new = read_signer(name, os.fspath(key))
    for checkout in _checkouts(project):
        before = change_signers(
            checkout, lambda old: [s for s in old if s.fingerprint != new.fingerprint] + [new]
        )
        for found in _projects_in(checkout):
            if not before or new in before:
                policy.forget_identity(Store(found))
            policy.remember(Status(found))
    return new


def remove_signer(project: Where, name: str) -> list[Signer]:
    """Stop counting every key of this name, or the one with this fingerprint. Their revocations lapse too."""
    signers = list_signers(project)
    if not (gone := [signer for signer in signers if name in (signer.name, signer.fingerprint)]):
        hint = did_you_mean(name, [signer.name for signer in signers]) or "`kilnfmt signers list` shows them"
        raise KilnfmtError(f"no signer here is called `{name}`", hint)
    for checkout in _checkouts(project):
        change_signers(checkout, lambda old: [signer for signer in old if signer not in gone])
        for found in _projects_in(checkout):
            policy.note_removed_signers(Store(found), [signer.fingerprint for signer in gone])
    return gone


def _checkouts(project: Where) -> list[str]:
    """Outside git, each project at the path stands for itself."""
    root = os.path.realpath(place_of(project).root)
    if checkout_around(root):
        return [checkout_of(root)]
    return sorted({checkout_of(found.location or "") for found in open_approved(project).projects})


def _projects_in(checkout: str) -> list[Project]:
    return all_projects(FolderTree(checkout)).projects


def _entry(item: Item) -> Entry:
    entry = entry_for(item.status.store.record_of(item.artifact, item.digest))
    sources = item.status.approvals.shown_through(item.digest)
    return {**entry, SOURCES: sources} if sources else entry


def _is_own(item: Item) -> bool:
    return item.status.approvals.is_own(item.artifact, item.digest)


def _may_sign(item: Item) -> bool:
    return item.state != "removed" and item.status.approvals.may_sign(item.artifact, item.digest)


def _approved_unseen(items: Sequence[Item]) -> list[Item]:
    return [item for item in items if item.state == "trusted" and not _may_sign(item)]


def _whole(item: Item) -> Change:
    change = Change(item)
    change.needs_approval, change.approved_version = True, None
    return change


def _versions(status: Status) -> Iterator[tuple[str, Record]]:
    """Every digest that is known here, with what had it."""
    store, signatures = status.store, status.approvals.signatures
    present = (store.record_of(i.artifact, i.digest) for i in status.items if i.state != "removed")
    tables = (store.records, store.memory.seen, signatures.records if signatures else {})
    for record in (*present, *(record for table in tables for record in table.values())):
        for digest in record.digests:
            # A copy may be a rewrite of a version that only its source ever held.
            yield from ((each, record) for each in dict.fromkeys([digest, *status.approvals.lineage(digest)]))
