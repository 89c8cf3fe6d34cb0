"""Which host, file or programs a text names, holes and all."""

import re
from typing import NamedTuple

from kilnfmt.review.endpoints import host_in, without_port
from kilnfmt.review.facts import (
    ARGUMENT,
    CHOSEN_BY,
    COMPUTED,
    ENVIRONMENT,
    REPLY,
    SOME_HOST,
    variable_in_words,
)
from kilnfmt.review.flows.values import Hole, Text

NAME_CHARACTERS = 200
SDK = "<sdk>"
"""The origin of a host that a known package finds for itself."""

_SCHEME = re.compile(r"\s*(?:[a-z\0][\w+.:\0-]{0,30}:)?//", re.I)
# A text that starts with such a variable was put together in some way that is not known.
_NO_HOST = re.compile(rf"(?:KEY|KEY_ID|TOKEN|SECRET|PASSWORD|PAT|CREDENTIALS)$|^\*$|^{COMPUTED}$")
_COMMAND = re.compile(r"(?:^|[|;&\n`]|\$\() *(?:\w+=\S* +){0,9}(?:sudo +)?[\"']?([^\s|;&<>()`\"']+)")
_QUOTED = re.compile(r"(?<=\s)(?:'[^']*'|\"[^\"`$]*\")|\d?>&\d")


class Place(NamedTuple):
    """Where a request goes."""

    host: str = COMPUTED
    words: str = SOME_HOST
    holes: tuple[Hole, ...] = ()
    """Those that decide the host."""
    setting: Hole | None = None
    """The variable that names the host, if one does."""
    under: str = ""
    """The domain in which a computed host lies, if that is known."""


def is_absolute(url: Text) -> bool:
    return bool(_SCHEME.match(url.spelt()))


def place_in(text: Text, *, has_base: bool = False) -> Place | None:
    """None for text that names no host, such as a path below a client's base URL."""
    spelt, holes = text.spelt(), [part for part in text.shown if isinstance(part, Hole)]
    scheme = _SCHEME.match(spelt)
    start = scheme.end() if scheme else 0
    authority = re.split(r"[/?#]", spelt[start:].strip(), maxsplit=1)[0]
    first, last = spelt.count("\0", 0, start), spelt.count("\0", 0, start) + authority.count("\0")
    inside = [*holes[first:last], *(sorted(text.rest) if last > len(holes) else ())]
    if not scheme and has_base and not (spelt.startswith("\0") and any(map(_is_chosen, inside[:1]))):
        return None
    if not scheme and re.fullmatch(r"\0+(?:[:&].*)?", authority) and holes and not _is_chosen(holes[0]):
        authority, inside = "\0", holes[:1]  # A base URL from elsewhere, which is taken to be a whole one.
    if not scheme and re.match(r"\w+=", authority):  # A database's settings, as in "host=a user=b".
        authority = next(iter(re.findall(r"\bhost=(\S*)", authority)), "\0" if "\0" in spelt else "localhost")
    host = re.sub(r":[\d\0]*$", "", authority.rpartition("@")[2])
    if not host:
        return None
    if not re.search(r"[\0\s&={}]|^[.-]", host):
        name = without_port(host_in(authority.replace("\0", "0")))[:NAME_CHARACTERS]
        return Place(name, name, tuple(inside))
    if chosen := [hole.origin for hole in inside if _is_chosen(hole)]:
        return Place(COMPUTED, CHOSEN_BY[min(chosen)], tuple(inside))
    own = inside[authority.rpartition("@")[0].count("\0") :]
    if host == "\0" and own and own[0].origin == ENVIRONMENT and not _NO_HOST.search(own[0].name):
        return Place(COMPUTED, f"the host in {variable_in_words(own[0].name)}", tuple(inside), own[0])
    ending = host.rpartition("\0")[2].lstrip(".")[:NAME_CHARACTERS]
    under = ending if re.fullmatch(r"[\w-]+(?:\.[\w-]+)+", ending) else ""
    return Place(COMPUTED, SOME_HOST + f" under {under}" * bool(under), tuple(inside), None, under)


def path_in(text: Text) -> str:
    """Such as "reports/<computed>.csv" or "$DATA/index.json"."""
    gap = f"<{COMPUTED}>"

    def word(part: str | Hole) -> str:
        if isinstance(part, str):
            return part
        if part.origin == ENVIRONMENT and part.name.isidentifier() and part.name != COMPUTED:
            return "~" if part.name in ("HOME", "USERPROFILE") else f"${part.name}"
        return gap

    path = "".join(map(word, text.shown)) + gap * bool(text.rest)
    path = re.sub(rf"(?:{gap}(?:\$\w+)*)+", gap, re.sub(r"(?<=.)//+", "/", path[:2000])).removeprefix("./")
    return path[:NAME_CHARACTERS] if path.replace(gap, "").strip("/.*") else text.literal or COMPUTED


def programs_in(command: Text) -> list[str]:
    """The first word of each command in a line for a shell."""
    words = _COMMAND.findall(_QUOTED.sub("", command.spelt()[:2000])) or ["\0"]
    return [COMPUTED if "\0" in word else word for word in words] + [COMPUTED] * bool(command.rest)


def _is_chosen(hole: Hole) -> bool:
    return hole.origin in (ARGUMENT, REPLY) and hole.can_harm()
