"""A service that holds one session with an MCP server."""

import asyncio
import json
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from kilnfmt.run.inside import INSTALL_EXTRAS, Ask, Failure, uncollected

from .mcp_session import Session, connect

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
        raise Failure(f"the MCP SDK is missing; {INSTALL_EXTRAS}") from None
    try:
        return asyncio.run(talk())
    except Exception as error:
        raise Failure(_cause(error)) from None


async def _serve(server: dict[str, Any], ask: Ask) -> None:
    seconds = None if "url" in server else _LOCAL_SECONDS
    async with connect(server) as session:
        async with asyncio.timeout(seconds):
            await session.initialize()
            # The first page only, as in Kiln.
            tools = {tool["name"]: tool for tool in reversed((await session.request("tools/list"))["tools"])}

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


async def _reply(session: Session, tools: dict[str, Any], request: dict[str, Any]) -> dict[str, Any]:
    name = request["name"]
    if name not in tools:
        raise ValueError(f"Tool {name} not found")
    if "arguments" not in request:
        schema = tools[name]["inputSchema"] or {"type": "object", "properties": {}}
        return {"description": tools[name].get("description") or "N/A", "schema": schema}
    return await call_tool(session, tools[name], request["arguments"])


async def call_tool(session: Session, tool: dict[str, Any], arguments: Any) -> dict[str, Any]:
    result = await session.request("tools/call", name=tool["name"], arguments=arguments)
    blocks = result["content"]
    if result.get("isError"):
        text = " ".join(block["text"] for block in blocks if block["type"] == "text") or "Unknown error"
        return {"error": "ToolCallError", "message": text, "raw": text}
    structured = result.get("structuredContent")
    if tool.get("outputSchema") is not None:
        _require_promised(tool["name"], tool["outputSchema"], structured)
    if structured is not None:
        return {"result": json.dumps(structured, ensure_ascii=False)}
    return {"result": _only_text(blocks)}


def _require_promised(name: str, schema: Any, structured: Any) -> None:
    from jsonschema import SchemaError, ValidationError, validate
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    if structured is None:
        raise ValueError(f"Tool {name} has an output schema but did not return structured content")
    try:
        validate(structured, schema, registry=Registry())
    except ValidationError as error:
        raise ValueError(f"Invalid structured content returned by tool {name}: {error}") from None
    except (SchemaError, Unresolvable) as error:
        raise ValueError(f"Invalid schema for tool {name}: {error}") from None


def _only_text(blocks: list[dict[str, Any]]) -> Any:
    if not blocks:
        raise ValueError("Tool returned no content")
    if blocks[0]["type"] != "text":
        raise ValueError("First block must be a text block")
    if len(blocks) > 1:
        raise ValueError("Tool returned multiple content blocks, expected one")
    return blocks[0]["text"]


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"the server did not answer within {_LOCAL_SECONDS} seconds"
    return str(error) or type(error).__name__
