"""What runs in every child process.

A program is a module of a package called `inside`, with `main(payload, ask) -> str`, which returns the
result or raises `Failure`. What it prints is captured. These packages are sent to the child as text, since
its interpreter may lack kilnfmt. So they import only the standard library, a job's `imports`, their own
modules and this package's, the last two always with `from`.
"""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Ask = Callable[[Any], Any]
"""Sends JSON to the job's `serve` and waits for its answer. Any thread may call it."""

STARTS_A_PROGRAM = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.spawn", "os.startfile", "os.system")
"""Python's audit events for that."""

INSTALL_EXTRAS = 'in kilnfmt\'s clone, run `uv tool install --python 3.13 ".[mcp,js,builder]"`'
"""It names the source, since the name on PyPI could be anyone's."""


class Failure(Exception):
    """The tool failed. The fields become those of the `RunResult`."""

    def __init__(self, message: str, details: str = "", output: str | None = None, data: Any = None) -> None:
        super().__init__(message)
        self.fields = {"message": message, "details": details, "output": output, "data": data}


@contextmanager
def uncollected() -> Iterator[None]:
    """For importing a large library: keep the garbage collector off its objects, now and at the exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def failure_from(error: BaseException) -> Failure:
    """A failure that shows only the tool's own frames."""
    import traceback

    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith("<")]
    # The private folder's name means nothing to the reader.
    details = "".join(report.format()).replace(os.path.join(os.getcwd(), ""), "")
    return Failure(f"{type(error).__name__}: {error}", details)
