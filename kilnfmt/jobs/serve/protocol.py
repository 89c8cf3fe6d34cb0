"""The MCP server, on version 1 or 2 of the official SDK. Messages are built by the protocol's own names."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from mcp import types
from mcp.server.lowlevel import NotificationOptions, Server

from kilnfmt import __version__
from kilnfmt.jobs.serve.calls import Calls
from kilnfmt.jobs.serve.gate import Gate

_POLL_SECONDS, _LONGEST_POLL_SECONDS = 0.5, 10
# Between those, looking for changes in a large project takes this share of the time.
_POLL_SHARE = 0.05


class _Server(Server):  # type: ignore[misc]
    def create_initialization_options(self, *_: Any, **_named: Any) -> Any:
        return super().create_initialization_options(NotificationOptions(tools_changed=True))


class ToolServer:
    def __init__(self, gate: Gate, calls: Calls, log: Callable[[str], object]) -> None:
        self._gate, self._calls, self._log = gate, calls, log
        self._clients: WeakSet[Any] = WeakSet()
        self._publish: Callable[[], Any] | None = None
        self._announced, self._announcing = gate.changes, asyncio.Lock()
        self.sdk = self._on_version_1() if hasattr(Server, "call_tool") else self._on_version_2()

    async def announce_changes(self) -> None:
        """Runs until it is cancelled. Files are read rather than watched, which works on any disk."""
        while True:
            start = time.monotonic()
            await asyncio.to_thread(self._gate.now)
            pause = max(_POLL_SECONDS, (time.monotonic() - start) / _POLL_SHARE)
            await asyncio.sleep(
                _POLL_SECONDS if await self._announce() else min(pause, _LONGEST_POLL_SECONDS)
            )

    async def _announce(self) -> bool:
        """Tell of any change that has been seen. This comes before the reply that brought it to light.

        A notice that trails the last reply can meet a client as it closes, which version 1's cannot bear.
        """
        async with self._announcing:
            if self._announced == self._gate.changes:
                return False
            self._announced = self._gate.changes
            self._log("the list of tools has changed")
            if self._publish:
                await self._publish()
            for client in list(self._clients):
                # A client that has gone, or does not read, must not keep the news from the others.
                with suppress(Exception):
                    await asyncio.wait_for(client.send_tool_list_changed(), 1)
            return True

    def _on_version_1(self) -> Any:
        server = _Server("kilnfmt", version=__version__)

        def handler(method: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
            async def handle(request: Any) -> Any:
                return types.ServerResult(await method(server.request_context, request.params))

            return handle

        # The SDK's decorators would apply a schema in this process, which a pattern can hang.
        server.request_handlers[types.ListToolsRequest] = handler(self._list)
        server.request_handlers[types.CallToolRequest] = handler(self._call)
        return server

    def _on_version_2(self) -> Any:
        from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

        bus = InMemorySubscriptionBus()
        self._publish = lambda: bus.publish(ToolsListChanged())
        return _Server(
            "kilnfmt",
            version=__version__,
            on_list_tools=self._list,
            on_call_tool=self._call,
            on_subscriptions_listen=ListenHandler(bus),
        )

    async def _list(self, context: Any, _params: Any) -> Any:
        await asyncio.to_thread(self._gate.now)
        await self._announce()
        # In version 2 a session lasts for one request, and its connection for as long as the client stays.
        self._clients.add(getattr(context.session, "_connection", context.session))
        catalogue = self._gate.latest
        return types.ListToolsResult.model_validate(_encodable({"tools": catalogue.listing()}))

    async def _call(self, _context: Any, params: Any) -> Any:
        answer = await self._calls.answer(params.name, params.arguments or {})
        await self._announce()
        result = {"content": [{"type": "text", "text": answer.text}], "isError": answer.is_error}
        return types.CallToolResult.model_validate(_encodable(result))


def _encodable(value: Any) -> Any:
    """Half of a surrogate pair would end the SDK's writer, and with it the server."""
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
