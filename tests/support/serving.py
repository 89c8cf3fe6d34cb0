"""Start `kilnfmt serve`, and talk to it through the SDK's client, of either version."""

import os
import re
import subprocess
from contextlib import asynccontextmanager, contextmanager

from anyio.from_thread import start_blocking_portal

from tests.support.commands import KILNFMT
from tests.support.running import wait_until

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


class Client:
    def __init__(self, log):
        self.notices, self._log = [], log

    @property
    def log(self):
        return self._log.read_text()

    def tools(self):
        return {tool["name"]: tool for tool in _as_sent(self.portal.call(self.session.list_tools))["tools"]}

    def call(self, name, /, **arguments):
        """The text, and whether it is an error."""
        return self.result(self.start(name, **arguments))

    def start(self, name, /, **arguments):
        return self.portal.start_task_soon(self.session.call_tool, name, arguments)

    def result(self, started):
        result = _as_sent(started.result(60))
        [block] = result["content"]
        return block["text"], result["isError"]

    async def hear(self, message):
        if not isinstance(message, Exception):
            self.notices.append(_as_sent(message)["method"])


def _as_sent(model):
    return model.model_dump(mode="json", by_alias=True)


@contextmanager
def connected(transport, log):
    from mcp import ClientSession

    client = Client(log)

    @asynccontextmanager
    async def session():
        async with transport() as streams, ClientSession(*streams[:2], message_handler=client.hear) as opened:
            client.capabilities = _as_sent(await opened.initialize())["capabilities"]
            yield opened

    with start_blocking_portal() as client.portal, client.portal.wrap_async_context_manager(session()) as it:
        client.session = it
        yield client
        client.tools()  # Any notice that is due then comes now, and not as the client closes.


@contextmanager
def over_stdio(root, *flags):
    from mcp import StdioServerParameters, stdio_client

    log = root.parent / "serve.log"
    server = StdioServerParameters(
        command=KILNFMT[0], args=[*KILNFMT[1:], "serve", *flags], cwd=root, env=dict(os.environ)
    )
    with log.open("w") as errors, connected(lambda: stdio_client(server, errors), log) as client:
        yield client


@contextmanager
def listening(root, *flags, **env):
    """The server's process, with its `url`, the `headers` that it wants and the path of its `log`."""
    log = root.parent / "serve.log"
    command = [*KILNFMT, "serve", "--port", "0", *flags]
    with (
        log.open("w") as errors,
        subprocess.Popen(command, cwd=root, stderr=errors, env=os.environ | env) as server,
    ):
        try:
            wait_until(lambda: "/mcp" in log.read_text() or server.poll() is not None)
            server.url, server.log = re.search(r"http://\S+", log.read_text())[0], log
            token = env.get("KILNFMT_TOKEN") or re.search(r"Bearer (\S+)", log.read_text())[1]
            server.headers = {"Authorization": f"Bearer {token}"}
            yield server
        finally:
            server.terminate()
    assert "Traceback" not in log.read_text()


def http_transport(server):
    from mcp.client.streamable_http import streamable_http_client
    from mcp.shared._httpx_utils import create_mcp_http_client

    return streamable_http_client(server.url, http_client=create_mcp_http_client(server.headers))


@contextmanager
def over_http(root, *flags):
    with listening(root, *flags) as server, connected(lambda: http_transport(server), server.log) as client:
        yield client
