"""A session with an MCP server that accepts what Kiln's does. The official SDK only carries the messages.

Kiln is held to version 1 of the SDK. The sessions of version 2 refuse replies that Kiln takes.
"""

import asyncio
import itertools
import logging
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

STRAY = "(on stdout, which is for messages alone) "
_VERSIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]


def _object(optional: dict[str, str], **required: Any) -> dict[str, Any]:
    nullable = {key: {"type": [kind, "null"]} for key, kind in optional.items()}
    return {"type": "object", "properties": required | nullable, "required": list(required)}


_TEXT = {"type": "string"}
_TOOL = _object({"description": "string", "outputSchema": "object"}, name=_TEXT, inputSchema=_object({}))
_BLOCK = {"anyOf": [_object({}, type=_TEXT, text=_TEXT), _object({}, type={"not": {"const": "text"}})]}
_RESULTS = {
    "initialize": _object(
        {"instructions": "string"},
        protocolVersion={"enum": _VERSIONS},
        capabilities=_object({}),
        serverInfo=_object({}, name=_TEXT, version=_TEXT),
    ),
    "tools/list": _object({"nextCursor": "string"}, tools={"type": "array", "items": _TOOL}),
    "tools/call": _object({"structuredContent": "object"}, content={"type": "array", "items": _BLOCK}),
}


class Session:
    def __init__(self, write: Any, headers: Any) -> None:
        self._write = write
        self._headers = headers
        self._numbers = itertools.count()
        self._waiting: dict[str, asyncio.Queue[dict[str, Any]]] = {}
        self._is_open = True

    async def initialize(self) -> dict[str, Any]:
        client = {"name": "kilnfmt", "version": "1"}
        result = await self.request(
            "initialize", protocolVersion=_VERSIONS[-1], capabilities={}, clientInfo=client
        )
        self._headers["mcp-protocol-version"] = result["protocolVersion"]
        await self._send(method="notifications/initialized")
        return result

    async def request(self, method: str, **params: Any) -> dict[str, Any]:
        """The result as it was sent. Raises `ValueError` for an error, and for what Kiln would refuse."""
        from jsonschema import Draft202012Validator

        if not self._is_open:
            raise ValueError("Connection closed")
        number = next(self._numbers)
        replies = self._waiting[str(number)] = asyncio.Queue()
        await self._send(id=number, method=method, **({"params": params} if params else {}))
        reply = await replies.get()
        if "error" in reply:
            raise ValueError(reply["error"]["message"])
        for fault in Draft202012Validator(_RESULTS[method]).iter_errors(reply["result"]):
            raise ValueError(
                f"Kiln would refuse its reply to {method}, at {fault.json_path}: {fault.message}"
            )
        return dict(reply["result"])

    async def listen(self, read: Any) -> None:
        try:
            async for item in read:
                if isinstance(item, Exception):
                    _show_stray(item)
                else:
                    await self._receive(item.message.model_dump(by_alias=True, exclude_unset=True))
        finally:
            self._is_open = False
            for replies in self._waiting.values():
                replies.put_nowait({"error": {"message": "Connection closed"}})

    async def _receive(self, message: dict[str, Any]) -> None:
        if "method" not in message:
            if replies := self._waiting.pop(str(message.get("id")), None):
                replies.put_nowait(message)
        elif "id" in message and message["method"] == "ping":
            await self._send(id=message["id"], result={})
        elif "id" in message:
            await self._send(id=message["id"], error={"code": -32600, "message": "Not supported"})

    async def _send(self, **fields: Any) -> None:
        from mcp.shared.message import SessionMessage
        from mcp.types import JSONRPCMessage
        from pydantic import TypeAdapter

        await self._write.send(
            SessionMessage(TypeAdapter(JSONRPCMessage).validate_python({"jsonrpc": "2.0", **fields}))
        )


@asynccontextmanager
async def connect(server: dict[str, Any]) -> AsyncIterator[Session]:
    """A session that is still to be initialised."""
    from mcp import StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client
    from mcp.shared._httpx_utils import create_mcp_http_client

    # The SDK logs a traceback for each stray line.
    logging.disable()
    client = create_mcp_http_client(server["headers"]) if "url" in server else None
    transport: Any = (
        streamable_http_client(server["url"], http_client=client)
        if client
        else stdio_client(StdioServerParameters(**server))
    )
    async with transport as (read, write, *_):
        session = Session(write, client.headers if client else {})
        listening = asyncio.create_task(session.listen(read))
        try:
            yield session
        finally:
            listening.cancel()


def _show_stray(error: Any) -> None:
    """Kiln passes over such a line, and so loses a reply that shares it."""
    text = error.errors()[0]["input"] if hasattr(error, "errors") else error
    if str(text).strip():
        print(f"{STRAY}{text}", file=sys.stderr)
