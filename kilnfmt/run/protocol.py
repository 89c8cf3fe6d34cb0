"""What a format supplies so that `kilnfmt run` can run its tools.

A format adds two files. `hosts/<format name>.py` defines `HOST`, which turns a `Request` into a `Job`.
`inside/<script>.py` is the job's program: see `inside/__init__.py`. Finding the tool, the gate,
the child process, the sandbox, the limits and the printing are the same for every format.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from threading import Event
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError

if TYPE_CHECKING:
    from kilnfmt.run.runner import Runner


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


class Outcome(NamedTuple):
    ending: Literal["returned", "failed", "timed out", "crashed"]
    output: str | None = None
    """What the model would see. It goes to stdout, whatever the ending."""
    message: str = ""
    """One sentence on any ending but "returned"."""
    details: str = ""
    """A traceback, for instance."""
    data: Any = None
    """Whatever the script attached to its `Failure`."""
    printed: str = ""
    seconds: float = 0.0
    notes: Sequence[str] = ()
    """Lines for stderr."""
    exchanges: Sequence[Exchange] = ()
    improvised: bool = False
    """Whether kilnfmt could not make a nested call as the host would, so that the run proves little."""


class Job(NamedTuple):
    """One child process."""

    script: str
    """The name of a module in `inside/`."""
    payload: Any
    """JSON for the script. Take code from the artifacts, never from the disk: only they were approved."""
    label: str
    """The subject of messages, such as "Code tool 'add'"."""
    timeout: float
    network: bool = False
    """Whether the tool's settings ask for the network. The sandbox heeds that if they are approved."""
    files: Mapping[str, bytes] | None = None
    """If given, the child starts in a private folder that holds these."""
    imports: tuple[str, ...] = ()
    """Top-level modules of kilnfmt's environment to lend to a child that lacks them."""
    own_python: bool = False
    """Use kilnfmt's interpreter whatever --python says, as a compiled module in `imports` needs."""
    may_leave_processes: bool = False
    """They are ended in any case. This says whether that is a failure."""
    serve: Callable[[Any, Event], Any] | None = None
    """Answers the script's `ask`, on a thread of its own. The event is set when the child has ended."""
    finish: Callable[[Outcome], Outcome] | None = None
    """Rewords the outcome, or adds notes to it."""
    close: Callable[[], None] | None = None
    """Releases what `serve` has started. Called however the job ends."""


class Request(NamedTuple):
    project: Project
    artifact: Artifact
    """It has no problems, nor has anything in `Host.needs`."""
    tool: str
    """TOOL as it was typed."""
    arguments: Any
    """Any JSON value."""
    runner: Runner
    stubs: Mapping[str, str] = {}
    options: Mapping[str, str] = {}
    """Flags that concern one format, by name and only if given, such as "n8n-profile"."""
    records: bool = False
    """Whether to keep the tool's own nested calls in `Outcome.exchanges`."""
    recording: Sequence[Exchange] | None = None
    """If given, nested calls are answered from it."""


class Host(NamedTuple):
    kinds: frozenset[str]
    """The kinds of artifact that it runs."""
    prepare: Callable[[Request], Job]
    """May raise `CallRefused`, or any other `KilnfmtError` for what kilnfmt cannot do."""
    no_arguments: str = "{}"
    """What stands for --args when that is left out."""
    takes_text: bool = False
    """Whether an --args that is not JSON stands for itself, as a string."""
    find: Callable[[Project, str], Sequence[Artifact]] | None = None
    """What a TOOL names that is no artifact's id, name or path, such as one of a file's several tools."""
    needs: Callable[[Project, Artifact], Sequence[Artifact]] | None = None
    """What else the job executes, beyond the artifact's `calls`. The gate covers that too."""
    replays: bool = False
    """Whether it reports `Outcome.exchanges` and heeds `Request.recording`, as snapshots need."""
