"""A service that holds one session with an MCP server, through the official SDK (versions 1 and 2)."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from kilnfmt.run.inside import Ask, Failure, uncollected

# Kiln waits as long for a local server's answer. For a remote one, only the tool's timeout holds.
_LOCAL_SECONDS = 30
_T = TypeVar("_T")


def main(server: dict[str, Any], ask: Ask) -> str:
    drive(lambda: _serve(server, ask))
    return ""


def drive(talk: Callable[[], Coroutine[Any, Any, _T]]) -> _T:
    try:
        with uncollected():
            import mcp  # noqa: F401
    except ImportError:
        raise Failure("the MCP SDK is missing; install kilnfmt with its extra, kilnfmt[mcp]") from None
    try:
        return asyncio.run(talk())
    except Exception as error:
        raise Failure(_cause(error)) from None


@asynccontextmanager
async def connect(server: dict[str, Any]) -> AsyncIterator[Any]:
    """A session that is still to be initialised."""
    from mcp import ClientSession

    async with _transport(server) as (read, write, *_), ClientSession(read, write) as session:
        yield session


async def _serve(server: dict[str, Any], ask: Ask) -> None:
    seconds = None if "url" in server else _LOCAL_SECONDS
    async with connect(server) as session:
        async with asyncio.timeout(seconds):
            await session.initialize()
            tools = await _list_tools(session)

        async def answer(number: int, request: dict[str, Any]) -> None:
            try:
                async with asyncio.timeout(seconds):
                    reply = await _reply(session, tools, request)
            except Exception as error:
                reply = {"error": "ToolCallError", "message": _cause(error)}
            await asyncio.to_thread(ask, [number, reply])

        answering = []
        while request := await asyncio.to_thread(ask, None):
            answering.append(asyncio.create_task(answer(*request)))
        for task in answering:
            task.cancel()


def _transport(server: dict[str, Any]) -> Any:
    if "url" in server:
        from mcp.client.streamable_http import streamable_http_client
        from mcp.shared._httpx_utils import create_mcp_http_client

        return streamable_http_client(server["url"], http_client=create_mcp_http_client(server["headers"]))
    from mcp import StdioServerParameters, stdio_client

    return stdio_client(StdioServerParameters(**server))


async def _list_tools(session: Any) -> dict[str, Any]:
    """The first page only, as in Kiln."""
    return {tool["name"]: tool for tool in reversed(as_sent(await session.list_tools())["tools"])}


async def _reply(session: Any, tools: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
    name = request["name"]
    if name not in tools:
        raise ValueError(f"Tool {name} not found")
    if "arguments" not in request:
        schema = tools[name]["inputSchema"] or {"type": "object", "properties": {}}
        return {"description": tools[name]["description"] or "N/A", "schema": schema}
    return await call_tool(session, name, request["arguments"])


async def call_tool(session: Any, name: str, arguments: Any) -> dict[str, Any]:
    result = as_sent(await session.call_tool(name, arguments))
    blocks = result["content"]
    if result["isError"]:
        text = " ".join(block["text"] for block in blocks if block["type"] == "text") or "Unknown error"
        return {"error": "ToolCallError", "message": text, "raw": text}
    if result["structuredContent"] is not None:
        return {"result": json.dumps(result["structuredContent"], ensure_ascii=False)}
    if not blocks:
        raise ValueError("Tool returned no content")
    if blocks[0]["type"] != "text":
        raise ValueError("First block must be a text block")
    if len(blocks) > 1:
        raise ValueError("Tool returned multiple content blocks, expected one")
    return {"result": blocks[0]["text"]}


def as_sent(model: Any) -> Any:
    """The protocol's own names are the same in every version of the SDK. Its attributes are not."""
    return model.model_dump(mode="json", by_alias=True)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"the server did not answer within {_LOCAL_SECONDS} seconds"
    return str(error) or type(error).__name__
