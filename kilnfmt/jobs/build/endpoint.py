"""Ask a model at any OpenAI-compatible address, through the official SDK."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import openai

from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.build.conversation import Message
from kilnfmt.jobs.build.limits import RETRIES
from kilnfmt.limits import CODE_BYTES

KEY_VARIABLE = "OPENAI_API_KEY"
URL_VARIABLE = "OPENAI_BASE_URL"
_OPENAI_URL = "https://api.openai.com/v1"
# All that a server gets which the key is not for. The SDK fills other headers from variables of its own.
_PLAIN_HEADERS = (
    "accept",
    "accept-encoding",
    "connection",
    "content-length",
    "content-type",
    "host",
    "user-agent",
)
# The SDK insists on a key, and so do some local servers, which then ignore it.
_NO_KEY = "none"
_CONNECT_SECONDS = 10
# A local server's key is often a word such as "none", which code may well hold.
_SHORTEST_SECRET = 12


class Reply(NamedTuple):
    text: str
    is_cut_off: bool


class Endpoint:
    def __init__(self, model: str, url: str, seconds: float) -> None:
        _require_plain(url)
        self.model = model
        self.url = url
        self._seconds = seconds
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        self._keys_server = _origin(os.environ.get(URL_VARIABLE, "").strip() or _OPENAI_URL)
        self.sends_key = bool(self._key) and _origin(url) == self._keys_server
        if self.sends_key and not (self._key.isascii() and self._key.isprintable()):
            raise KilnfmtError(f"{KEY_VARIABLE} holds a character that no key has", "set it again")

    def without_key(self, text: str) -> str:
        """Servers quote a key that they refuse, and people paste theirs."""
        return text.replace(self._key, f"[{KEY_VARIABLE}]") if len(self._key) >= _SHORTEST_SECRET else text

    def reply(self, instructions: str, messages: Sequence[Message]) -> Reply:
        sent: list[Any] = [{"role": "system", "content": instructions}, *(m.model_dump() for m in messages)]
        try:
            with self._client() as client:
                completion = client.chat.completions.create(model=self.model, messages=sent)
            self._require_no_error(completion)
            choice = completion.choices[0]
            self._require_no_error(choice)
            text = _text_in(choice.message.content, "text")
            refusal = getattr(choice.message, "refusal", None) or _text_in(choice.message.content, "refusal")
            size = len(text.encode(errors="replace"))
        except openai.OpenAIError as error:
            raise self._explained(error) from None
        except (AttributeError, LookupError, TypeError, ValueError):  # The SDK takes any reply as it comes.
            hint = "check --base-url, which usually ends in /v1"
            raise KilnfmtError(f"what {self.url} sent is not a chat completion", hint) from None
        if refusal or choice.finish_reason == "content_filter":
            cause = self.without_key(str(refusal or "its content filter stopped the reply"))[:300]
            raise KilnfmtError(f"{self.model} has declined: {cause}", "put the request in other words")
        return Reply(self.without_key(text), choice.finish_reason == "length" or size > CODE_BYTES)

    def _require_no_error(self, answer: object) -> None:
        """A gateway that has sent status 200 before the model failed can only say so in the body."""
        if error := getattr(answer, "error", None):
            said = error.get("message", error) if isinstance(error, dict) else error
            raise KilnfmtError(
                f"{self.url} answered with an error: {self.without_key(str(said))[:400]}",
                "try later, or another --model",
            )

    def _client(self) -> openai.OpenAI:
        return openai.OpenAI(
            base_url=self.url,
            api_key=self._key if self.sends_key else _NO_KEY,
            timeout=openai.Timeout(self._seconds, connect=_CONNECT_SECONDS),
            max_retries=RETRIES,
            http_client=openai.DefaultHttpxClient(event_hooks={"request": [self._withhold_credentials]}),
        )

    def _withhold_credentials(self, request: Any) -> None:
        """Sees each request as it leaves, those that follow a redirect included."""
        if _origin(str(request.url)) == self._keys_server:
            return
        for name in list(request.headers):
            if name not in _PLAIN_HEADERS:
                del request.headers[name]
        request.headers["Authorization"] = f"Bearer {_NO_KEY}"

    def _explained(self, error: openai.OpenAIError) -> KilnfmtError:
        said = self.without_key(str(error))[:400]
        if isinstance(error, openai.APITimeoutError):
            message = f"{self.url} did not answer within {self._seconds:g} s, in {RETRIES + 1} tries"
            return KilnfmtError(message, "allow more with --request-timeout")
        if isinstance(error, openai.APIConnectionError):
            cause = self.without_key(str(error.__cause__ or error))[:400]
            return KilnfmtError(f"cannot reach {self.url}: {cause}", "check --base-url, and that it is up")
        hints = {
            400: "if the conversation is too long for this model, start a new one",
            401: f"set {KEY_VARIABLE} to a key for this server",
            403: f"check that {KEY_VARIABLE} may use this model",
            404: "check --model, and --base-url, which usually ends in /v1",
            429: "wait, or check your quota",
        }
        if not self.sends_key:
            pairing = f"set {KEY_VARIABLE} to one for this server, and {URL_VARIABLE} to {self.url}"
            hints[401] = hints[403] = f"no key was sent: {pairing}"
        return KilnfmtError(
            f"{self.url} refused the request: {said}",
            hints.get(getattr(error, "status_code", 0), "try later"),
        )


def _text_in(content: Any, kind: str) -> str:
    """Some servers give a list of parts, among which may be the model's reasoning."""
    if isinstance(content, list):
        return "".join(part[kind] for part in content if part["type"] == kind)
    return (content or "") if kind == "text" else ""


def _origin(url: str) -> tuple[str, str | None, int | None] | None:
    """What tells one server from another. None if `url` is malformed."""
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    except ValueError:
        return None


def _require_plain(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_url = (
            parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
        )
    except ValueError:
        is_url = False
    if not is_url:
        raise KilnfmtError("the base URL is not a web address", "give one like http://localhost:8080/v1")
    if "@" in parts.netloc or parts.query:
        message = "the base URL has a login or a query in it, which would be stored with the conversation"
        raise KilnfmtError(message, f"leave that out, and set {URL_VARIABLE} and {KEY_VARIABLE}")
