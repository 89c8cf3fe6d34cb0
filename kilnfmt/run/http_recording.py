"""kilnfmt's side of recording and replaying a tool's HTTP, and the form in which a snapshot holds it."""

from __future__ import annotations

import base64
import re
from collections.abc import Sequence
from threading import Event, Lock
from typing import Any, NamedTuple

from kilnfmt.core.packing import Sealed, as_text, unpacked
from kilnfmt.core.redaction import UNPACKED_BYTES
from kilnfmt.run.job import Job
from kilnfmt.run.matching import Matcher

_LENT_MODULES = ("vcr", "wrapt", "yaml")
# These describe one transfer, and would make each recording differ.
_TRANSIENT_HEADERS = ("connection", "content-length", "date", "keep-alive", "transfer-encoding")


class Interaction(NamedTuple):
    """One request and its response. The request's headers are not kept, as they carry most secrets."""

    method: str
    url: str
    body: bytes
    status: int = 0
    reason: str = ""
    headers: dict[str, list[str]] = {}  # noqa: RUF012
    reply: bytes = b""

    def stored(self) -> dict[str, Any]:
        headers = {name: values[0] if len(values) == 1 else values for name, values in self.headers.items()}
        fields: dict[str, Any] = {"method": self.method, "url": self.url}
        if self.body:
            fields |= _stored("body", self.body)
        fields |= {"status": self.status, "reason": self.reason, "headers": headers}
        return fields | _stored("reply", self.reply)


def parse_interaction(stored: Any) -> Interaction | None:
    match stored:
        case {"method": str(method), "url": str(url), "status": int(status), "headers": dict(headers)}:
            lists = {name: v if isinstance(v, list) else [v] for name, v in headers.items()}
            reason = stored.get("reason", "")
            if all(isinstance(text, str) for texts in (*lists.values(), [reason]) for text in texts):
                try:
                    body = _loaded("body", stored)
                    reply = _loaded("reply", stored)
                except (ValueError, TypeError, AttributeError):
                    return None
                return Interaction(method, url, body, status, reason, lists, reply)
    return None


class Tape:
    """The HTTP of one call, with its secrets still in it."""

    def __init__(self, recorded: Sequence[Interaction] | None = None, matcher: Matcher | None = None) -> None:
        """Given what was `recorded`, it replays that."""
        self._recorded = recorded
        self._matcher = matcher or Matcher()
        self._lock = Lock()
        self._requests = {one[:3]: one for one in recorded or ()}
        self.interactions: list[Interaction] = []
        """Once the call has ended: what was recorded or played."""
        self.sent_headers: list[tuple[str, str]] = []
        self.unrecorded: list[Interaction] = []
        """The requests of a replay that are not on the tape."""
        self.connections: list[str] = []
        """The hosts that the tool connected to, or in a replay tried to."""

    def attached(self, job: Job) -> Job:
        def serve(question: Any, ended: Event) -> Any:
            if not isinstance(question, dict):
                return job.serve(question, ended) if job.serve else None
            with self._lock:
                return self._answer(question)

        recorded = None if self._recorded is None else list(map(_for_child, self._recorded))
        return job._replace(serve=serve, imports=(*job.imports, *_LENT_MODULES), tape={"recorded": recorded})

    def _answer(self, question: dict[str, Any]) -> Any:
        match question:
            case {"request": request} if asked := self._from_child(request):
                return _for_child(self._as_recorded(asked))
            case {"report": {"made": list(made), "played": list(played), "connections": list(hosts)}}:
                numbers = {number for number in played if isinstance(number, int)}
                self.interactions = list(filter(None, map(self._from_child, made)))
                self.interactions += [one for n, one in enumerate(self._recorded or ()) if n in numbers]
                self.connections = list(map(str, hosts))
        return None

    def _as_recorded(self, asked: Interaction) -> Interaction:
        """The recorded request that differs from it only by stand-ins."""
        if asked[:3] in self._requests:
            return asked
        for one in self._requests.values():
            pairs = [(one.url, asked.url), (as_text(one.body), as_text(asked.body))]
            if one.method == asked.method and self._matcher.accepts(*pairs):
                return one
        self.unrecorded.append(asked)
        return asked

    def _from_child(self, fields: Any) -> Interaction | None:
        try:
            sent = dict(fields["sent"])
            headers = dict(fields.get("headers", {}))
            body = _bytes(fields["body"])
            reply = _bytes(fields.get("reply", ""))
            # A client draws a new one for each upload.
            for boundary in re.findall(r'boundary="?([^";\s]+)', sent.get("content-type", "")):
                body = body.replace(boundary.encode(), b"boundary")
            kept = {
                name: list(map(str, headers[name]))
                for name in sorted(headers)
                if name not in _TRANSIENT_HEADERS
            }
            status = int(fields.get("status", 0))
            reason = str(fields.get("reason", ""))
            self.sent_headers += [(str(name), str(value)) for name, value in sent.items()]
            return Interaction(str(fields["method"]), str(fields["url"]), body, status, reason, kept, reply)
        except (KeyError, TypeError, ValueError, AttributeError):
            return None  # The child may be unapproved code in a sandbox, and send anything.


def decoded(interaction: Interaction) -> Interaction:
    """With the reply as a client hands it on. vcrpy leaves some encodings as they are. Raises `Sealed`."""
    headers = dict(interaction.headers)
    reply = interaction.reply
    codings = re.findall(r"[^\s,]+", ",".join(headers.pop("content-encoding", ())).lower())
    for coding in reversed(codings):
        if coding == "identity" or not reply:
            continue
        opened = unpacked(reply, UNPACKED_BYTES)
        if opened is None:
            raise Sealed(f"a reply in the encoding {coding[:20]}, which kilnfmt cannot open")
        reply = opened.data
    return interaction._replace(headers=headers, reply=reply)


def _for_child(interaction: Interaction) -> dict[str, Any]:
    bodies = {"body": interaction.body.decode("latin-1"), "reply": interaction.reply.decode("latin-1")}
    return interaction._asdict() | bodies


def _bytes(text: str) -> bytes:
    return text.encode("latin-1", "backslashreplace")


def _stored(key: str, data: bytes) -> dict[str, str]:
    try:
        return {key: data.decode()}
    except UnicodeDecodeError:
        return {f"{key}_base64": base64.b64encode(data).decode()}


def _loaded(key: str, stored: dict[str, Any]) -> bytes:
    if f"{key}_base64" in stored:
        return base64.b64decode(stored[f"{key}_base64"], validate=True)
    data: bytes = stored.get(key, "").encode()
    return data
