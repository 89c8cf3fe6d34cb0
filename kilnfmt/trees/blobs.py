"""The contents of a repository's files: many for each start of git, and only a few megabytes held at once."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from kilnfmt import limits
from kilnfmt.trees.base import TooLarge, Unreadable
from kilnfmt.trees.git import GitError, plumbing, streamed

_BATCH_BYTES = 8 * 1024 * 1024


class Blobs:
    """With `fetch_missing`, what a partial clone lacks is fetched, which only the user's own may do."""

    def __init__(self, repository: str, fetch_missing: bool) -> None:
        self._repository, self._fetch_missing = repository, fetch_missing
        self._sizes: dict[str, int | None] = {}
        self._coming: deque[str] = deque()
        self._held: dict[str, bytes] = {}

    def expect(self, oids: Iterable[str]) -> None:
        """These will be read, in this order. Sizes come first, so that a huge blob is never loaded."""
        wanted = list(dict.fromkeys(oids))
        if unknown := [oid for oid in wanted if oid not in self._sizes]:
            self._sizes |= dict.fromkeys(unknown) | self._measure(unknown)
            if self._fetch_missing and (missing := [oid for oid in unknown if self._sizes[oid] is None]):
                # pack-objects fetches all that it lacks at once. cat-file would connect for each.
                with suppress(GitError):
                    self._git("pack-objects", ("--stdout", "--quiet", "--window=0"), missing, fetch=True)
                self._sizes |= self._measure(missing)
        self._coming.extendleft(oid for oid in reversed(wanted) if oid not in self._held)

    def read(self, oid: str, path: str) -> bytes:
        if oid not in self._held:
            self.expect([oid])
            if (size := self._sizes[oid]) is None:
                hint = "in a partial clone, try again when the remote can be reached; or else run `git fsck`"
                raise Unreadable(path, "is missing from git's objects", hint)
            if size > limits.FILE_BYTES:
                raise TooLarge(path, lambda: self._pieces(oid))
            self._load_next()
        return self._held[oid]

    def _pieces(self, oid: str) -> Iterator[bytes]:
        return streamed(self._repository, "cat-file", "blob", oid, piece_bytes=limits.START_BYTES)

    def _load_next(self) -> None:
        batch, total = dict[str, int](), 0
        while self._coming:
            size = self._sizes[self._coming[0]]
            if size is not None and size <= limits.FILE_BYTES:
                if batch and total + size > _BATCH_BYTES:
                    break
                batch[self._coming[0]] = size
                total += size
            self._coming.popleft()
        if total + sum(map(len, self._held.values())) > _BATCH_BYTES:
            self._held = {}
        output, position = self._git("cat-file", ("--buffer", "--batch"), batch), 0
        for oid, size in batch.items():
            start = output.index(b"\n", position) + 1
            position = start + size + 1
            self._held[oid] = output[start : position - 1]

    def _measure(self, oids: Collection[str]) -> dict[str, int]:
        """The size of each that is here."""
        check = ("--buffer", "--batch-check")
        try:
            listing = self._git("cat-file", check, oids)
        except GitError:
            # An older git gives up at the first object that it may not fetch.
            options = ("--ignore-missing", "--missing=allow-any", "--objects", "--no-object-names", "--stdin")
            listing = self._git("cat-file", check, self._git("rev-list", options, oids).decode().split())
        lines = map(str.split, listing.decode().splitlines())
        return {oid: int(rest[0]) for oid, kind, *rest in lines if kind == "blob"}

    def _git(self, command: str, options: tuple[str, ...], oids: Iterable[str], fetch: bool = False) -> bytes:
        names = "".join(f"{oid}\n" for oid in oids).encode()
        return plumbing(self._repository, command, *options, stdin=names, fetch_missing=fetch)
