"""Carry the server's messages over stdio, or over streamable HTTP."""

import asyncio
import hmac
import socket
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from ipaddress import ip_address
from itertools import chain
from threading import Event, Thread
from typing import Any
from urllib.parse import urlsplit

import anyio
import uvicorn
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.serve.server import ToolServer
from kilnfmt.run import limits

_PATH = "/mcp"
_SHORTEST_TOKEN = 16


def run(server: ToolServer, transport: Callable[[], Coroutine[Any, Any, None]], stop: Event) -> None:
    """Until the transport ends or `stop` is set."""

    async def stopped() -> None:
        while not stop.is_set():
            await asyncio.sleep(0.1)

    async def until_one_ends() -> None:
        async with anyio.create_task_group() as group:

            async def then_end(work: Callable[[], Coroutine[Any, Any, None]]) -> None:
                await work()
                group.cancel_scope.cancel()

            for work in (transport, server.announce_changes, stopped):
                group.start_soon(then_end, work)

    try:
        asyncio.run(until_one_ends())
    except ExceptionGroup as group:
        error: Exception = group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        raise error from None


async def over_stdio(server: ToolServer) -> None:
    # Left to itself, version 1 of the SDK closes `sys.stdout`.
    output = await anyio.open_file(1, "w", encoding="utf-8", newline="\n", closefd=False)
    async with stdio_server(_input_lines(), output) as (read, write):
        await server.sdk.run(read, write, server.sdk.create_initialization_options())


async def _input_lines() -> AsyncIterator[str]:
    """The SDK's own reader has no bound, and keeps the process alive for as long as the client is silent."""
    loop = asyncio.get_running_loop()
    lines = asyncio.Queue[str](1)

    def read() -> None:
        # Once the loop has ended, nobody is listening.
        with (
            suppress(RuntimeError, CancelledError),
            open(0, encoding="utf-8", errors="replace", closefd=False) as stream,
        ):
            for line in chain(iter(partial(stream.readline, limits.MESSAGE_BYTES), ""), [""]):
                asyncio.run_coroutine_threadsafe(lines.put(line), loop).result()

    Thread(target=read, daemon=True).start()
    while line := await lines.get():
        if len(line) == limits.MESSAGE_BYTES:
            raise KilnfmtError(f"a message passed the limit of {limits.MESSAGE_BYTES >> 20} MiB", "send less")
        yield line


def require_strong(token: str) -> None:
    if len(token) < _SHORTEST_TOKEN or not all("!" <= character <= "~" for character in token):
        message = f"the token must have at least {_SHORTEST_TOKEN} characters, in ASCII and without spaces"
        raise KilnfmtError(message, "put a long random text in KILNFMT_TOKEN, or unset it to have one made")


@contextmanager
def listening(host: str, port: int) -> Iterator[tuple[socket.socket, str]]:
    """A socket, and the URL that leads to it."""
    is_v6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_v6 else socket.AF_INET)
    except OSError as error:
        raise KilnfmtError(
            f"cannot listen on {host}:{port}: {error.strerror}", "choose another port"
        ) from None
    with listener:
        # Connections inherit it. Without it, every small reply waits 40 ms for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield listener, f"http://{f'[{host}]' if is_v6 else host}:{listener.getsockname()[1]}{_PATH}"


class _WebServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # They are the caller's.


async def over_http(server: ToolServer, listener: socket.socket, token: str) -> None:
    sessions = StreamableHTTPSessionManager(server.sdk)

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = _refusal(Headers(scope=scope), scope["path"], token)
        await (refusal or sessions.handle_request)(scope, receive, send)

    web = _WebServer(
        uvicorn.Config(application, lifespan="off", ws="none", log_config=None, access_log=False)
    )
    try:
        async with sessions.run():
            await web.serve([listener])
    finally:
        web.force_exit = True
        with anyio.move_on_after(1, shield=True):
            if web.started:
                await web.shutdown()


def _refusal(headers: Headers, path: str, token: str) -> PlainTextResponse | None:
    """Every user and program of this machine can reach loopback, and so can a web page through a browser."""
    if not all(_is_loopback(_host_in(origin)) for origin in headers.getlist("origin")):
        return PlainTextResponse("Requests from that origin are refused.", 403)
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if not (scheme.lower() == "bearer" and hmac.compare_digest(given.encode(), token.encode())):
        return PlainTextResponse("The token is missing or wrong.", 401, {"WWW-Authenticate": "Bearer"})
    return None if path.rstrip("/") in (_PATH, "") else PlainTextResponse(f"The server is at {_PATH}.", 404)


def _host_in(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False
