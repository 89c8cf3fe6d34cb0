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


def main(errand: dict[str, Any], ask: Ask) -> str:
    reply = drive(lambda: _talk(errand, ask))
    if "error" in reply:
        raise Failure(reply["message"])
    return str(reply["result"])


async def _talk(errand: dict[str, Any], ask: Ask) -> dict[str, Any]:
    async with connect(errand["server"]) as session:
        _bound_memory(errand["bounds"]["memory"])
        instructions = as_sent(await session.initialize()).get("instructions")
        listing = {"instructions": instructions, **await _all_pages(session, errand["bounds"])}
        if "call" not in errand:
            return {"result": json.dumps(listing)}
        # If kilnfmt objects, it ends this process and gives no answer.
        await asyncio.to_thread(ask, listing)
        return await call_tool(session, **errand["call"])


async def _all_pages(session: Any, bounds: dict[str, int]) -> dict[str, Any]:
    """`later` names the tools that are not on the first page."""
    from mcp.types import PaginatedRequestParams

    tools: list[dict[str, Any]] = []
    cursors, size, first = set[str](), 0, set[str]()
    page = await session.list_tools()
    while True:
        sent = page.model_dump(mode="json", by_alias=True, exclude_unset=True)
        found = [{key: tool[key] for key in _SHOWN if tool.get(key) is not None} for tool in sent["tools"]]
        first = first if cursors else {tool["name"] for tool in found}
        tools += found
        size += len(json.dumps(found))
        if len(tools) > bounds["tools"] or size > bounds["bytes"]:
            most = f"{bounds['tools']:,} tools or {bounds['bytes'] >> 20} MiB"
            raise ValueError(f"its list passes the limit of {most}")
        if not (cursor := sent.get("nextCursor")):
            return {"tools": tools, "later": [tool["name"] for tool in tools if tool["name"] not in first]}
        if cursor in cursors:
            raise ValueError("its list never ends, since it gave the same cursor twice")
        cursors.add(cursor)
        if len(cursors) == bounds["pages"]:
            raise ValueError(f"its list passes the limit of {bounds['pages']:,} pages")
        page = await session.list_tools(params=PaginatedRequestParams(cursor=cursor))


def _bound_memory(most: int) -> None:
    """The SDK reads a reply of any size. A local server has started by now, and so is not bound."""
    if sys.platform != "win32":
        import resource

        # This fails where the limit is lower already.
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_DATA, (most, most))
