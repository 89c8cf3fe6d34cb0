"""The MCP server, on version 1 or 2 of the official SDK, and the calls that it makes for its clients.

Messages are built by the protocol's own names.
"""

import asyncio
import json
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event
from typing import Any, NamedTuple
from weakref import WeakSet

from mcp import types
from mcp.server.lowlevel import NotificationOptions, Server

from kilnfmt import __version__
from kilnfmt.core.project import Choose, Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.serve.gate import Gate
from kilnfmt.run.calling import call
from kilnfmt.run.job import CallRefused
from kilnfmt.run.runner import Runner
from kilnfmt.run.support import Request
from kilnfmt.run.validation import Validator

_LOGGED_NAME_LENGTH = 100

_POLL_SECONDS = 0.5
_LONGEST_POLL_SECONDS = 10
# Between those, looking for changes in a large project takes this share of the time.
_POLL_SHARE = 0.05


class Answer(NamedTuple):
    text: str
    """For the client."""
    ending: str
    """For the log. A tool's own words often repeat its arguments, so it has none of them."""

    @property
    def is_error(self) -> bool:
        return self.ending != "returned"


class Calls:
    def __init__(
        self,
        gate: Gate,
        runner: Runner,
        options_of: Callable[[Project], Choose],
        jobs: int,
        log: Callable[[str], object],
    ) -> None:
        self._gate = gate
        self._runner = runner
        self._options_of = options_of
        self._log = log
        self._pool = ThreadPoolExecutor(jobs)
        self._validator = Validator()

    async def answer(self, name: str, arguments: Mapping[str, Any]) -> Answer:
        """If this is cancelled, the tool is ended with all that it has started."""
        stop = Event()
        start = time.monotonic()
        ending = "cancelled"
        try:
            answer = await asyncio.wrap_future(self._pool.submit(self._call, name, dict(arguments), stop))
            ending = answer.ending
            return answer
        finally:
            stop.set()
            self._log(f"{name[:_LOGGED_NAME_LENGTH]} ({(time.monotonic() - start) * 1000:,.0f} ms): {ending}")

    def close(self) -> None:
        """After the event loop, whose end has cancelled every `answer`."""
        self._pool.shutdown(cancel_futures=True)
        self._validator.close()

    def _call(self, name: str, arguments: dict[str, Any], stop: Event) -> Answer:
        # Only now, as the call may have waited for its turn through a pull.
        catalogue = self._gate.for_call(name)
        if name not in catalogue.tools:
            reason = catalogue.withheld.get(name, "no approved tool has that name")
            advice = "The user can see what is approved with `kilnfmt status`."
            return Answer(f"`{name}` was not run: {reason}. {advice}", f"refused, as {reason}")
        item, offer = catalogue.tools[name]
        project = item.status.project
        try:
            runner = self._runner.at(project.location)
            option = self._options_of(project)
            request = Request(project, item.artifact, offer.name, arguments, runner, option=option)
            result = call(request._replace(is_trial=False, validator=self._validator), item.status, stop)
        except CallRefused as refusal:
            return Answer(refusal.message, "refused, as its host would not make this call")
        except KilnfmtError as error:
            return Answer(f"`{name}` could not be run. The server's log says why.", f"not run: {error}")
        for note in result.notes:
            self._log(f"{name}: {note}")
        if result.ok:
            return Answer(result.output or "", result.ending)
        return Answer("\n".join(filter(None, [result.message, result.output])), result.ending)


class _Server(Server):  # type: ignore[misc]
    def create_initialization_options(self, *_: Any, **_named: Any) -> Any:
        return super().create_initialization_options(NotificationOptions(tools_changed=True))


class ToolServer:
    def __init__(self, gate: Gate, calls: Calls, log: Callable[[str], object]) -> None:
        self._gate = gate
        self._calls = calls
        self._log = log
        self._clients: WeakSet[Any] = WeakSet()
        self._publish: Callable[[], Any] | None = None
        self._announced = gate.changes
        self._announcing = asyncio.Lock()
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
