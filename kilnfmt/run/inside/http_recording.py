"""Record a tool's HTTP with vcrpy, or answer it from a recording while no connection can be made.

Bodies travel as Latin-1, in which any bytes are text.
"""

import ipaddress
import json
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from . import Ask, uncollected
from .offline import leave_the_network

_TRAFFIC = ("socket.connect", "socket.sendto", "socket.sendmsg")
_FORWARD_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname")
_LOOKUPS = (*_FORWARD_LOOKUPS, "socket.gethostbyaddr", "socket.getnameinfo")
# Kept for documentation, so no host has it. Unlike the better known ones, it does not count as private.
_PUBLIC_ADDRESS = "233.252.0.1"


class NotRecorded(Exception):
    """No OSError, since clients try those again."""


@contextmanager
def taped(recorded: list[dict[str, Any]] | None, ask: Ask) -> Iterator[None]:
    """With None, record. Either way kilnfmt is told at the end what the tool did."""
    if recorded is not None:
        leave_the_network()
        _answer_lookups(recorded)
    report: dict[str, Any] = {
        "connections": _watch_connections(recorded is not None),
        "made": [],
        "played": [],
    }
    try:
        # vcrpy imports every client that is installed, which most replays can do without.
        if recorded == []:
            yield
        else:
            with _cassette(recorded, ask) as cassette:
                try:
                    yield
                finally:
                    made = [_interaction(*pair) for pair in cassette.data] if recorded is None else []
                    report |= {"made": made, "played": sorted(+cassette.play_counts)}
    finally:
        ask({"report": report})


def _watch_connections(is_replay: bool) -> list[str]:
    """A list that gains each host which the tool tries to reach, by any client. In a replay, that fails."""
    hosts: list[str] = []

    def watch(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _TRAFFIC:
            # On Windows, asyncio's own pair of sockets is a connection.
            is_own = sys._getframe(1).f_code.co_name.endswith("socketpair")
            if is_own or arguments[1] is None or arguments[0].family == getattr(socket, "AF_UNIX", None):
                return
            host = arguments[1][0]
        elif event in _LOOKUPS and is_replay:
            host = arguments[0][0] if event == "socket.getnameinfo" else arguments[0]
            if event in _FORWARD_LOOKUPS and _needs_no_lookup(host):
                return
        else:
            return
        hosts.append(_text(host))
        if is_replay:
            raise NotRecorded(f"the snapshot holds no such request to {hosts[-1]}")

    sys.addaudithook(watch)
    return hosts


def _needs_no_lookup(host: object) -> bool:
    try:
        ipaddress.ip_address(_text(host))
    except ValueError:
        return _text(host) in ("", "localhost")
    return True


def _answer_lookups(recorded: list[dict[str, Any]]) -> None:
    """A tool may look a host up to vet it, before a request that is then replayed."""
    known = {urlsplit(interaction["url"]).hostname for interaction in recorded}

    def answering(look_up: Callable[..., Any]) -> Callable[..., Any]:
        def answer(host: Any, *rest: Any, **options: Any) -> Any:
            is_known = _text(host).lower() in known and not _needs_no_lookup(host)
            return look_up(_PUBLIC_ADDRESS if is_known else host, *rest, **options)

        return answer

    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex"):
        setattr(socket, name, answering(getattr(socket, name)))


def _cassette(recorded: list[dict[str, Any]] | None, ask: Ask) -> Any:
    with uncollected():
        import vcr

    @cache
    def as_stored(text: str) -> Any:
        return _request_from(ask({"request": json.loads(text)}))

    def _request_from(fields: dict[str, Any]) -> Any:
        return vcr.Request(fields["method"], fields["url"], fields["body"].encode("latin-1"), {})

    class InMemory:
        @staticmethod
        def load_cassette(path: str, serializer: object) -> tuple[list[Any], list[Any]]:
            return list(map(_request_from, recorded or ())), list(map(_response_from, recorded or ()))

        @staticmethod
        def save_cassette(path: str, cassette: object, serializer: object) -> None:
            return None

    recorder = vcr.VCR(match_on=("method", "uri", "raw_body"), decode_compressed_response=True)
    recorder.register_persister(InMemory)
    if recorded is None:
        return recorder.use_cassette("snapshot", record_mode="all")
    # What is not recorded goes on to connect, where it is noticed even if the tool swallows the error.
    return recorder.use_cassette(
        "snapshot",
        record_mode="new_episodes",
        before_record_request=lambda request: as_stored(json.dumps(_request(request))),
    )


def _request(request: Any) -> dict[str, Any]:
    headers = {_text(name).lower(): _text(value) for name, value in request.headers.items()}
    return {"method": request.method, "url": request.uri, "body": _text(request.body_bytes), "sent": headers}


def _interaction(request: Any, response: dict[str, Any]) -> dict[str, Any]:
    headers = {name.lower(): list(map(_text, values)) for name, values in response["headers"].items()}
    status = response["status"]
    reply = _text(response["body"]["string"])
    return _request(request) | {
        "status": status["code"],
        "reason": status["message"] or "",
        "headers": headers,
        "reply": reply,
    }


def _response_from(fields: dict[str, Any]) -> dict[str, Any]:
    reply = fields["reply"].encode("latin-1")
    return {
        "status": {"code": fields["status"], "message": fields["reason"]},
        "headers": {"content-length": [str(len(reply))]} | fields["headers"],
        "body": {"string": reply},
        "url": fields["url"],
    }


def _text(value: object) -> str:
    if isinstance(value, bytes | bytearray):
        return value.decode("latin-1")
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    # aiohttp hands over a body of JSON or a form as it was given.
    return json.dumps(value, default=str)
