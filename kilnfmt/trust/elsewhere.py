"""The user's approvals in their other checkouts on this machine, even those since moved or deleted."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kilnfmt.errors import KilnfmtError
from kilnfmt.trust.signing.signers import Signer, checkout_of, list_path, signers_of
from kilnfmt.trust.status import Item, Status, by_project
from kilnfmt.trust.store import Store, all_stores, lies_in, store_at


class Elsewhere(NamedTuple):
    """The other checkout that has approved the most of what is unapproved here."""

    path: str
    items: int


def other_stores(status: Status, stores: dict[str, str]) -> dict[str, str]:
    """Those of `stores` that are of the same format, and not the project's own."""
    own = os.path.basename(status.store.folder or "")
    prefix = f"{status.project.format.name}-"
    return {name: place for name, place in stores.items() if name.startswith(prefix) and name != own}


def approved_elsewhere(unapproved: Sequence[Item]) -> Elsewhere | None:
    candidates = [
        item for item in unapproved if item.status.store.folder and not (item.revoked or item.is_stray)
    ]
    counts = _counts_by_checkout(candidates) if candidates else None
    if not counts:
        return None
    best = max(counts, key=lambda path: (counts[path], os.path.isdir(path)))
    return Elsewhere(best, counts[best]) if best else None


def _counts_by_checkout(unapproved: Sequence[Item]) -> Counter[str]:
    stores = all_stores()
    counts = Counter[str]()
    opened: dict[str, Store] = {}
    for status, items in by_project(unapproved).items():
        here = status.project.location or ""
        for name, location in other_stores(status, stores).items():
            # Another project of this checkout has approvals of its own on purpose, unless it has moved here.
            if os.path.isdir(location) and checkout_of(location) == checkout_of(here):
                continue
            if name not in opened:
                opened[name] = store_at(status.project, location)
            if count := _count(status, items, opened[name]):
                counts[_counterpart(here, location)] += count
    return counts


def sources_in(path: str, statuses: Sequence[Status]) -> Iterator[tuple[Status, Store]]:
    """For each project here, the store of the same project at or below `path`, if there is one."""
    tops = {os.path.abspath(path), os.path.realpath(path)}
    below = {name: place for name, place in all_stores().items() if any(lies_in(place, top) for top in tops)}
    exact = _stores_at_same_place(statuses, below, tops)
    spare = {name: place for name, place in below.items() if name not in exact.values()}
    for status in statuses:
        places = [below[exact[status]]] if status in exact else other_stores(status, spare).values()
        if store := _store_with_most_in_common(status, places):
            yield status, store


def _stores_at_same_place(
    statuses: Sequence[Status], stores: dict[str, str], tops: set[str]
) -> dict[Status, str]:
    """For each project, the name of the store that lies below one of `tops` as it does in its checkout."""
    found = {}
    for status in statuses:
        for name, place in other_stores(status, stores).items():
            if _counterpart(status.project.location or "", place) in tops:
                found[status] = name
    return found


def _store_with_most_in_common(status: Status, places: Iterable[str]) -> Store | None:
    stores = [store_at(status.project, place) for place in sorted(places, key=len)]
    for store in stores:
        if store.trouble:
            hint = "nothing was taken over; read and approve with `kilnfmt trust`"
            raise KilnfmtError(store.trouble.message, hint)
    keys = set(map(status.store.key, status.project.artifacts))
    best = max(stores, key=lambda store: len(keys & store.known.keys()), default=None)
    return best if best and not keys.isdisjoint(best.known) else None


def _signers_for(store: Store) -> list[Signer]:
    """Those of the checkout that held this store's project."""
    folder = store.project.location or ""
    if os.path.isdir(folder):
        return signers_of(checkout_of(folder))
    # The checkout is gone, so its top is whichever of the vanished folders has a list.
    while not os.path.exists(list_path(folder)):
        above = os.path.dirname(folder)
        if above == folder or os.path.isdir(above):
            break
        folder = above
    return signers_of(folder)


def new_signers(status: Status, other: Store) -> list[Signer]:
    """Those of the other checkout who are not accepted here, and have never been removed here."""
    accepted = signers_of(checkout_of(status.project.location or ""))
    known = {*(signer.fingerprint for signer in accepted), *status.store.origins.withdrawn}
    return [signer for signer in _signers_for(other) if signer.fingerprint not in known]


def _count(status: Status, items: Sequence[Item], other: Store) -> int:
    """How many of `items` a take-over would approve, if its signers were accepted too."""
    try:
        brings_signers = bool(other.memory.seen and new_signers(status, other))
    except KilnfmtError:
        return 0
    withdrawn = set(status.store.origins.withdrawn)

    def is_ended(digest: str) -> bool:
        return digest in withdrawn or bool(
            other.memory.revoked.get(digest) or status.approvals.revoked_by(digest)
        )

    def is_approved(item: Item) -> bool:
        seen = other.memory.seen.get(status.store.key(item.artifact))
        if brings_signers and seen and item.digest in seen.digests:
            return not is_ended(item.digest)
        record = other.records.get(status.store.key(item.artifact))
        if record is None or item.digest not in record.digests:
            return False
        return any(source in other.origins.direct for source in other.origins.lineage(item.digest, is_ended))

    return sum(map(is_approved, items))


def _counterpart(here: str, there: str) -> str:
    """The folder that is to the project `there` as this checkout's top is to the project `here`."""
    inside = here.removeprefix(checkout_of(here))
    return there.removesuffix(inside) if inside.startswith(os.sep) else there
