"""Start a checker in a private folder, and stop one that has stalled."""

import contextlib
import os
import re
import subprocess
import sys
import time
from typing import NamedTuple

from kilnfmt import limits
from kilnfmt.errors import KilnfmtError

_IDLE_SECONDS = 600
"""How long a checker is waited for that neither gets on nor uses the CPU."""


class Ended(NamedTuple):
    status: int | None
    """None if it had to be stopped."""
    stdout: str
    stderr: str


class Checker:
    """Works in the background until `wait`. Its output goes to files, so it never waits for us."""

    def __init__(self, command: list[str], folder: str, *, reads_stdin: bool = False) -> None:
        self._outputs = [os.path.join(folder, f"{name}-{os.urandom(4).hex()}.log") for name in ("out", "err")]
        settings = ("MYPY", "RUFF_", "PYTHON", "FORCE_COLOR")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(settings)}
        try:
            with open(self._outputs[0], "wb") as stdout, open(self._outputs[1], "wb") as stderr:
                self._process = subprocess.Popen(
                    command,
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.PIPE if reads_stdin else subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                )
        except OSError as error:
            raise KilnfmtError(f"cannot start {command[0]}: {error.strerror}", "reinstall kilnfmt") from error
        if sys.platform == "linux":
            import resource

            # It may have ended already, or be under a lower limit that only root could raise.
            with contextlib.suppress(OSError, ValueError):
                resource.prlimit(self._process.pid, resource.RLIMIT_DATA, (limits.CHECKER_BYTES,) * 2)

    def send(self, data: bytes) -> None:
        """Send all of its standard input. If it has already died, `wait` will tell."""
        assert self._process.stdin is not None
        with contextlib.suppress(OSError), self._process.stdin as stdin:
            stdin.write(data)

    @property
    def is_working(self) -> bool:
        return self._status() is None

    def _status(self) -> int | None:
        return self._process.poll()

    def wait(self, patience: int = 1) -> Ended:
        """Wait for as long as its output keeps growing. Time in which it gets no turn does not count."""
        written = -1
        worked = since = 0.0
        while (status := self._status()) is None:
            if (now := sum(map(os.path.getsize, self._outputs))) != written:
                written = now
                worked = self._seconds_worked()
                since = time.monotonic()
            elif self._has_stalled(worked, since, patience * limits.CHECKER_SECONDS):
                self.stop()
                break
            time.sleep(0.001)
        return Ended(status, *map(_read, self._outputs))

    def _has_stalled(self, worked: float, since: float, seconds: float) -> bool:
        waited = time.monotonic() - since
        if waited <= seconds:
            return False
        return waited > _IDLE_SECONDS or self._seconds_worked() - worked > seconds

    def _seconds_worked(self) -> float:
        """Its CPU time so far."""
        import psutil

        try:
            times = psutil.Process(self._process.pid).cpu_times()
        except psutil.Error:
            return 0.0  # It has just ended.
        return float(times.user + times.system)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        if self._process.stdin:
            with contextlib.suppress(OSError):  # It may have died before it read what was sent.
                self._process.stdin.close()


def why_it_failed(name: str, ended: Ended) -> str:
    if ended.status is None:
        return f"{name} got no further in {limits.CHECKER_SECONDS} seconds"
    lines = f"{ended.stdout}\n{ended.stderr}".splitlines()
    said = [line for line in lines if line.strip() and not line.startswith(("BEGUN", "READING"))]
    if not said:
        return f"{name} crashed (exit status {ended.status})"
    if refusal := re.search(r'^{.*"message": "(.*?)", "', said[-1]):
        return f"{name} cannot read it ({refusal[1][:200]})"
    return f"{name} crashed ({said[-1][:200]})"


def write_files(folder: str, files: dict[str, bytes]) -> None:
    for subfolder in {os.path.dirname(name) for name in files}:
        os.makedirs(os.path.join(folder, subfolder), exist_ok=True)
    for name, content in files.items():
        with open(os.path.join(folder, name), "wb") as stream:
            stream.write(content)


def _read(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as stream:
        return stream.read()
