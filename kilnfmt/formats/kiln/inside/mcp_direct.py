"""List all the tools of an MCP server. Given a call, have it vetted against that list, and then make it."""

import asyncio
import contextlib
import json
import sys
from typing import Any

from kilnfmt.run.inside import Ask, Failure

from .mcp_client import as_sent, call_tool, connect, drive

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
        instructions = as_sent(await session.initialize()).get("instructions")
        listing = {"instructions": instructions, **await _all_pages(session, payload["bounds"])}
        if "call" not in payload:
            return {"result": json.dumps(listing)}
        # If kilnfmt objects, it ends this process and gives no answer.
        await asyncio.to_thread(ask, listing)
        return await call_tool(session, **payload["call"])


async def _all_pages(session: Any, bounds: dict[str, int]) -> dict[str, Any]:
    """`later` names the tools that are not on the first page."""
    from mcp.types import PaginatedRequestParams

    tools: list[dict[str, Any]] = []
    cursors: set[str] = set()
    first_page: set[str] = set()
    size = 0
    page = await session.list_tools()
    while True:
        sent = page.model_dump(mode="json", by_alias=True, exclude_unset=True)
        found = list(map(_shown_fields, sent["tools"]))
        if not cursors:
            first_page = {tool["name"] for tool in found}
        tools += found
        size += len(json.dumps(found))
        if len(tools) > bounds["tools"] or size > bounds["bytes"]:
            most = f"{bounds['tools']:,} tools or {bounds['bytes'] >> 20} MiB"
            raise ValueError(f"its list passes the limit of {most}")
        if not (cursor := sent.get("nextCursor")):
            later = [tool["name"] for tool in tools if tool["name"] not in first_page]
            return {"tools": tools, "later": later}
        if cursor in cursors:
            raise ValueError("its list never ends, since it gave the same cursor twice")
        cursors.add(cursor)
        if len(cursors) == bounds["pages"]:
            raise ValueError(f"its list passes the limit of {bounds['pages']:,} pages")
        page = await session.list_tools(params=PaginatedRequestParams(cursor=cursor))


def _shown_fields(tool: dict[str, Any]) -> dict[str, Any]:
    return {key: tool[key] for key in _SHOWN if tool.get(key) is not None}


def _bound_memory(most: int) -> None:
    """The SDK reads a reply of any size. A local server has started by now, and so is not bound."""
    if sys.platform != "win32":
        import resource

        # This fails where the limit is lower already.
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (most, most))
