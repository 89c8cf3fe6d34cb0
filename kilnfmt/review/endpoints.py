"""What an artifact starts or connects to: an MCP server entry's settings, and the URLs in code."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kilnfmt.core.command_line import past_launcher
from kilnfmt.core.decoding import split_lines
from kilnfmt.core.model import Artifact, Source
from kilnfmt.core.places import at_code
from kilnfmt.languages.library import DYNAMIC_CODE, ENVIRONMENT, NETWORK, PROCESS
from kilnfmt.review import facts
from kilnfmt.review.packages import downloads
from kilnfmt.review.support import MetadataUse
from kilnfmt.trees.remote import without_credentials

# These download a package and run it, so what runs can change while the entry stays the same.
_FETCHERS = {"npx", "pnpx", "bunx", "uvx", "pipx", "docker", "podman"}
_INLINE_CODE = re.compile(
    r"(?:(?:ba|z|da)?sh|python[\d.]*|node|deno|bun|perl|ruby|php|pwsh|powershell|cmd)(?:\.exe)?"
    r" (?:\S+ ){0,8}?(?:-[a-z]*[ce]|--eval|eval|/c|-command|-encodedcommand) ",
    re.IGNORECASE,
)
# `${NAME:-default}` for the start of a URL, or for a part that cannot move the end of its host.
_DEFAULT_IN_URL = re.compile(r"^\$\{\w+:-(\w+://[^{}]*)\}|\$\{\w+:-([\w.:-]+)\}")
_LOADERS = re.compile(r"LD_\w+|DYLD_\w+|PATH|PYTHON(?:PATH|HOME|STARTUP)|NODE_(?:OPTIONS|PATH)|BASH_ENV")


# Past this many, only a URL with a new host is listed, and as many of those again: the rest is data.
URLS_PER_ARTIFACT = 50
_URL = re.compile(r"\b[a-z][a-z0-9+]{1,15}://[^\s\"'`<>\\]+", re.IGNORECASE)


class Url(NamedTuple):
    url: str
    host: str
    path: str
    line: int


def command_line(behaviour: Mapping[str, Any]) -> str | None:
    properties = _properties(behaviour)
    if not properties.get("command"):
        return None
    arguments = _without_secrets(_texts(properties.get("args")), behaviour)
    return shlex.join(_texts(properties["command"]) + arguments)


def _without_secrets(arguments: list[str], behaviour: Mapping[str, Any]) -> list[str]:
    """This line goes into logs and reports. Only what is plainly no program or package is left out of it."""
    from kilnfmt.core.masking import text_without_secrets

    shown: list[str] = json.loads(text_without_secrets(json.dumps(arguments)))
    packages = {download.package for download in downloads(behaviour) if "://" not in download.package}
    return [old if old in packages else new for old, new in zip(arguments, shown, strict=True)]


def helper_line(behaviour: Mapping[str, Any]) -> str | None:
    """The text that a shell is given to run, to make the headers for a remote server."""
    helper = _texts(_properties(behaviour).get("headers_helper"))
    return " ".join(_without_secrets(helper, {})) or None


def is_loader(variable: str) -> bool:
    """Whether the variable changes which code a program loads."""
    return _LOADERS.fullmatch(variable) is not None


def remote_host(behaviour: Mapping[str, Any]) -> str | None:
    url = _properties(behaviour).get("server_url")
    if not url:
        return None
    return host_in(_DEFAULT_IN_URL.sub(lambda match: match[1] or match[2], _texts(url)[0]))


def host_in(url: str) -> str:
    """The host that is really reached: in `https://a.example@b.example` that is the second."""
    authority = re.split(r"[/?#]", url.partition("://")[2] or url, maxsplit=1)[0]
    # Parsers disagree on where a backslash ends the host, so then all of it is shown.
    host = authority if "\\" in authority else authority.rpartition("@")[2]
    try:
        # A look-alike letter stands out in the form that goes to DNS.
        return (host if host.isascii() else host.encode("idna").decode()) or url
    except UnicodeError:
        return host


def without_port(host: str) -> str:
    host = re.sub(r":\d*$", "", host)
    return host if "${" in host else host.lower()  # The name of a variable keeps its case.


def server_uses(behaviour: Mapping[str, Any]) -> Iterator[MetadataUse]:
    if command := command_line(behaviour):
        yield from _command_uses(behaviour, command)
    if helper := helper_line(behaviour):
        yield from _helper_uses(helper)
    if host := remote_host(behaviour):
        yield MetadataUse(NETWORK, ("properties", "server_url"), f"connects to: {host}")
        yield MetadataUse(facts.HOST, ("properties", "server_url"), without_port(host))
    yield from _variable_uses(_properties(behaviour).get("env_vars"))
    yield from _secret_uses(_properties(behaviour))


def _command_uses(behaviour: Mapping[str, Any], command: str) -> Iterator[MetadataUse]:
    pointer = ("properties", "command")
    program = _texts(_properties(behaviour)["command"])[0]
    yield MetadataUse(PROCESS, pointer, f"runs: {command}")
    yield MetadataUse(facts.PROGRAM, pointer, program, words=command[:200])
    if fetcher := _fetcher(program, behaviour):
        yield MetadataUse(NETWORK, pointer, f"{fetcher} downloads what it runs")
    if _INLINE_CODE.search(command):
        yield MetadataUse(DYNAMIC_CODE, ("properties", "args"), "code on the command line")


def _helper_uses(helper: str) -> Iterator[MetadataUse]:
    pointer = ("properties", "headers_helper")
    yield MetadataUse(PROCESS, pointer, f"runs in a shell: {helper}")
    yield MetadataUse(facts.PROGRAM, pointer, helper.strip().partition(" ")[0], words=helper[:200])


def _fetcher(program: str, behaviour: Mapping[str, Any]) -> str | None:
    """The first program on the command line that downloads what it runs."""
    name = re.split(r"[/\\]", program)[-1].partition(".")[0].lower()
    if name in _FETCHERS:
        return name
    download = next(downloads(behaviour), None)
    return download.launcher if download else None


def _variable_uses(variables: object) -> Iterator[MetadataUse]:
    if not isinstance(variables, dict) or not variables:
        return
    pointer = ("properties", "env_vars")
    yield MetadataUse(ENVIRONMENT, pointer, f"sets {', '.join(variables)}")
    for name in variables:
        yield MetadataUse(facts.VARIABLE, (*pointer, name), name, words="sets")
    for name in filter(is_loader, variables):
        yield MetadataUse(DYNAMIC_CODE, (*pointer, name), f"{name} changes which code is loaded")


def _secret_uses(properties: Mapping[str, Any]) -> Iterator[MetadataUse]:
    for key in ("secret_env_var_keys", "secret_header_keys"):
        secrets = _texts(properties.get(key))
        if secrets:
            yield MetadataUse(ENVIRONMENT, ("properties", key), f"is given your secret {', '.join(secrets)}")
        for name in secrets:
            yield MetadataUse(facts.VARIABLE, ("properties", key), name, words="is given")


def _properties(behaviour: Mapping[str, Any]) -> Mapping[str, Any]:
    return past_launcher(behaviour.get("properties"))


def _texts(value: Any) -> list[str]:
    """An entry is shown even if its host would refuse it, so a value may be of any type."""
    if value is None:
        return []
    values = value if isinstance(value, list) else [value]
    return [item if isinstance(item, str) else json.dumps(item) for item in values]


def urls_in(artifact: Artifact) -> list[Url]:
    """Each distinct URL, at its first place."""
    found: dict[str, Url] = {}
    for source, number, match in _url_matches(artifact):
        if len(found) >= 2 * URLS_PER_ARTIFACT:
            break
        written = match[0].rstrip(".,;)")
        url = without_credentials(written)
        host = host_in(written)
        is_surplus = len(found) >= URLS_PER_ARTIFACT and any(seen.host == host for seen in found.values())
        if url not in found and not is_surplus:
            place = at_code(artifact, source, (number, match.start() + 1, 1), "")
            found[url] = Url(url, host, source.path, place.line)
    return list(found.values())


def _url_matches(artifact: Artifact) -> Iterator[tuple[Source, int, re.Match[str]]]:
    """Each with its source and the number of its line."""
    for source in artifact.sources:
        if "://" not in source.text:
            continue
        for number, line in enumerate(split_lines(source.text), 1):
            for match in _URL.finditer(line):
                yield source, number, match
