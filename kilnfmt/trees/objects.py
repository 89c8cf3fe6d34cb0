"""Trees whose files are git objects: the index and commits."""

import os
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from typing import Self

from kilnfmt import limits
from kilnfmt.trees.base import FILE, LINK, SPECIAL, TooLarge, Unreadable, basename, parent
from kilnfmt.trees.git import GitError, plumbing, resolve_commit, split_paths, streamed
from kilnfmt.trees.listed import ListedTree

_BATCH_BYTES = 8 * 1024 * 1024

GitObject = tuple[str, str]
"""A mode and an object id."""

_ABSENT = "000000"
_SUBMODULE = "160000"
_CONFLICT = "conflict"
_KINDS = {"120000": LINK, _SUBMODULE: SPECIAL, _CONFLICT: SPECIAL}
_EMPTY_BLOBS = {
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
}


class Blobs:
    """The contents of a repository's files: many for each start of git, and a few megabytes held at once.

    With `fetch_missing`, what a partial clone lacks is fetched, which only the user's own may do.
    """

    def __init__(self, repository: str, fetch_missing: bool) -> None:
        self._repository = repository
        self._fetch_missing = fetch_missing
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
        batch: dict[str, int] = {}
        total = 0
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
        output = self._git("cat-file", ("--buffer", "--batch"), batch)
        position = 0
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


class ObjectTree(ListedTree):
    def __init__(self, root: str, objects: dict[str, GitObject], fetch_missing: bool = False) -> None:
        super().__init__(((path, _KINDS.get(mode, FILE)) for path, (mode, _) in objects.items()), root)
        self._objects = objects
        self._blobs = Blobs(root, fetch_missing)
        self._mounted: dict[str, Blobs] = {}
        """Where each file of a submodule is."""
        self._listings: dict[str, dict[str, str]] = {}

    def entries(self, folder: str) -> dict[str, str]:
        # The check of a commit asks many times for a folder that may have 20,000 names to sort.
        if folder not in self._listings:
            self._listings[folder] = super().entries(folder)
        return self._listings[folder].copy()

    def with_objects(self, objects: Mapping[str, GitObject | None]) -> Self:
        """A tree that differs in these paths, where None means no file. It is quicker than listing one."""
        other = copy(self)
        other._objects = dict(self._objects)
        other._folders = dict(self._folders)
        other._listings = {}
        for folder in folders_above(objects) & self._folders.keys():
            other._folders[folder] = dict(self._folders[folder])
        for path in objects.keys() & self._objects.keys():
            other._remove(path)
        for path, held in objects.items():
            if held:
                other._objects[path] = held
                other._folder(parent(path))[basename(path)] = _KINDS.get(held[0], FILE)
        return other

    def _remove(self, path: str) -> None:
        del self._objects[path]
        self._folders[parent(path)].pop(basename(path))
        # Git has no empty folders.
        while (path := parent(path)) and not self._folders[path]:
            del self._folders[path]
            del self._folders[parent(path)][basename(path)]

    def holds(self, path: str) -> bool:
        return path in self._objects

    def folders_with(self, names: Iterable[str]) -> list[str]:
        """The folders that hold any of these names."""
        wanted = set(names)
        return [folder for folder, entries in self._folders.items() if not wanted.isdisjoint(entries)]

    def mount_submodules(self) -> dict[str, str]:
        """Take in the files of each submodule whose commit is at hand. Gives the others' commits, by path."""
        absent = {}
        self._listings.clear()
        for path, (mode, commit) in list(self._objects.items()):
            top = os.path.join(self.root or "", path)
            if mode != _SUBMODULE:
                continue
            if not (os.path.exists(os.path.join(top, ".git")) and resolve_commit(top, commit)):
                absent[path] = commit
                continue
            inner = commit_tree(top, commit, fetch_missing=True)
            absent |= {f"{path}/{below}": other for below, other in inner.mount_submodules().items()}
            del self._objects[path]
            self._folder(path)
            for name, (mode, oid) in inner._objects.items():
                self._objects[full := f"{path}/{name}"] = (mode, oid)
                self._mounted[full] = inner._mounted.get(name, inner._blobs)
                self._folder(parent(full))[basename(full)] = _KINDS.get(mode, FILE)
        return absent

    def stamps(self, folder: str) -> dict[str, str]:
        """For each subfolder that holds only plain files, a text that changes whenever one of them does."""
        prefix = f"{folder}/"
        files: dict[str, list[str]] = {}
        odd = set()
        for path, (mode, oid) in self._objects.items():
            if path.startswith(prefix):
                name, _, below = path[len(prefix) :].partition("/")
                files.setdefault(name, []).append(oid + below)
                if mode in _KINDS or not below:
                    odd.add(name)
        return {name: "\0".join(parts) for name, parts in files.items() if name not in odd}

    def mode_of(self, path: str) -> int | None:
        return 0o755 if self._objects[self._resolve(path)[0]][0] == "100755" else None

    def prefetch(self, paths: list[str]) -> None:
        wanted: dict[Blobs, list[str]] = {}
        for path in paths:
            if path in self._objects and _KINDS.get(self._objects[path][0]) != SPECIAL:
                wanted.setdefault(self._mounted.get(path, self._blobs), []).append(self._objects[path][1])
        for blobs, oids in wanted.items():
            blobs.expect(oids)

    def _content(self, path: str) -> bytes:
        return self._mounted.get(path, self._blobs).read(self._objects[path][1], path)

    def _special(self, path: str) -> Unreadable:
        if self._objects[path][0] == _SUBMODULE:
            return Unreadable(path, "is a submodule, whose files are not in this repository", "open it there")
        return Unreadable(path, "has an unresolved merge conflict", "resolve it, then `git add` it")


def folders_above(paths: Iterable[str]) -> set[str]:
    """With the paths themselves, each of which may be a link to a folder."""
    found: set[str] = set()
    for path in paths:
        while path not in found:
            found.add(path)
            path = parent(path)
    return found


def commit_tree(root: str, ref: str, *, fetch_missing: bool = False) -> ObjectTree:
    """The files of a commit in the repository at `root`."""
    commit = resolve_commit(root, ref)
    if commit is None:
        raise GitError(f"{ref!r} names no commit in {root}", "give a branch, a tag or a commit id")
    objects = {}
    listing = plumbing(root, "ls-tree", "-r", "-z", "--full-tree", commit, fetch_missing=fetch_missing)
    for line in split_paths(listing):
        details, _, path = line.partition("\t")
        mode, _, oid = details.split()
        objects[path] = (mode, oid)
    return ObjectTree(root, objects, fetch_missing)


def index_tree(root: str, *, leave_out: Iterable[str] = ()) -> ObjectTree:
    """What the user's next commit would hold, less the files with a name in `leave_out`."""
    objects = {}
    excluded = [f":(exclude)*/{name}" for name in leave_out]
    for line in split_paths(plumbing(root, "ls-files", "--stage", "-z", "--", *excluded, fetch_missing=True)):
        details, _, path = line.partition("\t")
        mode, oid, stage = details.split()
        objects[path] = (mode if stage == "0" else _CONFLICT, oid)
    if any(oid in _EMPTY_BLOBS for _, oid in objects.values()):
        # `git add --intent-to-add` lists a path as an empty file, but no commit takes it.
        for path in set(_differences(root, "--ita-visible-in-index")).difference(staged_originals(root)):
            objects.pop(path, None)
    return ObjectTree(root, objects, fetch_missing=True)


def staged_originals(root: str) -> dict[str, GitObject | None]:
    """Every path that the next commit would add, change or delete, with what HEAD holds there."""
    return _differences(root, "--ita-invisible-in-index")


def staged_renames(root: str, commit: str) -> dict[str, str]:
    """The new path of each file of `commit` that git takes to have been renamed in the index."""
    command = ("diff-index", "--cached", "--name-status", "--find-renames", "--diff-filter=R", "-z")
    fields = split_paths(plumbing(root, *command, commit, fetch_missing=True))
    return dict(zip(fields[1::3], fields[2::3], strict=True))


def _differences(root: str, option: str) -> dict[str, GitObject | None]:
    head = resolve_commit(root, "HEAD")
    base = head or plumbing(root, "hash-object", "-t", "tree", "--stdin").decode().strip()
    command = ("diff-index", "--cached", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules", "-z")
    fields = split_paths(plumbing(root, *command, option, base, fetch_missing=True))
    originals: dict[str, GitObject | None] = {}
    for details, path in zip(fields[0::2], fields[1::2], strict=True):
        mode, _, oid, *_ = details.removeprefix(":").split()
        originals[path] = None if mode == _ABSENT else (mode, oid)
    return originals
