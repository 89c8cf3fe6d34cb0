"""Tell whether what a tool says in a replay is what was recorded, but for the secrets that it brings along.

A secret that the tool is given reaches it as its stand-in, and so must come back as that. One from its code
or its files, or one that it computes, is real again in each replay. No rule about what a secret looks like
is applied here, so a snapshot goes on replaying when those rules change.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from threading import Lock

from kilnfmt.core import packing
from kilnfmt.core.packing import unescaped
from kilnfmt.core.redaction import LAYERS, UNPACKED_BYTES
from kilnfmt.core.secrets import HIDDEN, SHORTEST

_BARE_QUOTE = re.compile(r'(?<!\\)"')
_PASSWORD_BEFORE = re.compile(r"(?i)(?:pass|secret|api|auth|cookie|bearer)[\w-]*\W{1,6}$|://[^/\s]*:$")


class Matcher:
    """Holds each stand-in to one value, and each value to one stand-in, for the length of a replay."""

    def __init__(self, open_to_values: Collection[str] = (), variables: Collection[str] = ()) -> None:
        """`open_to_values` are the stand-ins that a real value may take the place of.

        Among them may be the bare word, which earlier versions wrote for any value. `variables` are the
        stand-ins that are named after one.
        """
        self._open = set(open_to_values)
        named = "".join(f"{re.escape(name)}|" for name in sorted(variables, key=len, reverse=True))
        self._stand_in = re.compile(rf"({named}{HIDDEN}_\d{{6}}|{HIDDEN})")
        self._variables = set(variables)
        self._templates: dict[str, list[str]] = {}
        self._opened: dict[str, str] = {}
        self.values: dict[str, str] = {}
        """What each stand-in has been found to stand for."""
        self._taken: set[str] = set()
        self._lock = Lock()

    def accepts(self, *pairs: tuple[str, str]) -> bool:
        """Each pair is a recorded text and the present one. Nothing is remembered unless all agree."""
        found: list[tuple[str, str]] = []
        for recorded, present in pairs:
            if recorded != present:
                filled = self._values_in(recorded, present)
                if filled is None:
                    filled = self._values_in(self._open_text(recorded), self._open_text(present))
                if filled is None:
                    return False
                found += filled
        with self._lock:
            return self._bind(found)

    def _bind(self, found: list[tuple[str, str]]) -> bool:
        new: dict[str, str] = {}
        for stand_in, written in found:
            value = _in_one_spelling(written)
            if stand_in in self.values:
                if self.values[stand_in] != value:
                    return False
            elif stand_in != HIDDEN and new.setdefault(stand_in, value) != value:
                return False
        if len(set(new.values())) < len(new) or not self._taken.isdisjoint(new.values()):
            return False
        self.values.update(new)
        self._taken.update(new.values())
        return True

    def _values_in(self, recorded: str, present: str) -> list[tuple[str, str]] | None:
        """What `present` has in the place of each open stand-in, or None if it differs elsewhere."""
        if recorded not in self._templates:
            self._templates[recorded] = self._template(recorded)
        first, *rest = self._templates[recorded]
        if not present.startswith(first):
            return None
        found = []
        position = len(first)
        for index in range(0, len(rest), 2):
            stand_in, following = rest[index : index + 2]
            end = _end_of_value(present, position, stand_in, following, is_last=index + 2 == len(rest))
            if end <= position:
                return None
            value = present[position:end]
            if value != stand_in:
                if not self._could_stand_for(stand_in, value, present[max(0, position - 100) : position]):
                    return None
                found.append((stand_in, value))
            position = end + len(following)
        return found if position == len(present) else None

    def _template(self, recorded: str) -> list[str]:
        """Fixed texts, with an open stand-in between each two."""
        parts = []
        position = 0
        for match in self._stand_in.finditer(recorded):
            if match[0] in self._open:
                parts += [recorded[position : match.start()], match[0]]
                position = match.end()
        return [*parts, recorded[position:]]

    def _could_stand_for(self, stand_in: str, value: str, before: str) -> bool:
        """One value, and not the start of a further field or an error message."""
        if _BARE_QUOTE.search(value) or self._stand_in.fullmatch(value):
            return False
        if before.endswith("=") and "&" in value:
            return False
        if stand_in in self._variables or value.startswith("-----BEGIN"):
            return True
        is_one_word = len(value) >= SHORTEST and not re.search(r"\s", value)
        if stand_in != HIDDEN:
            return is_one_word or before.endswith(('"', "'", ">", "=", ":", "\n"))
        return is_one_word and _looks_like_a_secret(value, before)

    def _open_text(self, text: str) -> str:
        if text not in self._opened:
            self._opened[text] = _opened(text, LAYERS)
        return self._opened[text]


def _end_of_value(text: str, start: int, stand_in: str, following: str, *, is_last: bool) -> int:
    """Where the value that has a stand-in's place ends, and the fixed text `following` begins. Or -1."""
    if is_last:
        return len(text) - len(following) if text.endswith(following) else -1
    if text.startswith(stand_in + following, start):
        return start + len(stand_in)
    return text.find(following, start + 1)


def _looks_like_a_secret(value: str, before: str) -> bool:
    """For the bare word, which may also be no stand-in at all, as in a status."""
    is_like_a_key = re.search(r"\d", value) is not None or len(value) >= 16 or not value.isalpha()
    return is_like_a_key or _PASSWORD_BEFORE.search(before) is not None


def _opened(text: str, layers: int) -> str:
    """With all that is compressed or in base64 written out, since a stand-in may lie in there."""
    if not layers:
        return text
    with suppress(packing.Sealed):
        if inner := packing.unpacked(packing.as_bytes(text), UNPACKED_BYTES):
            return _opened(packing.as_text(inner.data), layers - 1)

    def written_out(word: re.Match[str]) -> str:
        data = packing.from_base64(word[0])
        content = _opened(packing.as_text(data), layers - 1) if data else ""
        return f"<base64>{content}</base64>" if content and packing.is_text(content) else word[0]

    return packing.BASE64.sub(written_out, text)


def _in_one_spelling(value: str) -> str:
    for _ in range(LAYERS):
        if (plainer := unescaped(value).text) == value:
            break
        value = plainer
    return value.replace("+", " ")
