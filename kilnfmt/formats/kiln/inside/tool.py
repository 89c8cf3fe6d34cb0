"""Run a Kiln code tool or code judge as Kiln's worker does."""

# A tool's code inherits this, as it does in Kiln. A judge's does not.
from __future__ import annotations

import io
import json
import multiprocessing
import sys
from functools import partial
from itertools import dropwhile
from types import CoroutineType
from typing import Any

from kilnfmt.formats.kiln.inside import modules
from kilnfmt.run.inside import Ask, Failure

_FILE = "<code_tool>"


class _Captured(io.StringIO):
    """Kiln gives a tool StringIO streams. This one passes the text on, so that a crash loses none."""

    def write(self, text: str) -> int:
        assert sys.__stderr__
        return sys.__stderr__.write(text)


def main(payload: dict[str, Any], ask: Ask) -> str:
    modules.install(partial(_call, ask), lambda: json.loads(_call(ask, "list_tools", (), {})))
    # Kiln's worker is a daemon, and so cannot start processes through multiprocessing.
    multiprocessing.current_process().daemon = True
    sys.stdout = sys.stderr = _Captured()
    namespace: dict[str, Any] = {}
    name = "score" if payload["is_judge"] else "run"
    try:
        exec(compile(payload["code"], _FILE, "exec", dont_inherit=payload["is_judge"]), namespace)
        if callable(function := namespace.get(name)):
            arguments = payload["arguments"]
            if payload["is_judge"]:
                arguments = _declared_by(function, arguments)
            result = function(**arguments)
            if isinstance(result, CoroutineType):
                import asyncio

                result = asyncio.run(result)
            return json.dumps(result) if payload["is_judge"] else _serialised(result)
    except Exception as error:
        raise _failure(error, payload["code"], payload["place"]) from None
    message = f"'{name}' is defined but is not callable"
    if function is None:
        message = f"Code does not define a '{name}()' function"
    raise Failure(message, data=[message, ""])


def _declared_by(score: Any, inputs: dict[str, Any]) -> dict[str, Any]:
    from inspect import signature

    declared = signature(score).parameters
    if "output" not in declared and "trace" not in declared:
        raise TypeError("score() must take `output` or `trace`")
    return {name: value for name, value in inputs.items() if name in declared}


def _call(ask: Ask, name: str, positional: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    try:
        json.dumps(keywords)
    except (TypeError, ValueError) as error:
        raise modules.ERRORS["ToolCallError"](
            name, f"tool arguments must be JSON-serializable: {error}"
        ) from error
    reply = ask([name, keywords, bool(positional)])
    if "error" in reply:
        raise modules.ERRORS[reply["error"]](name, reply["message"], reply.get("raw"))
    return reply["result"]


def _serialised(result: object) -> str:
    if isinstance(result, str):
        # Kiln pickles the result, which it cannot do for a class that the tool itself defines.
        if type(result) is not str:
            import pickle

            try:
                pickle.dumps(result)
            except Exception:
                raise TypeError(f"run() returned a {type(result).__name__}; Kiln needs a plain str") from None
        return str.__str__(result)
    if not isinstance(result, dict | list | int | float | None):
        raise TypeError(f"run() must return str or JSON-serializable data, got {type(result).__name__}")
    try:
        return json.dumps(result, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise TypeError(f"run() returned a value containing non-JSON-serializable data: {error}") from None


def _failure(error: Exception, code: str, place: str) -> Failure:
    """A caller gets the traceback as Kiln writes it. A person gets one with the tool's file and lines."""
    import linecache
    import traceback

    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_ours(frame.filename)]
    bare = ["\nTraceback (most recent call last):\n", *traceback.format_list(frames)]
    bare += traceback.format_exception_only(error)
    linecache.cache[_FILE] = (len(code), None, io.StringIO(code, newline=None).readlines(), _FILE)
    report = traceback.TracebackException.from_exception(error)
    pending = [report]
    for part in pending:
        from_the_tool_on = dropwhile(lambda frame: frame.filename != _FILE, part.stack)
        part.stack[:] = [frame for frame in from_the_tool_on if not _is_ours(frame.filename)]
        pending += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    readable = "".join(report.format()).replace(f'File "{_FILE}"', f'File "{place}"')
    return Failure(str(error), readable, data=[str(error), "".join(bare)])


def _is_ours(file: str) -> bool:
    return file.startswith(f"<{__name__.partition('.')[0]}.")
