"""Find and replace secrets through JSON, escapes, base64 and compression, in time linear in the text.

Only a secret's own characters are replaced. All around it stays as it was written.
"""

from __future__ import annotations

import binascii
import json
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

from kilnfmt.core import packing
from kilnfmt.core.packing import ANY_ESCAPE, JSON_ESCAPE, Sealed, Unescaped, as_bytes, as_text, unescaped
from kilnfmt.core.secrets import (
    SHORTEST,
    Secret,
    Sighting,
    is_secret_name,
    is_secret_number,
    is_word,
    looks_random,
    secrets_by_library,
    secrets_in,
    secrets_under,
)

LAYERS = 8
"""How often one text may be wrapped in JSON, escapes, base64 or compression."""
UNPACKED_BYTES = 64 * 1024 * 1024
"""Of all that one search decompresses."""

_JSON_SCALAR = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*', re.DOTALL)
_STARTS_AS_JSON = re.compile(r'\ufeff?\s*[{\["]')
# JSON Lines, and server-sent events.
_JSON_LINE = re.compile(r"^(?:data: ?)?([{\[].*[}\]])\r?$", re.MULTILINE)
# What lies under one of these keys goes by the name of the object, as in {"password": {"value": ...}}.
_VALUE_KEYS = ("value", "values", "default", "const", "current", "new", "old")
_NAME_KEYS = ("name", "key")

# One command asks about a text for a rule, for each finding that quotes it and for its review.
_clean: set[Hashable] = set()
"""The searches that have found nothing."""
_MOST_CLEAN = 100_000


class _Packed(NamedTuple):
    """Text in a form that must be made anew if any of it changes, such as base64."""

    text: str
    spots: list[Spot]
    pack: Callable[[str], str]


class Spot(NamedTuple):
    """A stretch of text that is a secret, or has some packed into it."""

    start: int
    end: int
    content: Secret | _Packed


class _Number(str):
    """A JSON number, as it was written."""


class _Members(list[tuple[str, Any]]):
    """A JSON object in the order of its text, repeated keys included."""


def secrets_at(spot: Spot) -> Iterator[Secret]:
    if isinstance(spot.content, Secret):
        yield spot.content
    else:
        for inner in spot.content.spots:
            yield from secrets_at(inner)


def as_one_secret(spot: Spot) -> Spot:
    """For text that is only read: what is packed is replaced as a whole."""
    return spot._replace(content=next(secrets_at(spot)))


def replaced(text: str, spots: Iterable[Spot], stand_in: Callable[[Secret], str]) -> str:
    """A stand-in must need no escape. May raise `Sealed`."""
    pieces = []
    position = 0
    for start, end, content in spots:
        if isinstance(content, Secret):
            new = stand_in(content)
        else:
            new = content.pack(replaced(content.text, content.spots, stand_in))
        pieces += [text[position:start], new]
        position = end
    return "".join(pieces) + text[position:]


def plain_spots(text: str, name: str = "", *, with_library: bool = False) -> list[Spot]:
    """What `check` reports in a text of any kind. What cannot be opened in it is passed over."""
    key = name, blake2b(text.encode(errors="surrogatepass")).digest()
    if (key, True) in _clean or (key, with_library) in _clean:
        return []
    spots = Search(wanted=lambda secret: secret.is_plain, with_library=with_library).spots(text, name)
    if not spots:
        if len(_clean) >= _MOST_CLEAN:
            _clean.clear()
        _clean.add((key, with_library))
    return spots


def plain_secrets(text: str) -> list[Secret]:
    return [secret for spot in plain_spots(text) for secret in secrets_at(spot)]


def without_fragments(text: str, values: Iterable[str], stand_in: str) -> str:
    """Replace what is left of these values where text was cut short, at a `...` or at its very end.

    A fragment is known by little, so this is for summaries and logs, and never for code that is to be read.
    """
    pieces = _pieces_of(tuple(values))
    if not pieces:
        return text
    first, *others = text.split("...")
    parts = [first, *(_without_leading_fragment(part, pieces, stand_in) for part in others)]
    return "...".join(_without_trailing_fragment(part, pieces, stand_in) for part in parts)


@lru_cache(maxsize=4)
def _pieces_of(values: tuple[str, ...]) -> set[str]:
    return {value[at : at + SHORTEST] for value in values for at in range(len(value) - SHORTEST + 1)}


def _without_leading_fragment(text: str, pieces: set[str], stand_in: str) -> str:
    start = 0
    while text[start : start + SHORTEST] in pieces:
        start += 1
    return stand_in + text[start + SHORTEST - 1 :] if start else text


def _without_trailing_fragment(text: str, pieces: set[str], stand_in: str) -> str:
    end = len(text)
    while end >= SHORTEST and text[end - SHORTEST : end] in pieces:
        end -= 1
    return text if end == len(text) else text[: end - SHORTEST + 1] + stand_in


class Search:
    """Looks for secrets in a text and in all that is wrapped in it, within one budget for unpacking."""

    def __init__(
        self,
        known: Iterable[Secret] = (),
        *,
        wanted: Callable[[Secret], bool] = lambda secret: True,
        with_library: bool = False,
    ) -> None:
        """`known` are found wherever they occur. Of the others, those that are `wanted`."""
        self._known = KnownValues(known)
        self._wanted = wanted
        self._with_library = with_library
        self._room = UNPACKED_BYTES
        self.sealed: list[Sealed] = []
        """What could not be opened, and so went unsearched."""

    def spots(self, text: str, name: str = "") -> list[Spot]:
        """In order, and none overlapping. `name` is what the text stands under."""
        return self._in_text(text, name, LAYERS)

    def spots_in_bytes(self, data: bytes) -> list[Spot]:
        """Their offsets are those of `as_text(data)`."""
        return self._in_packed(data, LAYERS) or self.spots(as_text(data))

    def _in_text(self, text: str, name: str, layers: int) -> list[Spot]:
        if layers and (in_json := self._in_json(text, name, layers - 1)) is not None:
            return in_json
        sightings = [*secrets_under(name, text), *secrets_in(text)]
        if self._with_library:
            sightings += secrets_by_library(text)
        spots = [Spot(*sighting) for sighting in sightings if self._wanted(sighting[2])]
        if layers:
            spots = [*self._in_inner_layers(text, layers - 1), *spots]
        spots = [*(Spot(*sighting) for sighting in self._known.within(text)), *spots]
        return _merged(spots) if len(spots) > 1 else spots

    def _in_inner_layers(self, text: str, layers: int) -> Iterator[Spot]:
        if "\n" in text:
            for line in _JSON_LINE.finditer(text):
                for spot in self._in_json(line[1], "", layers) or ():
                    yield Spot(line.start(1) + spot.start, line.start(1) + spot.end, spot.content)
        if ANY_ESCAPE.search(text):
            view = unescaped(text)
            for spot in self._in_text(view.text, "", layers):
                written = text[view.origin(spot.start) : view.origin(spot.end)]
                yield _in_original(spot, view, 0, _escape_like(written))
            return
        for word in packing.BASE64.finditer(text):
            if inner := self._in_base64(word[0], layers):
                yield Spot(*word.span(), inner)

    def _in_base64(self, word: str, layers: int) -> _Packed | None:
        data = packing.from_base64(word)
        if not data:
            return None
        text = as_text(data)
        spots = self._in_packed(data, layers)
        if not spots and packing.is_text(text):
            spots = self._in_text(text, "", layers)
        return _Packed(text, spots, lambda new: packing.to_base64(as_bytes(new), word)) if spots else None

    def _in_packed(self, data: bytes, layers: int) -> list[Spot]:
        """One spot for all of the data, if it is packed and has a secret."""
        try:
            opened = packing.unpacked(data, self._room)
            if opened and not layers:
                raise Sealed(f"data that is packed more than {LAYERS} times over")
        except Sealed as error:
            self.sealed.append(error)
            self._room = 0  # Else each of many such words could cost the whole of it.
            return []
        if opened is None:
            return []
        self._room = max(0, self._room - len(opened.data))
        text = as_text(opened.data)
        spots = self._in_packed(opened.data, layers - 1) or self._in_text(text, "", layers - 1)
        content = _Packed(text, spots, lambda new: as_text(opened.pack(as_bytes(new))))
        return [Spot(0, len(as_text(data)), content)] if spots else []

    def _in_json(self, text: str, name: str, layers: int) -> list[Spot] | None:
        """None if it is not JSON. The parsed values say what is a secret, and the text only where it is."""
        if not _STARTS_AS_JSON.match(text):
            return None
        try:
            parsed = json.loads(
                text.removeprefix("\ufeff"),
                object_pairs_hook=_Members,
                parse_int=_Number,
                parse_float=_Number,
                strict=False,
            )
            scalars: list[tuple[str | None, str]] = []
            _collect_scalars(parsed, name, scalars)
        except (ValueError, RecursionError):
            return None
        spots = []
        # Keys and many values come again and again.
        seen: dict[tuple[str | None, str], list[Spot]] = {}
        for scalar, token in zip(scalars, _JSON_SCALAR.finditer(text), strict=True):
            holder, value = scalar
            if isinstance(value, _Number):
                spots += self._in_number(holder or "", token)
                continue
            if scalar not in seen:
                seen[scalar] = self._in_key(value) if holder is None else self._in_text(value, holder, layers)
            if inner := seen[scalar]:
                view = unescaped(token[0][1:-1], JSON_ESCAPE)
                spots += [_in_original(spot, view, token.start() + 1, _for_json) for spot in inner]
        return spots

    def _in_key(self, key: str) -> list[Spot]:
        """Someone's password may be `password`, and the key of that name must stay."""
        spots = self._in_text(key, "", 0)
        return [spot for spot in spots if not is_word(key[spot.start : spot.end])]

    def _in_number(self, name: str, token: re.Match[str]) -> list[Spot]:
        secret = self._known.get(token[0])
        if secret is None and is_secret_number(name, token[0]):
            secret = Secret(token[0], is_plain=len(token[0]) >= SHORTEST, name=name)
            if not self._wanted(secret):
                return []
        if secret is None:
            return []
        # Its stand-in is a text, and so needs quotes.
        return [Spot(*token.span(), _Packed(token[0], [Spot(0, len(token[0]), secret)], json.dumps))]


def _collect_scalars(value: Any, name: str, found: list[tuple[str | None, str]]) -> None:
    """Each text and number in the document's order, with the name that it stands under. A key has None."""
    if isinstance(value, str):
        found.append((name, value))
    elif isinstance(value, _Members):
        # As in {"name": "Authorization", "value": ...}.
        labels = [item for key, item in value if key.lower() in _NAME_KEYS and isinstance(item, str)]
        label = next(filter(is_secret_name, labels), name)
        for key, item in value:
            found.append((None, key))
            _collect_scalars(item, _name_of_member(key, label, name), found)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            _collect_scalars(item, _name_of_item(value, index) or name, found)


def _name_of_member(key: str, label: str, outer: str) -> str:
    if key.lower() in _VALUE_KEYS:
        return label
    # In {"tokens": {"access": ...}}, what looks random is a secret, as it would be under `key`.
    return "key" if is_secret_name(outer) and not is_secret_name(key) else key


def _name_of_item(items: list[Any], index: int) -> str | None:
    """The flag before it on a command line, or the first half of a pair such as ["X-Api-Key", ...]."""
    before = items[index - 1] if index else None
    if not isinstance(before, str) or not isinstance(items[index], str) or items[index].startswith("-"):
        return None
    if re.fullmatch(r"--?[\w-]+", before) or (len(items) == 2 and _is_name_with_secret(*items)):
        return before
    return None


def _is_name_with_secret(name: str, value: str) -> bool:
    if value.isidentifier() and not looks_random(value):
        return False  # A pair of names, as under `required`.
    return bool(re.fullmatch(r"[\w-]+", name)) and is_secret_name(name)


def _in_original(spot: Spot, view: Unescaped, offset: int, escape: Callable[[str], str]) -> Spot:
    """A spot of `view`, in the text that has the escapes and starts at `offset`."""
    content = spot.content
    if isinstance(content, _Packed):
        pack = content.pack
        content = content._replace(pack=lambda new: escape(pack(new)))
    return Spot(offset + view.origin(spot.start), offset + view.origin(spot.end), content)


def _escape_like(written: str) -> Callable[[str], str]:
    if "%" in written:
        return _for_url
    return _for_json if "\\" in written else str


def _for_json(text: str) -> str:
    return json.dumps(text)[1:-1]


def _for_url(text: str) -> str:
    from urllib.parse import quote

    return quote(text, safe="")


def _merged(spots: list[Spot]) -> list[Spot]:
    """Of those that overlap, the first and longest takes in the others. A whole secret beats a packed one."""
    merged: list[Spot] = []
    for spot in sorted(spots, key=lambda spot: (spot.start, -spot.end, isinstance(spot.content, _Packed))):
        if not merged or spot.start >= merged[-1].end:
            merged.append(spot)
        elif spot.end > merged[-1].end:
            merged[-1] = merged[-1]._replace(end=spot.end)
    return merged


class KnownValues:
    """Finds any number of values in one pass over a text."""

    def __init__(self, secrets: Iterable[Secret], *, in_any_spelling: bool = True) -> None:
        long_enough = [secret for secret in secrets if len(secret.value) >= SHORTEST]
        self._secrets = {secret.value: secret for secret in reversed(long_enough)}
        if in_any_spelling:
            for secret in long_enough:
                for spelling in _spellings(secret.value):
                    self._secrets.setdefault(spelling, secret)
        lengths: dict[str, set[int]] = {}
        for spelling in self._secrets:
            lengths.setdefault(spelling[:SHORTEST], set()).add(len(spelling))
        self._lengths = {start: sorted(sizes, reverse=True) for start, sizes in lengths.items()}

    def get(self, text: str) -> Secret | None:
        return self._secrets.get(text)

    def within(self, text: str) -> Iterator[Sighting]:
        if not self._secrets:
            return
        position = 0
        for candidate in self._possible_start.finditer(text):
            start = candidate.start()
            if start < position:
                continue
            for length in self._lengths.get(text[start : start + SHORTEST], ()):
                spelling = text[start : start + length]
                secret = self._secrets.get(spelling)
                if secret and not _is_part_of_longer(text, start, start + len(spelling)):
                    position = start + len(spelling)
                    yield start, position, secret
                    break

    @cached_property
    def _possible_start(self) -> re.Pattern[str]:
        """Lets the regular expression engine skip most of a text."""
        pattern = ""
        for characters in zip(*self._lengths, strict=True):
            pattern += "[" + re.escape("".join(sorted(set(characters)))) + "]"
        return re.compile(f"(?={pattern})")


def _is_part_of_longer(text: str, start: int, end: int) -> bool:
    """A password that is a word or a number is not in every longer word or number."""
    found = text[start:end]
    neighbours = text[max(0, start - 1) : start] + text[end : end + 1]
    if is_word(found):
        return any(map(str.isalpha, neighbours))
    return found.isdigit() and any(map(str.isdigit, neighbours))


def _spellings(value: str) -> Iterator[str]:
    """As a form has it, in hex, and as it comes out at each of the three offsets within longer base64."""
    yield value.replace(" ", "+")
    yield value.replace("+", " ")
    if len(value) < 10:
        return
    data = as_bytes(value)
    yield data.hex()
    for skipped in range(3):
        whole_groups = data[skipped : len(data) - (len(data) - skipped) % 3]
        word = binascii.b2a_base64(whole_groups, newline=False).decode()
        yield word
        yield word.replace("+", "-").replace("/", "_")
