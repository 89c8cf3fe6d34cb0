"""Start children as copies of an interpreter that is up already. Starting one is most of a small call."""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from threading import Lock
from typing import Any

from kilnfmt.run import limits
from kilnfmt.run.inside.forker import FORK, MESSAGE, POLL, WAIT
from kilnfmt.run.launch import Launch

_SHARED = ("boot", "modules", "lent", "main")


class Forks:
    """One such interpreter for each Python and program."""

    def __init__(self) -> None:
        self._forkers: dict[str, _Forker] = {}
        self._lock = Lock()

    def start(self, launch: Launch, setup: Mapping[str, Any]) -> Forked | None:
        """None if this child must be started plainly, which also brings out why an interpreter fails."""
        if sys.platform == "win32" or setup["sandboxed"]:
            return None
        key = json.dumps([launch.command, setup["main"], setup["lent"]])
        with self._lock:
            try:
                if key not in self._forkers:
                    self._forkers[key] = _Forker(launch.command, {name: setup[name] for name in _SHARED})
                return Forked(self._forkers[key])
            except OSError:
                if broken := self._forkers.pop(key, None):
                    broken.close()
                return None

    def close(self) -> None:
        while self._forkers:
            self._forkers.popitem()[1].close()


class _Forker:
    def __init__(self, command: Sequence[str], setup: dict[str, Any]) -> None:
        self._control, theirs = socket.socketpair()
        self._control.settimeout(limits.START_SECONDS)
        self._lock = Lock()
        pipe = subprocess.PIPE
        with theirs:
            # Python notes at its start whether its streams are pipes, and those of the copies will be.
            self._process = subprocess.Popen(
                command,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
            assert self._process.stdin
            with suppress(OSError), self._process.stdin:
                self._process.stdin.write(f"{json.dumps(setup | {'control': theirs.fileno()})}\n".encode())

    def ask(self, verb: int, process: int = 0, streams: Sequence[int] = ()) -> tuple[int, int]:
        with self._lock:
            socket.send_fds(self._control, [MESSAGE.pack(verb, process)], streams)
            if not (reply := self._control.recv(MESSAGE.size)):
                raise BrokenPipeError
        process, status = MESSAGE.unpack(reply)
        return process, status

    def close(self) -> None:
        with self._control, self._process:
            self._process.kill()


class Forked:
    """As much of `subprocess.Popen` as a `Child` uses. The id stays its own until it has been waited for."""

    def __init__(self, forker: _Forker) -> None:
        their_in, our_in = os.pipe()
        our_out, their_out = os.pipe()
        our_error, their_error = os.pipe()
        self.stdin = open(our_in, "wb")  # noqa: SIM115
        self.stdout = open(our_out, "rb")  # noqa: SIM115
        self.stderr = open(our_error, "rb")  # noqa: SIM115
        self._forker = forker
        self._status: int | None = None
        try:
            self.pid = forker.ask(FORK, streams=[their_in, their_out, their_error])[0]
        finally:
            for stream in (their_in, their_out, their_error):
                os.close(stream)

    def poll(self) -> int | None:
        return self._reap(POLL)

    def wait(self) -> int | None:
        return self._reap(WAIT)

    def terminate(self) -> None:
        self._send(signal.SIGTERM)

    def kill(self) -> None:
        self._send(signal.SIGKILL)

    def _reap(self, verb: int) -> int | None:
        # If the forker has been killed, only the child's pipes tell when it ends.
        with suppress(OSError):
            if self._status is None and (reply := self._forker.ask(verb, self.pid))[0]:
                self._status = reply[1]
        return self._status

    def _send(self, number: int) -> None:
        if self._status is None:
            with suppress(OSError):
                os.kill(self.pid, number)
