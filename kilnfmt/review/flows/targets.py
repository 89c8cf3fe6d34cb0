"""Read from a text with holes which host, file or programs it names.

The patterns here work on `Text.render()`, in which each hole is a NUL.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from kilnfmt.review.endpoints import host_in, without_port
from kilnfmt.review.facts import (
    CHOSEN_BY,
    COMPUTED,
    ENVIRONMENT,
    FILE,
    SET_BY_USER,
    SET_IN_PACKAGE,
    SOME_HOST,
    variable_in_words,
)
from kilnfmt.review.flows.heap import RESPONSE
from kilnfmt.review.flows.values import Hole, Text

NAME_CHARACTERS = 200
SDK = "<sdk>"
"""The source of a host that a known package finds for itself."""
OPTION = "<option>"
"""The source of what the user gives on the program's command line."""

_SCHEME = re.compile(r"\s*(?:[a-z\0][\w+.:\0-]{0,30}:)?//", re.I)
# A text that starts with such a variable was put together in some way that is not known.
_NO_HOST = re.compile(rf"(?:KEY|KEY_ID|TOKEN|SECRET|PASSWORD|PAT|CREDENTIALS)$|^\*$|^{COMPUTED}$")
_COMMAND = re.compile(r"(?:^|[|;&\n`]|\$\() *(?:\w+=\S* +){0,9}(?:sudo +)?[\"']?([^\s|;&<>()`\"']+)")
_QUOTED = re.compile(r"(?<=\s)(?:'[^']*'|\"[^\"`$]*\")|\d?>&\d")
_HERE_DOCUMENT = re.compile(r"(<<-? ?['\"]?(\w+).*)\n(?s:.*?)(?:\n\s*\2$|\Z)", re.M)
_ADDRESS = re.compile(r"(?:HOST|URL|URI|ENDPOINT)$")
_FROM_SOURCE = {
    SDK: SET_IN_PACKAGE + "{}",
    OPTION: "the host from {}",
    RESPONSE: "a host named by {}",
    FILE: "a host that the file {} names",
    ENVIRONMENT: "a host computed from {}",
}
_PATH_HOLE = f"<{COMPUTED}>"


class Destination(NamedTuple):
    """Where a request goes."""

    host: str = COMPUTED
    description: str = SOME_HOST
    holes: tuple[Hole, ...] = ()
    """Those that decide the host."""
    setting: Hole | None = None
    """The environment variable that names the host, if one does."""
    domain: str = ""
    """The domain in which a computed host lies, if that is known."""

    @property
    def responder(self) -> str:
        """The next page of a service is still that service's."""
        is_named = self.host == COMPUTED and self.holes and self.holes[0].source == RESPONSE
        return self.holes[0].name if is_named else self.host


def is_absolute(url: Text) -> bool:
    return bool(_SCHEME.match(url.render()))


def is_only_a_path(url: Text) -> bool:
    """As "runs/7" is, and "example.com/7" may not be."""
    return bool(re.match(r"(?!localhost/)[a-zA-Z][\w-]*(?:/|\?)", url.render()))


@lru_cache(maxsize=4096)
def destination_of(url: Text, *, has_base: bool = False) -> Destination | None:
    """None for text that names no host, such as a path below a client's base URL."""
    rendered = url.render()
    if scheme := _SCHEME.match(rendered):
        return _destination(*_authority(url, scheme.end()))
    authority, holes = _authority(url, 0)
    # An untrusted start may be a whole URL, which would override the base.
    if has_base and not (rendered.startswith("\0") and holes and holes[0].is_dangerous()):
        return None
    if re.fullmatch(r"\0+(?:[:&].*)?", authority) and _starts_with_base_url(url):
        found = _destination("\0", holes[:1])
        return found._replace(description=_by_its_source(holes)) if found and not found.setting else found
    if re.match(r"\w+=", authority):
        return _destination(_host_in_connection_string(authority, rendered), holes)
    return _destination(authority, holes)


def _authority(url: Text, start: int) -> tuple[str, tuple[Hole, ...]]:
    """The `user@host:port` that begins at `start`, and the holes in it."""
    rendered = url.render()
    authority = re.split(r"[/?#]", rendered[start:].strip(), maxsplit=1)[0]
    holes = [part for part in url.written_parts if isinstance(part, Hole)]
    first = rendered.count("\0", 0, start)
    last = first + authority.count("\0")
    inside = holes[first:last]
    if last > len(holes):
        inside += sorted(url.rest)
    return authority, tuple(inside)


def _starts_with_base_url(url: Text) -> bool:
    """A first hole that is trusted is taken to be a whole base URL, which those after it cannot change."""
    holes = [part for part in url.written_parts if isinstance(part, Hole)]
    return bool(holes) and not holes[0].is_dangerous()


def _host_in_connection_string(settings: str, whole: str) -> str:
    """A database's, as in "host=a user=b"."""
    if match := re.search(r"\bhost=(\S*)", settings):
        return match[1]
    return "\0" if "\0" in whole else "localhost"


def _destination(authority: str, holes: tuple[Hole, ...]) -> Destination | None:
    user, _, host = authority.rpartition("@")
    host = re.sub(r":[\d\0]*$", "", host)
    if host in ("", "http", "https", "true", "false"):  # Those come of settings that were not told apart.
        return None
    if not re.search(r"[\0\s&={}]|^[.-]", host):
        name = without_port(host_in(authority.replace("\0", "0")))[:NAME_CHARACTERS]
        return Destination(name, name, holes)
    if choosers := [hole.source for hole in holes if hole.is_dangerous()]:
        return Destination(COMPUTED, CHOSEN_BY[min(choosers)], holes)
    in_host = holes[user.count("\0") :]
    if host == "\0" and in_host and _is_host_setting(setting := in_host[0]):
        return Destination(COMPUTED, SET_BY_USER + variable_in_words(setting.name), holes, setting)
    # What joins the hole with no dot between is a part of the computed label.
    domain = host.rpartition("\0")[2].partition(".")[2][:NAME_CHARACTERS]
    if re.fullmatch(r"[\w-]+(?:\.[\w-]+)+", domain):
        return Destination(COMPUTED, f"{SOME_HOST} under {domain}", holes, domain=domain)
    return Destination(COMPUTED, _by_its_source(holes), holes)


def _by_its_source(holes: tuple[Hole, ...]) -> str:
    """A computed host in words, which say where it comes from if that is one place."""
    sources = {(hole.source, hole.name) for hole in holes if _may_name_host(hole)}
    if len(sources) != 1:
        return SOME_HOST
    [(source, name)] = sources
    if name == COMPUTED:
        return "a host that a response names" if source == RESPONSE else SOME_HOST
    return _FROM_SOURCE.get(source, SOME_HOST).format(variable_in_words(name))


def _may_name_host(hole: Hole) -> bool:
    if hole.source == OPTION:
        return not hole.name.endswith("port")
    return bool(_ADDRESS.search(hole.name) if hole.source == ENVIRONMENT else hole.source)


def _is_host_setting(hole: Hole) -> bool:
    return hole.source == ENVIRONMENT and not _NO_HOST.search(hole.name)


def path_in(text: Text) -> str:
    """Such as "reports/<computed>.csv" or "$DATA/index.json"."""
    path = "".join(map(_path_part, text.written_parts))
    if text.rest:
        path += _PATH_HOLE
    path = re.sub(r"(?<=.)//+", "/", path[:2000])
    path = re.sub(rf"(?:{_PATH_HOLE}(?:\$\w+)*)+", _PATH_HOLE, path).removeprefix("./")
    if path.replace(_PATH_HOLE, "").strip("/.*"):
        return path[:NAME_CHARACTERS]
    return text.literal or COMPUTED


def _path_part(part: str | Hole) -> str:
    if isinstance(part, str):
        return part
    if part.source == ENVIRONMENT and part.name.isidentifier() and part.name != COMPUTED:
        return "~" if part.name in ("HOME", "USERPROFILE") else f"${part.name}"
    return _PATH_HOLE


def computed_program(text: Text) -> str:
    variable = re.fullmatch(r"\$(\w+)", path_in(text))
    return f"the program in {variable[1]}" if variable else f"a {COMPUTED} program"


def programs_in(command: Text) -> list[str]:
    """The first word of each command in a line for a shell."""
    words = _COMMAND.findall(_QUOTED.sub("", _HERE_DOCUMENT.sub(r"\1", command.render()[:2000]))) or ["\0"]
    programs = [COMPUTED if "\0" in word else word for word in words if not word.startswith("-")]
    if command.rest:
        programs.append(COMPUTED)
    return programs
