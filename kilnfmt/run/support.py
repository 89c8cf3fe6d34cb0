"""What a format supplies so that its tools can be run.

Finding the tool, the gate, the child process, the sandbox and the limits are the same for every format.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Choose, Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.run.job import CallRefused, Exchange, Job
from kilnfmt.run.runner import Runner
from kilnfmt.run.validation import Validator


class Request(NamedTuple):
    project: Project
    artifact: Artifact
    """It has no problems, nor has anything in `RunSupport.needs`."""
    tool: str
    """TOOL as it was typed."""
    arguments: Any
    """Any JSON value."""
    runner: Runner
    stubs: Mapping[str, str] = {}
    option: Choose = lambda option: option.choices[0]
    """The user's choice for one of the format's options."""
    records: bool = False
    """Whether to keep the tool's own nested calls in `RunResult.exchanges`."""
    recording: Sequence[Exchange] | None = None
    """If given, nested calls are answered from it."""
    context: Any = None
    """JSON for what the host tells a tool of its surroundings."""
    is_trial: bool = True
    """Whether a person is trying the tool out, and no agent is using it."""
    validator: Validator | None = None
    """For a command that makes many calls, one that it keeps."""
    is_own: bool = True
    """False if the arguments come from a snapshot that the user has neither recorded nor read."""


class Offer(NamedTuple):
    """A tool as a model is shown it. Every word is from what an approval covers."""

    name: str
    """Serves as `Request.tool`."""
    description: str
    schema: Any
    """Of arguments that `prepare` takes."""


class RunSupport(NamedTuple):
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
    nested_errors: tuple[str, ...] = ()
    """The errors that a nested call can end in. With any, it must report `RunResult.exchanges` and heed
    `Request.recording`."""
    takes_context: bool = False
    """Whether `prepare` heeds `Request.context`."""
    keeps_last_result: bool = False
    """Whether the host shows how a tool's latest trial ended, as `show` then does."""
    prepare_tests: Callable[[Project, Artifact, Artifact | None, str | None], Job | None] | None = None
    """Given a tool, its tests if it has any, and a -k expression: their job. Raises as `prepare` does."""
    calls_servers: bool = False
    """Whether `prepare` also takes an MCP server, with SERVER:TOOL as `Request.tool`."""
    offers: Callable[[Project, Artifact], Sequence[Offer]] | None = None
    """The tools that a sound artifact of its `kinds` gives a model. Raises if they cannot run here."""


def run_support(project: Project) -> RunSupport:
    """A format that supplies none runs no kind of artifact."""
    return project.format.run() if project.format.run else RunSupport(frozenset(), _cannot_run)


def require_readable(artifact: Artifact) -> None:
    if artifact.problems:
        problem = artifact.problems[0]
        raise CallRefused(f"{problem.path}:{problem.line}: {problem.message}", problem.hint)


def _cannot_run(request: Request) -> Job:
    raise KilnfmtError(f"kilnfmt cannot run {request.project.format.title} tools")
