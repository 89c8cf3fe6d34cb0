"""A child that stays up and takes requests, such as an MCP client."""

from __future__ import annotations

import itertools
import time
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any

from kilnfmt.run.job import Job, RunResult
from kilnfmt.run.runner import Runner

_TICK_SECONDS = 0.05


class Unanswered(Exception):
    """The service ended, with `outcome`, or was given up on."""

    def __init__(self, outcome: RunResult | None = None) -> None:
        self.outcome = outcome


class Service:
    """Its program asks `None` to get `[number, request]`, or `None` at the end; then `[number, reply]`."""

    def __init__(self, runner: Runner, job: Job, memory: int | None = None) -> None:
        self._requests: SimpleQueue[tuple[int, Any] | None] = SimpleQueue()
        self._replies: dict[int, SimpleQueue[Any]] = {}
        self._numbers = itertools.count()
        self._stop = Event()
        self.is_ready = False
        self._ending: RunResult | Exception | None = None
        job = job._replace(serve=self._serve, may_leave_processes=True)
        self._thread = Thread(target=self._run, args=[runner, job, memory], daemon=True)
        self._thread.start()

    def request(self, request: Any, stop: Event, seconds: float = float("inf")) -> Any:
        """Wait for the reply. `seconds` count from when the service is ready."""
        number = next(self._numbers)
        replies = self._replies[number] = SimpleQueue()
        self._requests.put((number, request))
        since = time.monotonic()
        try:
            while not stop.is_set() and time.monotonic() - since < seconds:
                ending = self._ending
                try:
                    return replies.get(timeout=_TICK_SECONDS)
                except Empty:
                    if not self.is_ready:
                        since = time.monotonic()
                if ending is not None:
                    raise ending if isinstance(ending, Exception) else Unanswered(ending)
            raise Unanswered
        finally:
            del self._replies[number]

    def close(self, patience: float = 0) -> None:
        self._requests.put(None)
        self._thread.join(patience)
        self._stop.set()
        self._thread.join()

    def _run(self, runner: Runner, job: Job, memory: int | None) -> None:
        try:
            self._ending = runner.run(job, self._stop, memory=memory)
        except Exception as error:
            self._ending = error

    def _serve(self, question: Any, ended: Event) -> Any:
        self.is_ready = True
        match question:
            case [int(number), reply] if replies := self._replies.get(number):
                replies.put(reply)
            case None:
                while not ended.is_set():
                    try:
                        return self._requests.get(timeout=_TICK_SECONDS)
                    except Empty:
                        continue
        return None
