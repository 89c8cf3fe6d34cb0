"""Who may talk to the server over HTTP, and the real kiln-ai as a client."""

import asyncio
import os
import re
import socket
import threading

import httpx
import pytest

import kilnfmt
from tests.support.commands import KILNFMT, kilnfmt_process
from tests.support.oracle import kiln_project
from tests.support.projects import write_project, write_server, write_tool
from tests.support.running import approve, tool_doing, wait_until
from tests.support.serving import HELLO, connected, http_transport, listening

pytestmark = pytest.mark.slow

TOKEN = "0123456789abcdef0123"


def status_of(url, **headers):
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
    headers |= {"Accept": "application/json, text/event-stream"}
    return httpx.post(url, json=hello, headers=headers, trust_env=False).status_code


def test_a_web_page_cannot_reach_it(shop):
    with listening(shop) as server:
        assert server.url.startswith("http://127.0.0.1:")
        assert status_of(server.url, Origin="http://localhost:6274", **server.headers) == 200
        for origin in ("https://site.example", "null", "http://localhost.site.example", "http://[", ""):
            assert status_of(server.url, Origin=origin, **server.headers) == 403
        assert status_of(server.url, Host="rebound.example") == 401
        assert status_of(f"{server.url}/other", **server.headers) == 404
        assert [status_of(server.url), status_of(server.url, **server.headers)] == [401, 200]
    assert server.returncode == 0


@pytest.mark.parametrize("has_log", [True, False])
def test_the_library_makes_a_token_too_and_says_which(shop, caplog, has_log):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    lines, stop = [], threading.Event()
    how = {"port": port, "stop": stop} | ({"log": lines.append} if has_log else {})

    def told():
        return "\n".join(lines) if has_log else caplog.text

    server = threading.Thread(target=kilnfmt.serve_tools, args=[shop], kwargs=how)
    server.start()
    try:
        wait_until(lambda: "Bearer" in told())
        header = re.search(r"Bearer \S{32,}", told())[0]
        url = f"http://127.0.0.1:{port}/mcp"
        assert [status_of(url), status_of(url, Authorization=header)] == [401, 200]
    finally:
        stop.set()
        server.join()


def test_with_a_token_every_request_needs_it_and_no_tool_sees_it(tmp_path):
    root, right = tmp_path / "project", {"Authorization": f"Bearer {TOKEN}"}
    tool_doing(root, "return 'KILNFMT_TOKEN' in os.environ")
    approve(root)
    with listening(root, KILNFMT_TOKEN=TOKEN) as server:
        for wrong in ("", "Bearer", f"Bearer {TOKEN}0", f"Basic {TOKEN}", "Bearer é".encode()):
            assert status_of(server.url, Authorization=wrong) == 401
        assert status_of(server.url, Host="tools.example", **right) == 200
        assert status_of(server.url, Origin="https://site.example", **right) == 403
        with connected(lambda: http_transport(server), server.log) as client:
            assert client.call("main") == ("false", False) and TOKEN not in client.log


@pytest.mark.parametrize(
    ("flags", "token", "cause"),
    [
        (["--port", "0"], "sixteen or more, with spaces", "without spaces"),
        (["--port", "0"], "short", "at least 16 characters"),
        (["--host", "127.0.0.1"], "", "--host needs --port"),
    ],
)
def test_it_does_not_start_where_it_would_be_open(shop, flags, token, cause):
    result = kilnfmt_process(shop, "serve", *flags, env={"KILNFMT_TOKEN": token})
    assert result.status == 2 and cause in result.stderr


def test_a_port_that_is_taken_is_named(shop):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = kilnfmt_process(shop, "serve", "--port", port := taken.getsockname()[1])
    assert result.status == 2 and f"cannot listen on 127.0.0.1:{port}" in result.stderr


def test_a_client_of_the_newest_protocol_is_served_and_told_of_changes(shop):
    import mcp

    if not hasattr(mcp, "Client"):
        pytest.skip("version 1 of the SDK does not speak it")

    async def talk(server):
        async with (
            asyncio.timeout(60),
            mcp.Client(http_transport(server)) as client,
            client.listen(tools_list_changed=True) as news,
        ):
            assert (await client.list_tools()).tools == []
            await asyncio.to_thread(approve, shop)
            await anext(aiter(news))
            return (await client.call_tool("greet", {"text": "a"})).content[0].text

    with listening(shop) as server:
        assert asyncio.run(talk(server)) == "Hi A"


@pytest.mark.kiln
@pytest.mark.parametrize("transport", ["local", "remote"])
def test_kiln_uses_a_repository_through_the_gate(shop, tmp_path, transport):
    from kiln_ai.run_context import set_agent_run_id
    from kiln_ai.tools.mcp_session_manager import MCPSessionManager
    from kiln_ai.tools.tool_registry import tool_from_id_and_project

    async def use(root):
        set_agent_run_id("run")
        tool = tool_from_id_and_project(f"mcp::{transport}::9::greet", kiln_project(root))
        try:
            described, first = await tool.description(), await tool.run(None, text="a")
            write_tool(shop, "101", "shout", "def run(text):\n    return 'pulled'\n")
            return described, first, await tool.run(None, text="a")
        finally:
            await MCPSessionManager.shared().cleanup_session("run")

    approve(shop)
    app = write_project(tmp_path / "app")
    with listening(shop) as server:
        if transport == "local":
            variables = {name: os.environ[name] for name in ("PATH", "KILNFMT_STATE_DIR")}
            arguments = [*KILNFMT[1:], "serve", str(shop)]
            write_server(app, "9", "Tools", command=KILNFMT[0], args=arguments, env_vars=variables)
        else:
            write_server(app, "9", "Tools", type="remote_mcp", server_url=server.url, headers=server.headers)
        described, first, second = asyncio.run(use(app))
    assert (described, first.output, first.is_error) == ("Does Greet.", "Hi A", False)
    assert second.is_error and "has changed since it was approved" in second.output
