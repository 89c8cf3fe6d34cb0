"""The gate in CI. It counts only signatures, and fails on whatever it cannot vouch for."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain

from kilnfmt import limits
from kilnfmt.core.graph import grouped
from kilnfmt.core.paths import Paths
from kilnfmt.core.unread import gap_trouble
from kilnfmt.core.wording import counted
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.approved import open_approved
from kilnfmt.formats.discovery import Where, find_projects, place_of
from kilnfmt.formats.registry import FORMATS
from kilnfmt.formats.runnable import reason_by_name
from kilnfmt.formats.unread import Listing, submodule_gaps
from kilnfmt.trees.base import Unreadable, parent
from kilnfmt.trees.checkouts import checkout_around, common_folder
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.submodules import left_out_of_checkout, submodules_of
from kilnfmt.trust.signing.dismissals import (
    Signed,
    SignedProjects,
    approvals_in_history,
    identity_changes,
    removal_digest,
    signed_projects,
)
from kilnfmt.trust.signing.people import AllowedSigners, signature_count
from kilnfmt.trust.signing.publishing import Entry
from kilnfmt.trust.signing.signers import checkout_of, read_allowed_signers
from kilnfmt.trust.signing.statements import APPROVES, FOLDERS, entry_for
from kilnfmt.trust.status import Status
from kilnfmt.trust.store import lies_in
from kilnfmt.trust.strays import signed_strays


class Gate:
    """The projects at `path`, as `needed` of the signers in the file `signers` have approved them."""

    def __init__(self, path: Where, signers: str, needed: int) -> None:
        self.troubles: list[KilnfmtError] = []
        self._root = os.path.realpath(place_of(path).root)
        allowed = AllowedSigners(read_allowed_signers(signers), needed)
        self._needed = needed
        try:
            self._signed = _ever_signed(self._root)
        except KilnfmtError as error:
            self._signed = {}
            self.troubles.append(error)
        records = {key: list(signed.records.values()) for key, signed in self._signed.items()}
        self.selection = open_approved(path, signed=records)
        locations = {self._root, *(project.location or "" for project in self.selection.projects)}
        self.has_signers = not any(_can_be_changed_from(signers, checkout_of(each)) for each in locations)
        if not self.has_signers:
            message = f"{signers} is in the checkout, so whoever changes a tool can add their own key"
            hint = "take the file from somewhere that a pull request cannot change"
            self.troubles.append(KilnfmtError(message, hint))
        self.statuses = [
            Status(
                project,
                allowed_signers=allowed if self.has_signers else AllowedSigners([], needed),
                once_signed=records.get((project.format.name, project.location or ""), ()),
            )
            for project in self.selection.projects
        ]
        self.troubles += _too_few(allowed, signers)
        self.troubles += self._changed_identities()
        self.troubles += self._submodules_outside()
        self.troubles += self._files_left_out()

    def _submodules_outside(self) -> Iterator[KilnfmtError]:
        """Any of them may hold what a tool imports or a server starts."""
        top = checkout_around(self._root)
        if top is None or top == self._root:
            return
        for gap in submodule_gaps(FolderTree(top)):
            if not lies_in(os.path.join(top, gap.path), self._root):
                yield gap_trouble(gap._replace(path=Paths(top)(gap.path)))

    def _changed_identities(self) -> Iterator[KilnfmtError]:
        """A change may give a project the id of another, in order to bring in what was signed for that."""
        for status in self.statuses:
            if status.troubles or not self.has_signers:
                continue  # Nothing counts anyway, and a shallow clone does not know its own name.
            project = status.project
            for former, now, digest in identity_changes(project, _signed_for(status, self._signed)):
                if not status.is_dismissed(digest):
                    place = status.paths(project.root)
                    message = f"the project in {place} has changed its id, from `{former}` to `{now}`"
                    if self._needed > 1:
                        count = signature_count(status.approvals.dismissed_by(digest), self._needed)
                        message += f" ({count})"
                    yield KilnfmtError(message, "if that is right, a signer runs `kilnfmt trust --sign`")

    def _files_left_out(self) -> Iterator[KilnfmtError]:
        top = checkout_around(self._root)
        if top is None:
            return
        try:
            missing = [path for path in left_out_of_checkout(top) if self._may_matter(top, path)]
        except KilnfmtError as error:
            yield KilnfmtError(f"cannot list what git tracks in {top}: {error.message}", error.hint)
            return
        if missing:
            example = Paths(top)(missing[0])
            message = f"this checkout is sparse, and lacks {counted(len(missing), 'file')} such as {example}"
            yield KilnfmtError(message, "run `git sparse-checkout disable`")

    def _may_matter(self, top: str, path: str) -> bool:
        if lies_in(os.path.join(top, path), self._root):
            return not any(path.endswith(format.bulk_files) for format in FORMATS)
        return reason_by_name(path) is not None


def _too_few(allowed: AllowedSigners, path: str) -> Iterator[KilnfmtError]:
    most = len(set(allowed.people().values())) or 1
    if most < allowed.needed and not any(line.is_authority for line in allowed.lines):
        message = f"{path} has {counted(most, 'different signer')}, and {allowed.needed:,} are wanted"
        hint = "give each person a name and a key of their own: lines that share either are one signer"
        yield KilnfmtError(message, f"{hint}, and a pattern names nobody")


def dismissals_to_sign(statuses: Sequence[Status]) -> Iterator[tuple[Status, list[Entry]]]:
    """What the gate would stop at in each project, and the user has accepted. It is signed as revoked."""
    for root, under_root in grouped((status.project.tree.root or "", status) for status in statuses).items():
        try:
            signed = _ever_signed(os.path.realpath(root))
        except KilnfmtError:
            continue  # Signing needs no history. The gate will ask again.
        for status in under_root:
            if entries := _dismissals(status, _signed_for(status, signed)):
                yield status, entries


def _dismissals(status: Status, signed: Signed) -> list[Entry]:
    project = status.project
    entries: list[Entry] = []
    for record, stray in signed_strays(project, status.store, signed.records.values()):
        own = status.store.known.get(record.key)
        if own and own.removal_seen and not stray.problems:
            entries.append(entry_for(record._replace(digests=[removal_digest(record)])))
    for former, _, digest in identity_changes(project, signed):
        entries.append({"name": f"the project's former name `{former}`", "digest": digest})
    return entries


def _signed_for(status: Status, signed: SignedProjects) -> Signed:
    return signed.get((status.project.format.name, status.project.location or ""), Signed(set(), {}))


def _ever_signed(root: str) -> SignedProjects:
    """A change can delete an approval along with what it hides, so the history counts too."""
    tree = FolderTree(root)
    top = checkout_around(root)
    tops = [top] if top else []
    tops += (os.path.join(root, each.path) for each in submodules_of(tree) if each.checked_out)
    files = chain(_approvals_on_disk(tree), *map(approvals_in_history, tops))
    return signed_projects(files, checkout_of(root))


def _approvals_on_disk(tree: FolderTree) -> Iterator[tuple[str, bytes]]:
    for path in Listing(tree, find_projects(tree)).files:
        if f"/{parent(path)}".endswith(f"/{FOLDERS[APPROVES]}"):
            with suppress(Unreadable):
                yield os.path.join(tree.root, *path.split("/")), tree.read(path)


def _can_be_changed_from(path: str, checkout: str) -> bool:
    """Whether a commit to the checkout can change the file, or any link on the way to it."""
    own_folder = common_folder(checkout)
    return any(
        lies_in(place, checkout) and not lies_in(place, own_folder) for place in _links_and_target(path)
    )


def _links_and_target(path: str) -> Iterator[str]:
    """The real place of each link that is followed in opening `path`, and then that of the file."""
    # Not `abspath`, which would drop "link/..".
    pending = [os.path.join(os.getcwd(), path)]
    for followed, current in enumerate(pending):
        if followed > limits.LINK_HOPS:
            break
        while (above := os.path.dirname(current)) != current:
            if os.path.islink(current):
                folder = os.path.realpath(above)
                yield os.path.join(folder, os.path.basename(current))
                pending.append(os.path.join(folder, os.readlink(current)))
            current = above
    yield os.path.realpath(path)
