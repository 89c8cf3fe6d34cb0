"""`kiln.tools` and `kiln.async_tools`, for a real run and for tests alike."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

# pytest leaves these frames out of its tracebacks.
__tracebackhide__ = True

Call = Callable[[str, tuple[Any, ...], dict[str, Any]], Any]


def _describe(error: Any, tool: str, message: str, raw: str | None = None) -> None:
    Exception.__init__(error, message)
    error.tool = tool
    error.message = message
    error.raw = raw


# As in Kiln, the three share no base but Exception.
class ToolNotAllowed(Exception):
    __module__ = "kiln.tools"
    __init__ = _describe


class ToolTimeout(Exception):
    __module__ = "kiln.tools"
    __init__ = _describe


class ToolCallError(Exception):
    __module__ = "kiln.tools"
    __init__ = _describe


ERRORS: dict[str, Any] = {kind.__name__: kind for kind in (ToolNotAllowed, ToolTimeout, ToolCallError)}


def install(call: Call, list_tools: Callable[[], Any]) -> None:
    package = sys.modules["kiln"] = ModuleType("kiln")
    package.__path__ = []
    for name, adapt in (("tools", lambda function: function), ("async_tools", _awaitable)):
        module = sys.modules[f"kiln.{name}"] = ModuleType(f"kiln.{name}")
        vars(module).update(ERRORS, list_tools=adapt(list_tools), __getattr__=_by_name(call, adapt))
        setattr(package, name, module)


def _by_name(call: Call, adapt: Callable[[Any], Any]) -> Callable[[str], Any]:
    def tool_called(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return adapt(lambda *positional, **keywords: call(name, positional, keywords))

    return tool_called


def _awaitable(function: Callable[..., Any]) -> Callable[..., Any]:
    async def in_thread(*positional: Any, **keywords: Any) -> Any:
        import asyncio

        return await asyncio.to_thread(function, *positional, **keywords)

    return in_thread
