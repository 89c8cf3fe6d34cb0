"""Trace a file's content back through the edits that were made in this checkout.

It goes by contents and not by HEAD, which git moves only after the hooks have run. So a version is the same
person's after any rebase or switch, and one from elsewhere stays so whoever commits it again.
"""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache

from kilnfmt.trees.base import Unreadable, basename, fold
from kilnfmt.trees.git import plumbing, resolve_commit, split_paths
from kilnfmt.trees.ignored import ignored_in_folder
from kilnfmt.trees.objects import Blobs
from kilnfmt.trees.reflog import Reflog, log

_TIPS = ("--exclude=refs/stash", "--all", "FETCH_HEAD", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REBASE_HEAD")
# With -c, a merge lists the files that it made unlike every parent's. --full-diff shows where one moved from.
_CHANGES = ("--full-history", "--full-diff", "-c", "--root", "--raw", "--no-abbrev", "--no-renames", "-z")
_COMMIT_OR_CHANGE = re.compile(r":+(?:\d{6} )+(?:0+|(\w+)) (?:\w+ )*?(?:0+|(\w+)) [A-Z]+\0([^\0]*)\0|(\w+)\0")
_MOST_VERSIONS = 200

_File = tuple[str, str]
"""A path and an object id, which is empty for no file."""


class Authorship:
    def __init__(self, top: str, paths: Collection[str], folders: Collection[str], committed: bool) -> None:
        """For `paths`, which lie in `folders`. With `committed`, no other edit counts."""
        self._top = top
        self._reflog = Reflog(top)
        self._written: dict[_File, list[tuple[str, str]]] = defaultdict(list)
        """For each version that was committed here: the commit, and the id of what it was made from."""
        self._deleted: dict[str, dict[str, str]] = defaultdict(dict)
        """For each commit, where "" is the one to come, the paths by their ids."""
        self._arrived: dict[str, set[tuple[str, str]]] = defaultdict(set)
        """For each path, the ids before and after each of the other commits."""
        self._head: dict[str, str] = {}
        """By folded path, since a disk that ignores case may spell it otherwise."""
        # What git ignores has been built or installed, out of anybody's source.
        self._editable = set() if committed else set(paths).difference(ignored_in_folder(top, paths))
        if not (self._reflog.written or self._editable):
            return
        self._read_history(folders)
        if self._editable and resolve_commit(top, "HEAD"):
            self._read_head()
        oids = [old for sources in self._written.values() for _, old in sources]
        oids += (oid for files in self._deleted.values() for oid in files)
        oids += (self._head.get(fold(path), "") for path in paths)
        oids += (oid for path in paths for change in self._arrived[path] for oid in change)
        self._blobs = Blobs(top, fetch_missing=False)
        self._blobs.expect(filter(None, oids))

    def _read_head(self) -> None:
        names = set(map(basename, self._editable))
        for line in split_paths(plumbing(self._top, "ls-tree", "-r", "-z", "HEAD")):
            path = line.partition("\t")[2]
            oid = self._head[fold(path)] = line.split()[2]
            may_have_moved = path in self._arrived or basename(path) in names
            if may_have_moved and not os.path.lexists(os.path.join(self._top, path)):
                self._deleted[""][oid] = path

    def _read_history(self, folders: Collection[str]) -> None:
        asked = "\n".join([*self._reflog.mentioned, "--", *(f":(literal){name}" for name in folders), ""])
        listing = log(self._top, *_CHANGES, "--format=%H", *_TIPS, "--stdin", stdin=asked)
        commit = ""
        for old, new, path, header in _COMMIT_OR_CHANGE.findall(listing):
            if header:
                commit = header
            elif commit in self._reflog.written and new:
                self._written[path, new].append((commit, old))
            elif commit in self._reflog.written:
                self._deleted[commit][old] = path
            elif new and commit not in self._reflog.replayed:
                self._arrived[path].add((old, new))

    def earlier(self, path: str, data: bytes) -> list[bytes | None]:
        """The versions from which edits made here alone lead to `data`, nearest first. None is no file."""
        found = {self._identify(path, data): data}
        waiting = list(found)
        for file in waiting:
            for source in self._sources(file, found[file], is_on_disk=file is waiting[0]):
                before = self._read(source[1])
                if source in found or before is None or self._takes_lines(file[0], before, found[file]):
                    continue
                found[source] = before
                if source[1] and len(waiting) < _MOST_VERSIONS:
                    waiting.append(source)
        return [content if oid else None for (_, oid), content in found.items()][1:]

    def _identify(self, path: str, data: bytes) -> _File:
        """Git may have checked text out with other line ends than it stores."""
        algorithm = "sha256" if len(next(iter(self._reflog.mentioned), "")) == 64 else "sha1"
        for content in (data, data.replace(b"\r\n", b"\n")):
            oid = hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content)).hexdigest()
            if (path, oid) in self._written or self._has_arrived(path, oid):
                break
        return path, oid

    def _has_arrived(self, path: str, oid: str) -> bool:
        return any(oid == new for _, new in self._arrived[path])

    def _sources(self, file: _File, content: bytes, *, is_on_disk: bool) -> Iterator[_File]:
        path, oid = file
        if self._has_arrived(path, oid):
            return
        edits = list(self._written.get(file, ()))
        at_head = self._head.get(fold(path), "")
        is_uncommitted = is_on_disk and path in self._editable and at_head != oid
        if is_uncommitted and os.stat(os.path.join(self._top, path)).st_mtime_ns >= self._reflog.copied_until:
            edits.append(("", at_head))
        for commit, old in edits:
            yield (path, old) if old else self._moved_from(self._deleted[commit], oid, _lines(content))

    def _moved_from(self, gone: dict[str, str], oid: str, lines: set[bytes]) -> _File:
        shared = {old: len(lines & _lines(self._read(old))) for old in ([oid] if oid in gone else gone)}
        best = max(shared, key=shared.__getitem__, default=None)
        return (gone[best], best) if best and shared[best] * 2 >= len(lines) else ("", "")

    def _takes_lines(self, path: str, before: bytes, after: bytes) -> bool:
        """Whether an edit repeats a part of a change from elsewhere, as a squash or a resolved merge does."""
        added = _lines(after) - _lines(before)
        removed = _lines(before) - _lines(after)
        for old, new in self._arrived[path]:
            base = _lines(self._read(old))
            theirs = _lines(self._read(new))
            # Two people who each reword a line both remove it, and neither has taken anything.
            is_cut = len(theirs) < len(base)
            if added & (theirs - base) or (is_cut and removed & (base - theirs)):
                return True
        return False

    def _read(self, oid: str) -> bytes | None:
        try:
            return self._blobs.read(oid, "") if oid else b""
        except Unreadable:
            return None


@lru_cache(maxsize=2048)
def _lines(content: bytes | None) -> set[bytes]:
    """Those that say anything. Everybody writes blank lines and closing brackets."""
    return {line.rstrip(b" ,") for line in (content or b"").splitlines() if line.strip(b" \t,;()[]{}\"'")}
