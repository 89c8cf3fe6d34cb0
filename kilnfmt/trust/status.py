"""Compare what a project holds with what was approved in it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from kilnfmt import limits
from kilnfmt.core.graph import grouped, nearest_targets
from kilnfmt.core.model import Artifact
from kilnfmt.core.paths import Paths
from kilnfmt.core.project import Project
from kilnfmt.trees.base import relative
from kilnfmt.trust.approvals import Approvals
from kilnfmt.trust.diff import PartDiff, diff_artifact, diff_versions
from kilnfmt.trust.digest import Version, digest_of, files_digest, version_digest
from kilnfmt.trust.store import Record
from kilnfmt.trust.strays import is_reported, remembered, signed_strays, strays_among

if TYPE_CHECKING:
    from kilnfmt.trust.baselines import Baselines, Predecessor
    from kilnfmt.trust.signing.people import AllowedSigners

_T = TypeVar("_T")
_I = TypeVar("_I", bound="Item")

State = Literal["trusted", "new", "changed", "removed"]


class Item:
    """One thing that can run, and whether it is approved. `JSON_KEYS` names its public attributes."""

    JSON_KEYS: tuple[str, ...] = (
        *("kind", "id", "name", "function_name", "path", "digest", "state", "reaches_untrusted"),
        *("archived", "problems", "approved_by", "revoked", "replaces", "format"),
    )

    def __init__(
        self, status: Status, artifact: Artifact, state: State, digest: str, record: Record | None
    ) -> None:
        """The artifact of a removed one holds only what its record remembers."""
        self.status = status
        self.artifact = artifact
        self.record = record
        self.state = state
        self.digest = digest
        self.needs_approval = state in ("new", "changed") and artifact.within is None
        self.kind = artifact.kind
        self.id = artifact.id
        self.name = artifact.name
        self.function_name = artifact.function_name
        self.archived = artifact.archived

    @property
    def format(self) -> str:
        return self.status.project.format.name

    @property
    def whole(self) -> Item:
        """The item that is approved in its place, if it is only a part of one. Otherwise itself."""
        if self.artifact.within is None or self.state == "removed":
            return self
        return self.status.item(self.status.project.with_key(self.artifact.within.key)[0])

    @property
    def parts(self) -> Sequence[Item]:
        """The tools that are approved with it."""
        return self.status.parts_by_whole.get(self.artifact.key, ())

    @property
    def is_stray(self) -> bool:
        """Whether its file is still there, but no longer holds it. That is a change until it is dismissed."""
        return id(self.artifact) in self.status.strays

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}: {self.kind}, {self.state}>"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and all(
            getattr(self, key) == getattr(other, key) for key in self.JSON_KEYS
        )

    def __hash__(self) -> int:
        return hash(self.digest)

    @property
    def path(self) -> str:
        return self.status.paths(self.artifact.path)

    @property
    def problems(self) -> list[str]:
        return [f"{self.status.paths(p.path)}: {p.message}" for p in self.artifact.problems]

    @cached_property
    def held_up_by(self) -> list[Item]:
        """The other unapproved items that it can reach, nearest first, up to `limits.REACHED`."""
        reached = self.status.nearest_unapproved.get(id(self.artifact), ())
        items = [self.status.item(other) for other in reached if other is not self.artifact]
        # Several files may be approved as one item of another project.
        return list({id(item): item for item in items}.values())[: limits.REACHED]

    @property
    def reaches_untrusted(self) -> list[str]:
        return [item.path for item in self.held_up_by]

    @property
    def approved_by(self) -> list[str]:
        """The accepted signers by whose approval it is trusted."""
        whole = self.whole
        approvals = whole.status.approvals
        return (
            self.signed_by if approvals.signatures and approvals.counts(whole.artifact, whole.digest) else []
        )

    @property
    def signed_by(self) -> list[str]:
        """The different signers who have signed this version, even if they are too few or it is revoked."""
        whole = self.whole
        return whole.status.approvals.signed_by(whole.status.store.key(whole.artifact), whole.digest)

    @property
    def is_latest_signed(self) -> bool:
        """Whether it is signed, and no later version of it is. A return to an old one deserves a look."""
        signatures = self.status.approvals.signatures
        if not (signatures and self.approved_by):
            return False
        return signatures.records[self.status.store.key(self.artifact)].digests[-1] == self.digest

    @property
    def revoked_by(self) -> list[str]:
        return self.whole.status.approvals.revoked_by(self.whole.digest)

    @property
    def revoked(self) -> bool:
        return bool(self.revoked_by)

    @property
    def can_be_approved(self) -> bool:
        return not (self.artifact.problems or self.status.approvals.is_barred(self.digest))

    @cached_property
    def predecessor(self) -> Predecessor | None:
        """For a new item, the approved one of which it is an edited copy."""
        return self.status.baselines.predecessor(self.artifact) if self.state == "new" else None

    @property
    def replaces(self) -> str | None:
        return self.predecessor.id if self.predecessor else None

    @cached_property
    def approved_version(self) -> Version | None:
        """The version to compare it with: its own that was approved last, or else its predecessor's."""
        if self.predecessor:
            return self.predecessor.version
        return self.status.baselines.version(self.record.key, self.artifact) if self.record else None

    @property
    def builds_on_signer(self) -> bool:
        """Whether its diff leaves out lines that only somebody else has read."""
        old = self.approved_version
        return old is not None and self.status.approvals.is_second_hand(version_digest(old))

    @cached_property
    def diff(self) -> list[PartDiff]:
        """What has changed since the last approval. With none, everything is shown as added."""
        if self.artifact.within:
            return []  # That of the whole shows it.
        old = self.approved_version
        is_gone = self.state == "removed" or (self.is_stray and not self.artifact.problems)
        return diff_versions(old, None) if is_gone else diff_artifact(old, self.artifact)


class Status:
    """The state of each artifact in `project`, which may be read from a folder, the index or a commit."""

    def __init__(
        self,
        project: Project,
        paths: Paths | None = None,
        allowed_signers: AllowedSigners | None = None,
        once_signed: Collection[Record] = (),
    ) -> None:
        """The gate has no store to remember what was here, so it gives what was `once_signed`."""
        self.project = project
        self.paths = paths or Paths(project.tree.root)
        self.approvals = Approvals(project, allowed_signers)
        self.store = self.approvals.store
        self.troubles = self.approvals.troubles
        self.strays: set[int] = set()
        self._allowed_signers = allowed_signers
        self._others: dict[Project, Status] = {}
        self.items = self._compare()
        """What is approved by itself, and in this project."""
        if once_signed:
            self.items += self._undismissed(once_signed)
        self._derived: dict[object, Any] = {}

    @property
    def unapproved(self) -> list[Item]:
        return [item for item in self.items if item.needs_approval]

    def item(self, artifact: Artifact) -> Item:
        """For code that is approved in another project, the item that holds it there."""
        if artifact.within:
            return self._part_items[id(artifact)]
        if artifact.key not in self.project.deferred:
            return self._by_identity[id(artifact)]
        project, holder = self.project.deferred[artifact.key]
        if project not in self._others:
            self._others[project] = Status(project, self.paths, self._allowed_signers)
        return self._others[project].item(holder)

    @property
    def parts(self) -> list[Item]:
        """The artifacts that are approved as a part of another. None of them `needs_approval` itself."""
        return list(self._part_items.values())

    @cached_property
    def parts_by_whole(self) -> dict[str, list[Item]]:
        return grouped((part.artifact.within.key, part) for part in self.parts if part.artifact.within)

    @cached_property
    def _part_items(self) -> dict[int, Item]:
        return {id(each): self._part_item(each) for each in self.project.artifacts if each.within}

    def _part_item(self, part: Artifact) -> Item:
        from kilnfmt.trust.parts import part_digest, state_in

        assert part.within
        whole = self.item(self.project.with_key(part.within.key)[0])
        state = whole.state
        if state == "changed" and whole.approved_version:
            names = [source.name for source in whole.artifact.sources if source.path == part.path]
            state = state_in("".join(whole.approved_version.code.get(name, "") for name in names), part)
        return Item(self, part, state, part_digest(part, whole.digest), None)

    def is_dismissed(self, change: str) -> bool:
        """Whether enough signers have dismissed the change with this digest."""
        signatures = self.approvals.signatures
        return signatures is not None and len(self.approvals.dismissed_by(change)) >= signatures.needed

    def derived(self, analysis: Callable[[Status], _T]) -> _T:
        """The result of an analysis that its items share, worked out once."""
        if analysis not in self._derived:
            self._derived[analysis] = analysis(self)
        return cast(_T, self._derived[analysis])

    def untrusted_among(self, starts: Iterable[Artifact]) -> list[Item]:
        """What stands in the way of running `starts`: they or anything that they reach."""
        return [item for item in map(self.item, self.project.reach(starts)) if item.needs_approval]

    @cached_property
    def baselines(self) -> Baselines:
        from kilnfmt.trust.baselines import Baselines

        return Baselines(self.project, self.approvals)

    @cached_property
    def _by_identity(self) -> dict[int, Item]:
        return {id(item.artifact): item for item in self.items}

    @cached_property
    def nearest_unapproved(self) -> dict[int, list[Artifact]]:
        unapproved = [item.artifact for item in self.unapproved]
        for key in self.project.deferred:
            unapproved += [each for each in self.project.with_key(key) if self.item(each).needs_approval]
        return nearest_targets(unapproved, self.project.callers, limits.REACHED + 1)

    def _compare(self) -> list[Item]:
        root = self.project.root
        records = self.store.known
        keys = [self.store.key(artifact) for artifact in self.project.artifacts]
        absent = {key: records[key] for key in sorted(records.keys() - keys)}
        by_path = {(record.kind, record.path): key for key, record in absent.items()}
        items = []
        for artifact, key in zip(self.project.artifacts, keys, strict=True):
            if artifact.within or key in self.project.deferred:
                continue
            digest = digest_of(artifact)
            record = self.approvals.record(key)
            if record is None and absent and (artifact.id is None or artifact.folder is not None):
                # Its id was changed or cannot be read, but it stands where an approved one stood.
                record = absent.pop(by_path.get((artifact.kind, relative(artifact.path, root)), ""), None)
            items.append(Item(self, artifact, self._state_of(artifact, digest, record), digest, record))
        if absent:
            items += self._removed_or_stray(absent.values())
        return items

    def _state_of(self, artifact: Artifact, digest: str, record: Record | None) -> State:
        if self.approvals.counts(artifact, digest):
            return "trusted"
        return "changed" if record and self.approvals.standing(record.key) else "new"

    def _removed_or_stray(self, absent: Iterable[Record]) -> Iterator[Item]:
        for record, stray in strays_among(self.project, absent):
            if stray is None and not record.removal_seen:
                yield self.removed(record)
            elif stray and is_reported(record, stray):
                yield self._stray(record, stray)

    def _undismissed(self, once_signed: Iterable[Record]) -> Iterator[Item]:
        from kilnfmt.trust.signing.dismissals import removal_digest

        for record, stray in signed_strays(self.project, self.store, once_signed):
            if stray.problems or not self.is_dismissed(removal_digest(record)):
                yield self._stray(record, stray)

    def _stray(self, record: Record, stray: Artifact) -> Item:
        self.strays.add(id(stray))
        return Item(self, stray, "changed", files_digest(stray), record)

    def removed(self, record: Record) -> Item:
        return Item(self, remembered(record, self.project.root), "removed", record.digests[-1], record)


def by_project(items: Iterable[_I]) -> dict[Status, list[_I]]:
    return grouped((item.status, item) for item in items)
