"""How slow work deep in the library says how far it is. Where nobody listens, nothing happens."""

from collections.abc import Callable
from contextvars import ContextVar

PROGRESS: ContextVar[Callable[[str], None]] = ContextVar("progress", default=lambda _: None)
"""It is given a line to show, and an empty one when the work has ended."""
