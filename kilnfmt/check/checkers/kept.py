"""Keep mypy and its libraries in memory from one session to the next."""

import marshal
import os
import shutil
import sys
import tempfile
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from kilnfmt.check.checkers.processes import Checker, write_files

_MOST_PROCESSES = 3
_MOST_FILES = 100
"""A larger run gains little, and would leave the process large for good."""
_PROGRAM = "import mypy, runpy, sys; runpy.run_path(sys.argv[1])['serve']()"


class _Staying(Checker):
    """To whoever waits for it, it ends with each run."""

    def __init__(self, folder: str) -> None:
        script = os.path.join(os.path.dirname(__file__), "staying_mypy.py")
        command = [sys.executable, "-E", "-P", "-X", "utf8", "-c", _PROGRAM, script]
        super().__init__(command, folder, reads_stdin=True)
        self._done = ""

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, folder: str, sites: Sequence[str], arguments: list[str], paths: list[str]) -> None:
        """`folder` is the run's own."""
        *self._outputs, self._done = (os.path.join(folder, name) for name in ("out.log", "err.log", "done"))
        write_files(folder, {"out.log": b"", "err.log": b""})
        request = marshal.dumps((list(sites), arguments, paths, self._outputs, self._done))
        assert self._process.stdin is not None
        with suppress(OSError):  # If it has died, `wait` will tell.
            self._process.stdin.write(len(request).to_bytes(4) + request)
            self._process.stdin.flush()

    def _status(self) -> int | None:
        if os.path.exists(self._done):
            return 0
        return None if self.is_alive else 2


class KeptMypy:
    """One process and its folder, for one run at a time. The process is started again if it has ended."""

    def __init__(self, scratch: str) -> None:
        self.folder = tempfile.mkdtemp(dir=scratch)
        self.is_lent = self._is_loading = False
        self._process: _Staying | None = None

    def start(self, package: str, sites: Sequence[str], arguments: list[str], paths: list[str]) -> Checker:
        if self._process is None or not self._process.is_alive:
            self.stop()
            self._process = _Staying(self.folder)
        self._process.ask(os.path.join(self.folder, package), sites, arguments, paths)
        return self._process

    def wait(self) -> None:
        if self._process and self._is_loading:
            self._process.wait()
        self._is_loading = False

    def leave_loading(self) -> None:
        self.is_lent, self._is_loading = False, True

    def stop(self) -> None:
        if self._process:
            self._process.stop()
        self._process = None


class KeptMypys:
    def __init__(self, cache: str | None) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="kilnfmt-", ignore_cleanup_errors=True)
        self.cache = cache or os.path.join(self._scratch.name, "cache")
        self._by_options: dict[Hashable, KeptMypy] = {}
        """In the order of their last use."""
        self.later = ThreadPoolExecutor(1)
        """Removes a run's files, which can take as long as the run."""

    def lend(self, options: Hashable, files: int) -> KeptMypy | None:
        """None if an ordinary mypy has to do. Whoever gets one ends by clearing `is_lent`."""
        if files > _MOST_FILES:
            return None
        kept = self._by_options.pop(options, None) or KeptMypy(self._scratch.name)
        for old in list(self._by_options)[: 1 - _MOST_PROCESSES]:
            if not self._by_options[old].is_lent:
                self._by_options[old].stop()
                shutil.rmtree(self._by_options.pop(old).folder, ignore_errors=True)
        self._by_options[options] = kept
        if kept.is_lent:
            return None
        kept.wait()
        kept.is_lent = True
        return kept

    def close(self) -> None:
        for kept in self._by_options.values():
            kept.stop()
        self.later.shutdown()
        self._scratch.cleanup()
