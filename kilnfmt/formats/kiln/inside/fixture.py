"""The `kiln_tools` fixture. Its classes and methods have the names that kiln-ai gives them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pytest

from kilnfmt.formats.kiln.inside.modules import ERRORS


@dataclass
class RecordedToolCall:
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)


class FakeToolBridge:
    def __init__(self) -> None:
        self.calls: list[RecordedToolCall] = []
        self._stubs: dict[str, tuple[Any, dict[str, Any]]] = {}

    def set(self, name: str, reply: str | Callable[..., str], *, declaration: Any = None) -> None:
        """Answer `name` with a text, or with a function of the call's keyword arguments."""
        if not (isinstance(reply, str) or callable(reply)):
            raise TypeError(f"the reply must be a str or a callable, got {type(reply).__name__}")
        self._stubs[name] = reply, dict(declaration or {}, name=name)

    def set_error(self, name: str, exc: BaseException, *, declaration: Any = None) -> None:
        if not isinstance(exc, BaseException):
            raise TypeError(f"exc must be an exception instance, got {type(exc).__name__}")
        self._stubs[name] = exc, dict(declaration or {}, name=name)

    def reset(self) -> None:
        self._stubs.clear()
        self.calls.clear()

    def list_tools(self) -> list[dict[str, Any]]:
        return [dict(declaration) for _, declaration in list(self._stubs.values())]

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        __tracebackhide__ = True
        self.calls.append(RecordedToolCall(name, dict(kwargs)))
        if name not in self._stubs:
            message = (
                f"Tool '{name}' is not registered with kiln_tools. Call kiln_tools.set('{name}', ...) first."
            )
            raise ERRORS["ToolNotAllowed"](name, message)
        if args:
            message = f"Tool '{name}' was called with positional arguments; it takes keyword arguments only."
            raise ERRORS["ToolCallError"](name, message)
        stub = self._stubs[name][0]
        if isinstance(stub, BaseException):
            raise stub
        reply = stub(**kwargs) if callable(stub) else stub
        if not isinstance(reply, str):
            raise TypeError(f"the reply callable for '{name}' must return a str, got {type(reply).__name__}")
        return reply


BRIDGE = FakeToolBridge()


@pytest.fixture
def kiln_tools() -> Iterator[FakeToolBridge]:
    BRIDGE.reset()
    yield BRIDGE
    BRIDGE.reset()
