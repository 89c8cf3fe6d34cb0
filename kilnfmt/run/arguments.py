"""Read --args and --stub."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from kilnfmt.core.decoding import Refused, decode_leniently, parse_json
from kilnfmt.errors import KilnfmtError
from kilnfmt.limits import FILE_BYTES
from kilnfmt.run.support import RunSupport


def read_arguments(given: str | None, host: RunSupport) -> Any:
    """`given` is JSON, `@FILE`, or `-` for standard input."""
    if given is None:
        given = host.no_arguments
    name, text = "--args", given
    if given == "-" or given.startswith("@"):
        name = "standard input" if given == "-" else given[1:]
        text = _read(None if given == "-" else name)
    try:
        return parse_json(name, text)
    except Refused as refusal:
        # What opens like JSON was meant as JSON.
        if host.takes_text and not text.lstrip().startswith(("{", "[")):
            return text
        problem = refusal.problem
        example = """write JSON such as '{"text": "hi"}', or @FILE, or - for standard input"""
        message = f"{problem.message} (line {problem.line}, column {problem.column})"
        raise KilnfmtError(message, example) from None


def read_stubs(given: Sequence[str]) -> dict[str, str]:
    stubs = {}
    for stub in given:
        name, equals, text = stub.partition("=")
        if not (name and equals):
            raise KilnfmtError(
                f"--stub {stub} is not NAME=TEXT", "give a callee's function name, =, and its reply"
            )
        stubs[name] = text
    return stubs


def _read(path: str | None) -> str:
    name = path or "standard input"
    try:
        if path is None:
            data = sys.stdin.buffer.read(FILE_BYTES + 1) if sys.stdin else b""
        else:
            with open(path, "rb") as file:
                data = file.read(FILE_BYTES + 1)
    except OSError as error:
        raise KilnfmtError(f"cannot read --args @{path}: {error.strerror}", "check the path") from None
    if len(data) > FILE_BYTES:
        raise KilnfmtError(f"{name} is larger than {FILE_BYTES >> 20} MiB", "give smaller arguments")
    return decode_leniently(name, data)
