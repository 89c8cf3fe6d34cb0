"""The options that `run`, `test` and `snapshot` share."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any

import click

from kilnfmt.api.options import options_of
from kilnfmt.formats.discovery import projects_for
from kilnfmt.run.arguments import read_arguments, read_stubs
from kilnfmt.run.calling import host_that_runs
from kilnfmt.run.finding import find_runnable
from kilnfmt.run.launch.command import Sandbox
from kilnfmt.run.limits import SANDBOX_MEMORY_MIB
from kilnfmt.run.runner import Runner, find_python
from kilnfmt.run.support import Request

_Command = Callable[..., int]

arguments_option = click.option(
    "--args", "arguments", metavar="JSON", help="The arguments: JSON, @FILE, or - for standard input."
)
stubs_option = click.option(
    "--stub",
    "stubs",
    metavar="NAME=TEXT",
    multiple=True,
    help="Answer every call to the tool NAME with TEXT. May be repeated.",
)


def runner_options(command: _Command) -> _Command:
    """Add the options on how children start. The command gets them as one `runner`."""

    @click.option("--python", metavar="PATH", help="The interpreter or environment with the tool's packages.")
    @click.option(
        "--timeout", metavar="SECONDS", type=click.FloatRange(0, min_open=True), help="Use this time limit."
    )
    @click.option("--sandbox", is_flag=True, help="Run isolated from this machine. Needs no approval.")
    @click.option("--network", "--allow-network", is_flag=True, help="Let the sandbox use the network.")
    @click.option(
        "--share",
        metavar="PATH",
        multiple=True,
        type=click.Path(exists=True),
        help="Let the sandbox read this file or folder. May be repeated.",
    )
    @click.option(
        "--memory",
        metavar="MIB",
        type=click.IntRange(64),
        help=f"The sandbox's memory (default {SANDBOX_MEMORY_MIB}).",
    )
    @wraps(command)
    def with_runner(
        python: str | None,
        timeout: float | None,
        sandbox: bool,
        network: bool,
        share: tuple[str, ...],
        memory: int | None,
        **others: Any,
    ) -> int:
        if not sandbox and (network or share or memory):
            raise click.UsageError("--network, --share and --memory need --sandbox.")
        walls = Sandbox(network, memory or SANDBOX_MEMORY_MIB, [os.path.abspath(path) for path in share])
        runner = Runner(find_python(python) if python else None, walls if sandbox else None, timeout)
        return command(runner=runner, **others)

    return with_runner


def request_for(
    tool: str, arguments: str | None, stubs: Sequence[str], runner: Runner, options: Mapping[str, str]
) -> Request:
    project, artifact = find_runnable(projects_for(None, [tool]), tool)
    values = read_arguments(arguments, host_that_runs(project, artifact))
    return Request(project, artifact, tool, values, runner, read_stubs(stubs), options_of(project, options))
