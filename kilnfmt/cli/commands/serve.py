"""`serve`."""

from __future__ import annotations

import logging
import os
import signal
import sys
import time
from threading import Event

import click

import kilnfmt
from kilnfmt.cli.commands.run import runner_options
from kilnfmt.cli.options import (
    host_options,
    jobs_option,
    path_argument,
)
from kilnfmt.report.terminal import visible
from kilnfmt.run.limits import SERVED_AT_ONCE
from kilnfmt.run.runner import RunOptions


@click.command("serve")
@path_argument
@click.option("--port", metavar="N", type=click.IntRange(0, 65535), help="Serve over HTTP, not stdio.")
@click.option("--host", metavar="ADDRESS", help="Listen here, not on 127.0.0.1.")
@jobs_option(f"By default, {SERVED_AT_ONCE} calls.", default=SERVED_AT_ONCE)
@runner_options
@host_options
def serve(
    path: str | None, port: int | None, host: str | None, jobs: int, how: RunOptions, options: dict[str, str]
) -> None:
    """Offer the approved tools to any agent, as an MCP server.

    A tool is served only while it and all that it can reach are approved, with --sandbox too. Calls end as
    under `kilnfmt run`, and each is logged to stderr without its arguments. With --port, clients must send
    the token in KILNFMT_TOKEN. If that is not set, one is made and logged.

    \b
    Examples:
      kilnfmt serve
      kilnfmt serve --sandbox --port 8765
    """
    if host is not None and port is None:
        raise click.UsageError("--host needs --port.")
    # The SDK's own log quotes the messages that it refuses.
    logging.disable()
    stop = Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    # Taken out of the environment, which the tools inherit.
    token = os.environ.pop("KILNFMT_TOKEN", "").strip() or None
    address = "127.0.0.1" if host is None else host
    kilnfmt.serve_tools(
        path, port=port, host=address, token=token, jobs=jobs, options=options, log=_log, stop=stop, **how
    )


def _log(line: str) -> None:
    sys.stderr.write(f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime())} {visible(line)}\n")
    sys.stderr.flush()
