"""One child process: what it is given, and how it ended."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from threading import Event
from types import ModuleType
from typing import Any, Literal, NamedTuple

from kilnfmt.errors import KilnfmtError


class CallRefused(KilnfmtError):
    """The host would not make this call. That is the tool's failure (exit 1), not kilnfmt's (exit 2)."""


class Exchange(NamedTuple):
    """One call that a tool made to another, and what came back."""

    tool: str
    arguments: Any
    reply: Mapping[str, Any]
    """Either "result", or "error" with "message" and perhaps "raw"."""

    @property
    def key(self) -> str:
        """The same for equal calls. Python's own equality would take 1 for true."""
        return json.dumps([self.tool, self.arguments], sort_keys=True)


class RunResult(NamedTuple):
    """How one call ended, and what it gave."""

    ending: Literal["returned", "failed", "timed out", "crashed"]
    output: str | None = None
    """What the model would see. It goes to stdout, whatever the ending."""
    message: str = ""
    """One sentence on any ending but "returned"."""
    details: str = ""
    """A traceback, for instance."""
    data: Any = None
    """Whatever the program attached to its `Failure`."""
    printed: str = ""
    seconds: float = 0.0
    notes: Sequence[str] = ()
    """Lines for stderr."""
    exchanges: Sequence[Exchange] = ()
    improvised: bool = False
    """Whether kilnfmt could not make a nested call as the host would, so that the run proves little."""
    requests: int = 0
    """How many HTTP requests a snapshot has recorded of it."""

    @property
    def ok(self) -> bool:
        return self.ending == "returned"


class Program(NamedTuple):
    """What a child runs. `run.inside` says how to write one."""

    main: str
    """The name of the module whose `main` is called."""
    modules: Mapping[str, str]
    """The text of that module and of its helpers, by name."""


@cache
def program_in(module: ModuleType) -> Program:
    """An `inside` package's module, with all the others there."""
    folder = os.path.dirname(module.__file__ or "")
    texts = {}
    for name in os.listdir(folder):
        if not name.endswith(".py"):
            continue
        with open(os.path.join(folder, name), encoding="utf-8") as file:
            texts[f"{module.__package__}.{name[:-3]}".removesuffix(".__init__")] = file.read()
    return Program(module.__name__, texts)


class Job(NamedTuple):
    """One child process."""

    program: Program
    payload: Any
    """JSON for the program. Take code from the artifacts, never from the disk: only they were approved."""
    label: str
    """The subject of messages, such as "Code tool 'add'"."""
    timeout: float
    network: bool | None = None
    """Its settings' word, if its host has such a setting. A sandbox heeds True only if that is approved."""
    files: Mapping[str, bytes] | None = None
    """If given, the child starts in a private folder that holds these."""
    on_disk: Mapping[str, str | None] = {}
    """From `run.on_disk`: the checkout's code that it may run, which must still be as it was read."""
    imports: tuple[str, ...] = ()
    """Top-level modules of kilnfmt's environment to lend to a child that lacks them."""
    variables: Mapping[str, str] = {}
    """To set in its environment."""
    tape: Any = None
    """If given, its HTTP is recorded or replayed. `run.http_recording` fills this in."""
    own_python: bool = False
    """Use kilnfmt's interpreter whatever --python says, as a compiled module in `imports` needs."""
    may_leave_processes: bool = False
    """They are ended in any case. This says whether that is a failure."""
    serve: Callable[[Any, Event], Any] | None = None
    """Answers the program's `ask`, on a thread of its own. The event is set when the child has ended."""
    notes: Sequence[str] = ()
    """Lines for stderr, however it ends."""
    finish: Callable[[RunResult], RunResult] | None = None
    """Rewords the outcome, or adds notes to it."""
    close: Callable[[], None] | None = None
    """Releases what `serve` has started. Called however the job ends."""
