"""Where each of a checkout's own approvals came from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from kilnfmt.core.graph import walk

SHOWN = "shown"
"""The owner was shown this version, or said yes to it beforehand."""
TEMPLATE = "template"
"""kilnfmt wrote it from its own template."""
UNRECORDED = "unrecorded"
"""It is from a store of version 1, which kept no origins."""
_WEAKEST_FIRST = (UNRECORDED, TEMPLATE, SHOWN)


class Origins(NamedTuple):
    direct: dict[str, str]
    """The origin of each digest whose approval rests on no other."""
    rewrites: dict[str, list[str]]
    """For a digest that a mechanical rewrite gave, those that it was made from."""
    withdrawn: list[str]
    """The digests that the owner has untrusted, and the keys of the signers whom they have removed.

    No approval or signer is taken over from elsewhere for these.
    """

    def lineage(self, digest: str, is_revoked: Callable[[str], object]) -> Iterator[str]:
        """`digest`, and all that it is a rewrite of. A revoked version breaks the line."""

        def unrevoked(digests: Iterable[str]) -> list[str]:
            return [each for each in digests if not is_revoked(each)]

        return walk(unrevoked([digest]), lambda each: unrevoked(self.rewrites.get(each, ())), key=str)

    def add(self, digest: str, origin: str) -> None:
        self.direct[digest] = max(origin, self.direct.get(digest, origin), key=_WEAKEST_FIRST.index)

    def add_rewrite(self, digest: str, sources: Iterable[str]) -> None:
        self.rewrites[digest] = sorted({*self.rewrites.get(digest, ()), *sources})

    def copy_from(self, other: Origins, digests: Iterable[str]) -> None:
        for digest in set(digests).difference(self.withdrawn):
            if digest in other.direct:
                self.add(digest, other.direct[digest])
            if digest in other.rewrites:
                self.add_rewrite(digest, other.rewrites[digest])

    def forget(self, digests: Iterable[str]) -> None:
        for digest in digests:
            self.direct.pop(digest, None)
            self.rewrites.pop(digest, None)

    def withdraw(self, names: Iterable[str]) -> None:
        self.withdrawn[:] = sorted({*self.withdrawn, *names})

    def reinstate(self, names: Iterable[str]) -> None:
        self.withdrawn[:] = sorted(set(self.withdrawn).difference(names))
