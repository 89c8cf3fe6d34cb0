"""Undo the escapes of JSON, URLs and HTML in a text, and tell where each character came from."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

_BACKSLASH = r"""\\u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}|\\u[\da-fA-F]{4}|\\["'\\/bfnrt]"""
_PERCENT = r"%[0-7][\da-fA-F]|%[c-fC-F][\da-fA-F](?:%[89abAB][\da-fA-F]){1,3}"
_ENTITY = r"&(?:amp|lt|gt|quot|apos|#\d{1,6}|#[xX][\da-fA-F]{1,5});"
JSON_ESCAPE = re.compile(_BACKSLASH, re.ASCII)
ANY_ESCAPE = re.compile(f"{_BACKSLASH}|{_PERCENT}|{_ENTITY}", re.ASCII)

_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'"}


class Unescaped(NamedTuple):
    text: str
    origin: Callable[[int], int]
    """Given an offset in `text`, that in the text with the escapes."""


def unescaped(text: str, escapes: re.Pattern[str] = ANY_ESCAPE) -> Unescaped:
    """One layer of them is undone."""
    pieces: list[str] = []
    # After each escape: the offset in the result, and that in `text`.
    ends, origins = [0], [0]
    for match in escapes.finditer(text):
        plain, meant = text[origins[-1] : match.start()], _meaning(match[0])
        pieces += (plain, meant)
        ends.append(ends[-1] + len(plain) + len(meant))
        origins.append(match.end())

    def origin(offset: int) -> int:
        index = bisect_right(ends, offset) - 1
        return origins[index] + offset - ends[index]

    return Unescaped("".join(pieces) + text[origins[-1] :], origin)


def _meaning(escape: str) -> str:
    if escape == "\\'":
        return "'"
    if escape.startswith("\\"):
        return str(json.loads(f'"{escape}"'))
    if escape.startswith("%"):
        return bytes.fromhex(escape.replace("%", "")).decode(errors="replace")[0]
    if escape in _ENTITIES:
        return _ENTITIES[escape]
    return chr(int(escape[3:-1], 16) if escape[2] in "xX" else int(escape[2:-1]))
