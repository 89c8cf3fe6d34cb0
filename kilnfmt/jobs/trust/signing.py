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
    may_sign,
    named,
    offer,
    wanted,
)
from kilnfmt.jobs.trust.gate import dismissals_to_sign
from kilnfmt.jobs.trust.status import Items, require_count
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
    signatures: int = 1,
) -> Signing:
    """Sign those of `tools`, or of all, that the user was shown. `key` is by default the one of git.

    `choose` is first offered the others, as in `trust_tools`. Without it, they are left out. What only other
    signers have read is offered if it is named, or if they are fewer than `signatures`.
    """
    require_count(signatures)
    statuses, items = wanted(project, tools, digests)
    keys = {status: SigningKey(status.project, key) for status in by_project(items)}
    is_by_name = bool(tools or digests)
    approval = offer(Items(_to_show(items, is_by_name, signatures), statuses), choose or (lambda _: ()))
    signed, files = _publish_approvals(items, keys)
    dismissed = []
    for status, dismissals in dismissals_to_sign(list(keys) if is_by_name else statuses):
        new, written = SigningKey(status.project, key).publish(REVOKES, dismissals)
        dismissed += [entry["name"] or "" for entry in new]
        files += map(Path, written)
    return Signing(approval, len(signed), files, signed, _approved_unseen(items), dismissed)


def _to_show(items: Sequence[Item], is_by_name: bool, signatures: int) -> list[Change]:
    """A signature vouches for every line, so nothing is compared with what only another signer has read."""
    shown: list[Item] = []
    for item in _approved_unseen(items):
        if is_by_name or _is_own(item) or (signatures > 1 and len(item.signed_by) < signatures):
            shown.append(_since_last_read(item))
    for item in items:
        if item.state != "trusted":
            is_partial = item.needs_approval and not item.is_stray and item.builds_on_signer
            shown.append(_since_last_read(item) if is_partial else item)
    return riskiest_first(shown)


def _publish_approvals(
    items: Sequence[Item], keys: dict[Status, SigningKey]
) -> tuple[list[Item], list[Path]]:
    """Gives what was newly signed, and the files written."""
    signed: list[Item] = []
    files: list[Path] = []
    for status, shown in by_project(filter(may_sign, items)).items():
        new, written = keys[status].publish(APPROVES, list(map(_entry, shown)))
        digests = {entry["digest"] for entry in new}
        signed += [item for item in shown if item.digest in digests]
        files += map(Path, written)
    return signed, files


def revoke_versions(
    project: Where, *digests: str, tools: Sequence[str] = (), sign: bool = False, key: _Key = None
) -> Revocation:
    """Retire these versions here, and the present ones of `tools`, whoever has approved them.

    With `sign`, that holds for all who accept the key too.
    """
    tools = [tools] if isinstance(tools, str) else tools
    statuses, items = named(project, tools)
    present = _present_digests(items) if tools else []
    found = _versions_to_revoke(statuses, digest_prefixes([*digests, *present]), sign)
    keys = {}
    if sign:
        keys = {status: SigningKey(status.project, key) for status in found}
    result = Revocation({}, [])
    for status, versions in found.items():
        policy.retire(status.store, versions)
        for digest, record in versions.items():
            result.versions[digest] = record.name if record else None
        if sign:
            entries = [_revocation_entry(digest, record) for digest, record in versions.items()]
            _, written = keys[status].publish(REVOKES, entries)
            result.files.extend(map(Path, written))
    return result


def _present_digests(items: Sequence[Item]) -> list[str]:
    """A signed revocation is for good, so a tool's tests are not taken along with it."""
    for item in items:
        if item.record and (item.state == "removed" or item.is_stray):
            hint = f"to revoke its last approved version, give --digest {item.record.digests[-1]}"
            raise KilnfmtError(f"{item.name} is gone, so it has no present version", hint)
    tools = {item.artifact.key for item in items}
    return [item.digest for item in items if item.artifact.part_of not in tools]


def _versions_to_revoke(
    statuses: Sequence[Status], prefixes: Sequence[str], sign: bool
) -> dict[Status, dict[str, Record | None]]:
    """For each project, the whole digests, each with what had it."""
    known = [(status, *version) for status in statuses for version in _versions(status)]
    found: dict[Status, dict[str, Record | None]] = {}
    for prefix in prefixes:
        meant = set()
        for status, printed, digest, record in known:
            if printed.startswith(prefix):
                found.setdefault(status, {}).setdefault(digest, record)
                meant.add(printed)
        if len(meant) > 1:
            raise KilnfmtError(f"several digests start with {prefix}", f"give {' or '.join(sorted(meant))}")
        if meant:
            continue
        if not (sign and len(prefix) == 64):
            message = f"no version that is here, or was approved here, has the digest {prefix}"
            raise UnknownDigest(
                message, "to revoke it for others all the same, give all 64 digits and --sign"
            )
        found.setdefault(statuses[0], {})[prefix] = None
    return found


def _revocation_entry(digest: str, record: Record | None) -> Entry:
    return entry_for(record._replace(digests=[digest])) if record else {"digest": digest}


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
    gone = [signer for signer in signers if name in (signer.name, signer.fingerprint)]
    if not gone:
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


def _approved_unseen(items: Sequence[Item]) -> list[Item]:
    return [item for item in items if item.state == "trusted" and not may_sign(item)]


def _since_last_read(item: Item) -> Change:
    """Compared with the last version that the user has been shown, or else with nothing."""
    store = item.status.store
    own = store.records.get(store.key(item.artifact))
    read = [
        each for each in (own.digests if own else ()) if item.status.approvals.may_sign(item.artifact, each)
    ]
    change = Change(item)
    change.needs_approval = True
    change.predecessor = None
    change.approved_version = store.version(read[-1]) if read else None
    change.state = "changed" if change.approved_version else "new"
    return change


def _versions(status: Status) -> Iterator[tuple[str, str, Record | None]]:
    """Every digest that is known here, that of the version which it stands for, and what had that."""
    store = status.store
    for part in status.parts:
        yield part.digest, part.whole.digest, store.record_of(part.whole.artifact, part.whole.digest)
    records = [
        store.record_of(item.artifact, item.digest) for item in status.items if item.state != "removed"
    ]
    records += store.records.values()
    records += store.memory.seen.values()
    if status.approvals.signatures:
        records += status.approvals.signatures.records.values()
    for record in records:
        for digest in record.digests:
            # A copy may be a rewrite of a version that only its source ever held.
            for each in dict.fromkeys([digest, *status.approvals.lineage(digest)]):
                yield each, each, record
    for digest in store.memory.revoked:
        yield digest, digest, None
