"""When an approval is granted, carried over or withdrawn. No other module changes a store.

Who wrote something never decides. An approval is given to what the user was shown or said yes to, and to
kilnfmt's own templates. It follows a mechanical rewrite for as long as the source's approval stands.
Every artifact here must have been read from the bytes that were shown or written, not from the disk, where
something else may have landed since.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress

from kilnfmt.core.model import REACHED_CODE, Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import relative
from kilnfmt.trees.folded import FoldedTree
from kilnfmt.trust.approvals import Approvals
from kilnfmt.trust.digest import digest_of, version_of
from kilnfmt.trust.status import Item, Status
from kilnfmt.trust.store import COMPARED, OWNER, SHOWN, TEMPLATE, Record, Store
from kilnfmt.trust.strays import remains_of


def accept(store: Store, shown: Sequence[Item]) -> None:
    """Record that the user has agreed to these items. Those that cannot be approved are passed over."""
    approved: list[Artifact] = []
    compared: list[Artifact] = []
    gone = []
    for item in shown:
        if item.artifact.problems:
            continue
        if item.is_stray or item.state == "removed":
            gone.append(item.artifact)
        elif item.needs_approval and item.can_be_approved:
            (compared if item.builds_on_signer else approved).append(item.artifact)
    dismissed = store.known.keys() & map(store.key, gone)
    if approved or dismissed:
        store.approve(approved, SHOWN, seen_removed=dismissed)
    if compared:
        store.approve(compared, COMPARED)


def grant_to_template(store: Store, artifacts: Sequence[Artifact]) -> None:
    """Approve what kilnfmt's own template gives. Until `confirm`, its absence goes unreported.

    So this can come before the files are put in place, and a kill between the two costs nothing.
    """
    if artifacts:
        store.approve(artifacts, TEMPLATE, seen_removed=list(map(store.key, artifacts)))


def confirm(store: Store, artifacts: Sequence[Artifact]) -> None:
    """What was approved ahead has been written, so from now on its removal is reported."""
    if keys := store.known.keys() & map(store.key, artifacts):
        store.mark_removed(keys, is_seen=False)


def dismiss(store: Store, artifacts: Sequence[Artifact]) -> None:
    """The user has had these removed, so their absence is no news."""
    if keys := store.known.keys() & map(store.key, artifacts):
        store.mark_removed(keys, is_seen=True)


def carry_to_rewrite(before: Project, after: Project, written: Mapping[str, bytes]) -> None:
    """Approve in `after` what differs by `written` alone from a version that was approved in `before`.

    Call it just before the files are put in place: a kill between the two then costs no approval.
    """
    status = Status(before)
    # One file may hold several artifacts, so the path alone does not say which of them was approved.
    trusted = {
        (item.artifact.key, item.artifact.path): item for item in status.items if item.state == "trusted"
    }
    rewrites = []
    for artifact in after.artifacts:
        old = trusted.get((artifact.key, artifact.path))
        if old is None or artifact == old.artifact or not _is_rewrite_of(old.artifact, artifact, written):
            continue
        digest = digest_of(artifact)
        if digest != old.digest and not status.approvals.revoked_by(digest):
            rewrites.append((old.digest, artifact))
    if rewrites:
        status.store.approve_rewrites(rewrites)


def _is_rewrite_of(old: Artifact, new: Artifact, written: Mapping[str, bytes]) -> bool:
    """Whether `new` is sound, and each of its files was either just written or is as in `old`."""
    if new.problems:
        return False
    return all(data == written.get(path, old.files.get(path)) for path, data in new.files.items())


def carry_to_copies(source: Project, dest: Project, folders: Collection[str]) -> int:
    """Approve what is in these folders of `dest` exactly as `source` has approved it. Counts the rest."""
    status = Status(dest)
    approvals = Approvals(source)
    arrived = [item for item in status.unapproved if item.artifact.folder in folders]
    withdrawn = set(status.store.origins.withdrawn)
    # A signature counts for one project, so only the owner's own approvals travel.
    carried = [
        item
        for item in arrived
        if approvals.is_own(item.artifact, item.digest) and not item.revoked and item.digest not in withdrawn
    ]
    if carried:
        lineage = [digest for item in carried for digest in approvals.lineage(item.digest)]
        status.store.approve_copies([item.artifact for item in carried], approvals.store, lineage)
    return len(arrived) - len(carried)


def carry_to_successor(project: Project, old: Artifact, new: Artifact) -> Callable[[], None]:
    """If `old` is trusted, approve `new`, which is its code about to be copied beside another tool.

    Call the result once the copy is in place.
    """
    approvals = Approvals(project)
    is_same = version_of(old).code == version_of(new).code and not new.problems
    if is_same and approvals.counts(old, digest_of(old)) and not approvals.revoked_by(digest_of(new)):
        approvals.store.approve_rewrites([(digest_of(old), new)])
        dismiss(approvals.store, [new])
    return lambda: confirm(approvals.store, [new])


def take_over(status: Status, other: Store) -> None:
    """Add what the user has approved and revoked in another checkout of theirs."""
    here = set(map(status.store.key, status.project.artifacts))
    view = FoldedTree(status.project.tree)
    theirs = (record for key, record in other.known.items() if key not in here)
    absent = {r.key for r in theirs if r.removal_seen or not remains_of(r, view, status.project.root)}
    status.store.take_over(other, absent)


def withdraw(status: Status, items: Sequence[Item], *, everything: bool = False) -> list[Item]:
    """Forget every approved version of these items, and give an item for each approval that goes.

    `everything` also takes the records of what is gone and no longer reported.
    """
    named = {item.record.key: item for item in items if item.record}
    records = {key: record for key, record in status.store.known.items() if everything or key in named}
    had_approval = []
    for key, record in records.items():
        item = named.get(key) or status.removed(record)
        if key in status.store.records or item.is_stray:
            had_approval.append(item)
    if records or items:
        status.store.revoke(records, [item.digest for item in items])
    return had_approval


def note_removed_signers(store: Store, fingerprints: Iterable[str]) -> None:
    """Keep `trust --from` from offering these keys again."""
    store.note_removed_signers(fingerprints)


def retire(store: Store, digests: Iterable[str]) -> None:
    """Keep these versions from counting, whoever has approved them, until the owner does so again."""
    store.learn(revoked={digest: [OWNER] for digest in digests})


def statuses_of(projects: Sequence[Project]) -> list[Status]:
    """For the projects of a checkout on disk. Their stores are first brought up to date with it."""
    for project in projects:
        if project.deferred:
            with suppress(KilnfmtError):  # With a read-only state folder, that code is simply new.
                _carry_to_holders(project)
    statuses = [Status(project) for project in projects]
    for status in statuses:
        remember(status)
    return statuses


def _carry_to_holders(project: Project) -> None:
    """Files that the owner has read become a server's program once an entry starts them. They stay read."""
    approvals = Approvals(project)
    files = [file for key in project.deferred for file in project.with_key(key)]
    read = {file.path for file in files if approvals.may_sign(file, digest_of(file))}
    holders = {id(holder): (other, holder) for other, holder in project.deferred.values()}
    for other, holder in holders.values():
        if holder.kind in REACHED_CODE and read.issuperset(holder.files) and not holder.problems:
            theirs = Approvals(other)
            # Whatever the owner has said there of any version stands.
            is_new = not (theirs.record(holder.key) or theirs.store.origins.withdrawn)
            if is_new and not (theirs.troubles or theirs.revoked_by(digest_of(holder))):
                theirs.store.approve([holder], SHOWN)


def remember(status: Status) -> None:
    """Keep what signatures have said of the files in a checkout, since the next pull may delete them.

    The text of each signed version is what a later change is compared with.
    """
    store = status.store
    signatures = status.approvals.signatures
    if signatures is None or store.folder is None:
        return
    revoked = _new_revocations(store, signatures.revokers)
    seen = _newly_seen(status)
    identities = None
    if signatures.identities and not store.memory.identities:
        identities = signatures.identities
    if revoked or seen or identities:
        with suppress(KilnfmtError):  # A state folder that is read-only can still be looked through.
            store.learn(revoked=revoked, seen=seen, identities=identities)


def _new_revocations(store: Store, revokers: Mapping[str, list[str]]) -> dict[str, list[str]]:
    known = store.memory.revoked
    return {digest: keys for digest, keys in revokers.items() if set(keys).difference(known.get(digest, ()))}


def _newly_seen(status: Status) -> list[Artifact]:
    """What is trusted through a signature alone, and is not in the store's memory yet."""
    store = status.store
    known = store.known
    return [
        item.artifact
        for item in status.items
        if item.state == "trusted"
        and not store.is_recorded(item.artifact, item.digest)
        and not _is_remembered(item, known.get(store.key(item.artifact)))
    ]


def _is_remembered(item: Item, record: Record | None) -> bool:
    if record is None or record.removal_seen or item.digest not in record.digests:
        return False
    return record.path == relative(item.artifact.path, item.status.project.root)


def forget_identity(store: Store) -> None:
    """Accept the project as what it says that it is now."""
    if store.memory.identities:
        store.learn(identities=[])
