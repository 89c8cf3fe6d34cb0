"""Offer the approved tools as an MCP server."""

import logging
import os
import secrets
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from importlib.util import find_spec
from threading import Event
from typing import Unpack

from kilnfmt.core.lookup import everything
from kilnfmt.core.parts import refuse_part
from kilnfmt.core.wording import counted
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.approved import open_approved
from kilnfmt.formats.discovery import Where, place_of
from kilnfmt.jobs.options import options_of, valid_options
from kilnfmt.jobs.serve.gate import Gate
from kilnfmt.jobs.trust.status import trust_status
from kilnfmt.run import limits
from kilnfmt.run.forking import Forks
from kilnfmt.run.inside import INSTALL_EXTRAS
from kilnfmt.run.runner import RunOptions, runner_for

TOKEN_VARIABLE = "KILNFMT_TOKEN"


def _no_log(line: str) -> None:
    return None


def serve_tools(
    path: Where = None,
    *,
    port: int | None = None,
    host: str = "127.0.0.1",
    token: str | None = None,
    jobs: int = limits.SERVED_AT_ONCE,
    options: Mapping[str, str] | None = None,
    log: Callable[[str], object] = _no_log,
    stop: Event | None = None,
    **how: Unpack[RunOptions],
) -> None:
    """Serve over this process's stdin and stdout until the client leaves, or with a `port` over HTTP.

    Only what is approved is served, in a sandbox too. `log` is given a line for each event, on any thread.
    Over HTTP, clients must send `token`. The default is $KILNFMT_TOKEN, or else one that is made and logged.
    """
    if find_spec("mcp") is None:
        raise KilnfmtError("serving needs the MCP SDK", INSTALL_EXTRAS)
    from kilnfmt.jobs.serve import transports
    from kilnfmt.jobs.serve.server import Calls, ToolServer

    where = os.path.abspath(path or place_of(None).root)
    chosen = valid_options(options)
    runner = runner_for(**how)
    runner.at(os.path.realpath(where)).require_sandbox()
    gate = Gate(lambda inputs: trust_status(where, _inputs=inputs), log)
    if not gate.latest.tools:
        _refuse_only_parts(where)
    with ExitStack() as stack:
        runner = runner._replace(forks=stack.enter_context(closing(Forks())))
        calls = Calls(gate, runner, partial(options_of, given=chosen), jobs, log)
        server = ToolServer(gate, stack.enter_context(closing(calls)), log)
        transport = partial(transports.over_stdio, server)
        address = "stdio"
        if port is not None:
            listener, address = stack.enter_context(transports.listening(host, port))
            token = _default_token(log) if token is None else token
            transports.require_strong(token)
            transport = partial(transports.over_http, server, listener, token)
        ready = f"serving {counted(len(gate.latest.tools), 'tool')} from {where} on {address}"

        async def announced() -> None:
            log(ready)  # Not before the loop runs, which is when Ctrl-C starts to end it cleanly.
            await transport()

        transports.run(server, announced, stop or Event())


def _refuse_only_parts(where: str) -> None:
    """Elsewhere a tool may yet be written or approved, so a server with none is still of use."""
    projects = open_approved(where).projects
    if not any(project.format.run for project in projects):
        for project, artifact in everything(projects):
            refuse_part(project, artifact, "serve")


def _default_token(log: Callable[[str], object]) -> str:
    if token := os.environ.get(TOKEN_VARIABLE, "").strip():
        return token
    token = secrets.token_urlsafe(32)
    # A server whose token nobody is told would be of no use.
    tell = logging.getLogger("kilnfmt").warning if log is _no_log else log
    tell(
        f"{TOKEN_VARIABLE} is not set, so until this server stops clients send Authorization: Bearer {token}"
    )
    return token
