"""Which commits a checkout has recorded as made in it. Safe in any repository."""

import os
import re

from kilnfmt.trees.checkouts import common_folder
from kilnfmt.trees.git import bounded

# These overrule each setting that could change the listing, or start a program.
_LOG = ("-c", "log.follow=false", "log", "--no-color", "--no-show-signature", "--ignore-missing")
_ENTRY = re.compile(r"(\w+)\0.*@\{(\d+)\}\0(.*)\0(.*)\0(.*)")
_WRITTEN = re.compile(r"commit(?: \((?:initial|amend)\))?: (?!Squashed commit of)")
_REPLAYED = re.compile(
    r"(?:cherry-pick|revert|commit|commit \(cherry-pick\)): (?!fast-forward$)"
    r"|(?:pull|rebase)\b.*? \((?:pick|reword|edit|squash|fixup|continue)\): "
)
_SECOND = 10**9


def log(top: str, *arguments: str, stdin: str = "") -> str:
    return bounded(top, (*_LOG, *arguments), seconds=20, most_bytes=64 << 20, stdin=os.fsencode(stdin))


class Reflog:
    def __init__(self, top: str) -> None:
        self.mentioned: set[str] = set()
        self.written: set[str] = set()
        self.replayed: set[str] = set()
        """The commits that git has made here out of others, which may be anybody's."""
        self.copied_until = 0
        """If the checkout is a copy of another: a file with an earlier mtime came with it."""
        self._folder = common_folder(top)
        # No archive or copy can set a file's ctime, so this tells when the repository came to this disk.
        self._oldest = min(map(os.lstat, os.scandir(self._folder)), key=lambda status: status.st_ctime_ns)
        options = ("--walk-reflogs", "--date=unix", "--format=%H%x00%gd%x00%ae%x00%ce%x00%gs")
        listing = log(top, *options, "HEAD", "--branches", "--remotes", "--")
        for commit, second, author, committer, action in _ENTRY.findall(listing):
            self.mentioned.add(commit)
            if self._came_with_folder(commit, int(second)):
                # A copy that keeps no dates gives each file one from the minute or so that it takes.
                has_kept_dates = self._oldest.st_mtime_ns < self._oldest.st_ctime_ns
                self.copied_until = self._oldest.st_ctime_ns + (0 if has_kept_dates else 60 * _SECOND)
            elif author != committer:
                continue  # Names can be forged, so they only ever speak against a commit.
            elif _WRITTEN.match(action):
                self.written.add(commit)
            elif _REPLAYED.match(action):
                self.replayed.add(commit)

    def _came_with_folder(self, commit: str, second: int) -> bool:
        arrival = self._oldest.st_ctime_ns
        # The reflog counts in whole seconds, and a script can commit and copy within one.
        loose = os.path.join(self._folder, "objects", commit[:2], commit[2:])
        if second == arrival // _SECOND and os.path.exists(loose):
            return os.stat(loose).st_mtime_ns < arrival and self._oldest.st_mtime_ns < arrival
        return second < arrival // _SECOND
