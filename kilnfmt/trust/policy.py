"""When an approval is granted, carried over or withdrawn. No other module changes a store.

Writing a file never approves it. An approval is given to what the user has read or written themselves, and
it follows a rewrite by kilnfmt, or a copy, only from a version that had one. Every artifact here must have
been read from the bytes that were shown or written, not from the disk, where something else may have
landed since.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.trust.digest import digest_of
from kilnfmt.trust.status import Item, Status
from kilnfmt.trust.store import Store


def grant(store: Store, artifacts: Sequence[Artifact], *, seen_removed: Sequence[Artifact] = ()) -> None:
    """Approve what the user has read or written, and stop reporting what they have seen to be gone."""
    dismissed = store.records.keys() & map(store.key, seen_removed)
    if artifacts or dismissed:
        store.approve(artifacts, seen_removed=dismissed)


def grant_ahead(store: Store, artifacts: Sequence[Artifact]) -> None:
    """Approve what is about to be written. If a kill comes first, it is not reported as removed."""
    if artifacts:
        store.approve(artifacts, seen_removed=list(map(store.key, artifacts)))


def confirm(store: Store, artifacts: Sequence[Artifact]) -> None:
    """What `grant_ahead` approved has been written, so from now on its removal is reported."""
    grant(store, [artifact for artifact in artifacts if store.is_approved(artifact, digest_of(artifact))])


def accept(store: Store, shown: Sequence[Item]) -> None:
    """Record that the user has agreed to these items. What cannot be read stays unapproved."""
    readable = [item for item in shown if not item.artifact.problems]
    gone = [item.artifact for item in readable if item.is_stray or item.state == "removed"]
    grant(
        store,
        [item.artifact for item in readable if item.needs_approval and not item.is_stray],
        seen_removed=gone,
    )


def carry_to_rewrite(before: Project, after: Project, written: Mapping[str, bytes]) -> None:
    """Approve in `after` what differs by `written` alone from a version that was approved in `before`.

    Call it just before the files are put in place: a kill between the two then costs no approval.
    """
    status = Status(before)
    # One file may hold several artifacts, so the path alone does not say which of them was approved.
    trusted = {(e.artifact.key, e.artifact.path): e for e in status.items if e.state == "trusted"}
    rewritten = [
        artifact
        for artifact in after.artifacts
        if (old := trusted.get((artifact.key, artifact.path)))
        and not artifact.problems
        and all(
            data == written.get(path, old.artifact.files.get(path)) for path, data in artifact.files.items()
        )
        and old.digest != digest_of(artifact)
    ]
    grant(status.store, rewritten)


def carry_to_copies(source: Project, dest: Project, folders: Collection[str]) -> int:
    """Approve what is in these folders of `dest` exactly as `source` has approved it. Counts the rest."""
    status, approvals = Status(dest), Store(source)
    arrived = [item for item in status.unapproved if item.artifact.folder in folders]
    approved = [item.artifact for item in arrived if approvals.is_approved(item.artifact, item.digest)]
    grant(status.store, approved)
    return len(arrived) - len(approved)


def withdraw(status: Status, items: Iterable[Item], *, everything: bool = False) -> list[Item]:
    """Forget every approved version of these items, and give an item for each record that goes.

    `everything` also takes the records of what is gone and no longer reported.
    """
    named = {id(item.record): item for item in items}
    records = {key: r for key, r in status.store.records.items() if everything or id(r) in named}
    if records:
        status.store.revoke(records)
    return [named.get(id(record)) or status.removed(record) for record in records.values()]
