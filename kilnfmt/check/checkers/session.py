"""What one job's checks share: the rules, the cache, a private folder and a mypy that is started early."""

import marshal
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Self

from kilnfmt.check.checkers.processes import Checker
from kilnfmt.check.rulebook import RuleBook
from kilnfmt.core.cache import CacheFolder
from kilnfmt.core.project import AnyFormat

if TYPE_CHECKING:
    from kilnfmt.check.checkers.kept import KeptMypys

# Loading mypy takes longer than checking one file, so it loads while its files are still being written.
# It is told where packages are, since it would otherwise start their Python to ask, and so run .pth files.
_WAITING_MYPY = """\
import gc, marshal, os, sys
gc.disable()
import mypy.main, mypy.pyinfo
from mypy.__main__ import console_entry
gc.freeze()
gc.enable()
folder, sites, sys.argv[1:] = marshal.loads(sys.stdin.buffer.read() or sys.exit())
mypy.pyinfo.getsearchdirs = lambda: ([], sites)
os.chdir(folder)
console_entry()
"""


class CheckSession:
    """Makes nothing until it is used, and leaves nothing behind at the end of its `with` block."""

    def __init__(
        self, formats: Sequence[AnyFormat], *, use_cache: bool = True, kept: "KeptMypys | None" = None
    ) -> None:
        self.kept = kept
        self.rules = RuleBook(formats)
        self.cache = CacheFolder() if use_cache else None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._waiting: Checker | None = None
        self._leader: Checker | None = None
        self._cleanup = ExitStack()
        self.unchecked_packages: set[str] = set()
        """Those that the checked code imports, and that mypy did not read."""

    @property
    def folder(self) -> str:
        if self._scratch is None:
            self._scratch = tempfile.TemporaryDirectory(prefix="kilnfmt-", ignore_cleanup_errors=True)
        return self._scratch.name

    @cached_property
    def mypy_cache(self) -> str:
        if self.kept:
            return self.kept.cache
        return (self.cache and self.cache.mypy_folder()) or os.path.join(self.folder, "cache")

    def warm_up(self) -> None:
        if self.kept is None:
            self._start_waiting()

    def _start_waiting(self) -> None:
        if self._waiting is None:
            # -E -P is -I, except that it still finds a mypy from `pip install --user`.
            command = [sys.executable, "-E", "-P", "-X", "utf8", "-c", _WAITING_MYPY]
            self._waiting = Checker(command, self.folder, reads_stdin=True)

    def go_after(self, leader: Checker, close: Callable[[], None]) -> None:
        """Start no further mypy until this one has ended. `close` is called when the session ends."""
        self._leader = leader
        self._cleanup.callback(close)

    @property
    def has_leader(self) -> bool:
        return self._leader is not None and self._leader.is_working

    def wait_for_leader(self) -> None:
        if self._leader:
            self._leader.wait()
            self._leader = None

    def start_mypy(self, folder: str, sites: Sequence[str], arguments: list[str]) -> Checker:
        self._start_waiting()
        self.wait_for_leader()
        checker = self._waiting
        self._waiting = None
        assert checker is not None
        checker.send(marshal.dumps((folder, list(sites), arguments)))
        return checker

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        if self._waiting:
            self._waiting.stop()
        if self._scratch:
            self.discard(self._scratch.cleanup)

    def discard(self, remove: Callable[[], object]) -> None:
        if self.kept:
            self.kept.later.submit(remove)
        else:
            remove()
