"""List all the tools of an MCP server. Given a call, have it vetted against that list, and then make it."""

import asyncio
import contextlib
import json
import sys
from typing import Any

from kilnfmt.run.inside import Ask, Failure

from .mcp_client import call_tool, drive
from .mcp_session import Session, connect

# What a model may be shown. Icons and `_meta` are for the client's own use.
_SHOWN = ("name", "title", "description", "inputSchema", "outputSchema", "annotations")


def main(payload: dict[str, Any], ask: Ask) -> str:
    reply = drive(lambda: _talk(payload, ask))
    if "error" in reply:
        raise Failure(reply["message"])
    return str(reply["result"])


async def _talk(payload: dict[str, Any], ask: Ask) -> dict[str, Any]:
    async with connect(payload["server"]) as session:
        _bound_memory(payload["bounds"]["memory"])
        instructions = (await session.initialize()).get("instructions")
        call = payload.get("call", {})
        tools, later = await _all_pages(session, payload["bounds"], call.get("name"))
        listing = {"instructions": instructions, "tools": tools, "later": later}
        if not call:
            return {"result": json.dumps(listing)}
        # If kilnfmt objects, it ends this process and gives no answer.
        await asyncio.to_thread(ask, listing)
        tool = next(tool for tool in tools if tool["name"] == call["name"])
        return await call_tool(session, tool, call["arguments"])


async def _all_pages(
    session: Session, bounds: dict[str, int], wanted: str | None
) -> tuple[list[Any], list[str]]:
    """The tools, as far as the page with `wanted`, and the names of those that are not on the first."""
    tools: list[dict[str, Any]] = []
    cursors: set[str] = set()
    size = 0
    page = await session.request("tools/list")
    first_page = _names(page["tools"])
    while True:
        found = list(map(_shown_fields, page["tools"]))
        tools += found
        size += len(json.dumps(found))
        if len(tools) > bounds["tools"] or size > bounds["bytes"]:
            most = f"{bounds['tools']:,} tools or {bounds['bytes'] >> 20} MiB"
            raise ValueError(f"its list passes the limit of {most}")
        cursor = page.get("nextCursor")
        if cursor is None or wanted in _names(found) or (cursor == "" and cursor in cursors):
            return tools, [tool["name"] for tool in tools if tool["name"] not in first_page]
        page = await _next_page(session, cursor, cursors, bounds["pages"], first_page)


async def _next_page(
    session: Session, cursor: str, cursors: set[str], most: int, first_page: set[str]
) -> dict[str, Any]:
    if cursor in cursors:
        raise ValueError("its list never ends, since it gave the same cursor twice")
    cursors.add(cursor)
    if len(cursors) == most:
        raise ValueError(f"its list passes the limit of {most:,} pages")
    if cursor:
        return await session.request("tools/list", cursor=cursor)
    # An empty cursor is a cursor. But some servers mean the end by it, and then refuse it or start again.
    with contextlib.suppress(ValueError):
        page = await session.request("tools/list", cursor=cursor)
        if _names(page["tools"]) != first_page:
            return page
    return {"tools": []}


def _names(tools: list[dict[str, Any]]) -> set[str]:
    return {tool["name"] for tool in tools}


def _shown_fields(tool: dict[str, Any]) -> dict[str, Any]:
    return {key: tool[key] for key in _SHOWN if tool.get(key) is not None}


def _bound_memory(most: int) -> None:
    """The SDK reads a reply of any size. A local server has started by now, and so is not bound."""
    if sys.platform != "win32":
        import resource

        # This fails where the limit is lower already.
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (most, most))
