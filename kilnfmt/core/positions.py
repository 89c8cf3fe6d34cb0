"""Find where a value stands in the text of a JSON document that is known to parse."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from kilnfmt.core.model import Pointer

_SEPARATORS = re.compile(r"[ \t\r\n,:]*")
# One character of a JSON string: a surrogate pair, another escape, or itself.
_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|.", re.DOTALL)
_decode = json.JSONDecoder().raw_decode


class Member(NamedTuple):
    """A member of an object or an item of an array, by its offsets in the text."""

    key: str | int
    key_start: int
    key_end: int
    start: int
    end: int


def span(text: str, pointer: Pointer, *, key: bool = False) -> tuple[int, int]:
    """The offsets of the value at `pointer`, or of its key. Stops at the last step that exists."""
    start = _skip(text, 0)
    found = Member("", start, start + 1, start, start + 1)
    for step in pointer:
        member = _members_by_key(text, found.start).get(step)
        if member is None:
            return found.key_start, found.key_end
        found = member
    return (found.key_start, found.key_end) if key else (found.start, found.end)


def offset_in_string(text: str, pointer: Pointer, index: int) -> int:
    """The offset in `text` of character `index` of the string at `pointer`."""
    start, end = span(text, pointer)
    for count, character in enumerate(_CHARACTER.finditer(text, start + 1, end - 1)):
        if count == index:
            return character.start()
    return end - 1


def members(text: str, start: int) -> Iterator[Member]:
    """The members of the object or array at `start`, repeated keys included."""
    if text[start] not in "{[":
        return
    position, index = _skip(text, start + 1), 0
    while text[position] not in "}]":
        if text[start] == "{":
            key, key_end = _decode(text, position)
            value_start = _skip(text, key_end)
            end = _decode(text, value_start)[1]
        else:
            key, value_start = index, position
            end = key_end = _decode(text, position)[1]
        yield Member(key, position, key_end, value_start, end)
        position, index = _skip(text, end), index + 1


@lru_cache(maxsize=32)
def _members_by_key(text: str, start: int) -> dict[str | int, Member]:
    # As in json.loads, the last of two equal keys wins.
    return {member.key: member for member in members(text, start)}


def _skip(text: str, position: int) -> int:
    match = _SEPARATORS.match(text, position)
    return match.end() if match else position


def repeated_keys(text: str) -> list[tuple[Member, Member]]:
    """Each member that a later one of the same key overrides, with that later one."""
    repeats: list[bool] = []
    json.loads(text, object_pairs_hook=lambda pairs: repeats.append(len(dict(pairs)) < len(pairs)))
    found, pending = [], [_skip(text, 0)] if any(repeats) else []
    for start in pending:
        every, last = list(members(text, start)), _members_by_key(text, start)
        found += [(member, last[member.key]) for member in every if member != last[member.key]]
        pending += [member.start for member in every]
    return found
