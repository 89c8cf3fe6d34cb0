"""kilnfmt's end of one child process. Nothing that the child sends is taken on trust."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from queue import SimpleQueue
from threading import BoundedSemaphore, Event, Lock, Thread
from typing import IO, TYPE_CHECKING, Any

from kilnfmt.run import limits
from kilnfmt.run.launch import Launch

if TYPE_CHECKING:
    from kilnfmt.run.forking import Forked, Forks

_STOP_SECONDS = 5


class Child:
    """Puts what happens on `events`: the child's messages, "excess" past a limit, and at last "closed"."""

    def __init__(
        self,
        launch: Launch,
        setup: dict[str, Any],
        folder: str | None,
        serve: Callable[[Any, Event], Any] | None,
        forks: Forks | None = None,
    ) -> None:
        self.events: SimpleQueue[dict[str, Any]] = SimpleQueue()
        self.error: Exception | None = None
        """What `serve` raised, if it did."""
        self._launch = launch
        self._serve = serve
        self._printed = bytearray()
        self._printed_size = 0
        self._ended = Event()
        self._writing = Lock()
        self._question_slots = BoundedSemaphore(limits.OPEN_QUESTIONS)
        forked = forks.start(launch, setup) if forks else None
        if forked:  # It has the modules already, and must be told where to work.
            setup = setup | {"boot": "", "modules": {}, "folder": folder}
        first_line = json.dumps(setup)
        # In a session of its own the child has no terminal to type into, and Ctrl-C reaches only kilnfmt.
        self._process: Forked | subprocess.Popen[bytes] = forked or subprocess.Popen(
            launch.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=folder,
            env=launch.environment,
            start_new_session=True,
        )
        self._threads = [
            Thread(target=self._write, args=[first_line], daemon=True),
            Thread(target=self._read_messages, args=[self._process.stdout], daemon=True),
            Thread(target=self._read_printed, args=[self._process.stderr], daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    @property
    def printed(self) -> str:
        text = self._printed.decode(errors="replace")
        more = self._printed_size - len(self._printed)
        return f"{text}\n[truncated: {more:,} more bytes were printed]\n" if more else text

    @property
    def status(self) -> int | None:
        return self._process.poll()

    def close(self, *, is_over: bool) -> None:
        """End the whole process tree, and whatever was being done on its behalf."""
        self._ended.set()
        if not is_over and self.status is None:
            self._ask_to_stop()
        # The pipes close when the last process that holds them has gone.
        self._threads[1].join(_STOP_SECONDS)
        if sys.platform != "win32":
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
        for thread in self._threads:
            thread.join(_STOP_SECONDS)
        for _ in range(limits.OPEN_QUESTIONS):
            self._question_slots.acquire(timeout=_STOP_SECONDS)
        if self._process.stdin and self._writing.acquire(blocking=False):
            with contextlib.suppress(OSError):
                self._process.stdin.close()
            self._writing.release()

    def _ask_to_stop(self) -> None:
        command = self._launch.stop
        if not command and sys.platform == "win32":
            taskkill = os.path.join(os.environ["SYSTEMROOT"], "System32", "taskkill.exe")
            command = [taskkill, "/F", "/T", "/PID", str(self._process.pid)]
        if command:
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
        self._process.terminate()

    def _write(self, line: str) -> None:
        # A child that has gone needs no answer, and its end is reported by the reader.
        with self._writing, contextlib.suppress(OSError, ValueError):
            assert self._process.stdin
            self._process.stdin.write(f"{line}\n".encode())
            self._process.stdin.flush()

    def _read_printed(self, pipe: IO[bytes]) -> None:
        with pipe:
            while data := os.read(pipe.fileno(), 1 << 16):
                self._printed += data[: limits.PRINTED_BYTES_KEPT - len(self._printed)]
                self._printed_size += len(data)
                if self._printed_size - len(data) <= limits.PRINTED_BYTES < self._printed_size:
                    self.events.put({"type": "excess", "excess": "printed"})

    def _read_messages(self, pipe: IO[bytes]) -> None:
        expected = {"started", "returned", "failed", "excess", "ended"}
        with pipe:
            while line := pipe.readline(limits.MESSAGE_BYTES):
                is_cut = len(line) == limits.MESSAGE_BYTES
                message = {"type": "excess", "excess": "message"} if is_cut else _parsed(line)
                kind = str(message.get("type"))
                if kind in expected:
                    expected.remove(kind)
                    self.events.put(message)
                elif kind == "question" and self._take_slot():
                    Thread(target=self._answer, args=[message], daemon=True).start()
        self.events.put({"type": "closed"})

    def _take_slot(self) -> bool:
        while not self._ended.is_set():
            if self._question_slots.acquire(timeout=0.05):
                return True
        return False

    def _answer(self, message: dict[str, Any]) -> None:
        try:
            answer = self._serve(message.get("question"), self._ended) if self._serve else None
            self._write(json.dumps([message.get("number"), answer]))
        except Exception as error:
            self.error = error
            self.events.put({"type": "closed"})
        finally:
            self._question_slots.release()


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        message = json.loads(line) if line.startswith(b"{") else {}
    except (ValueError, RecursionError):
        return {}
    return dict(message)
