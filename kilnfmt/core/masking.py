"""Leave an artifact's secrets out of what is printed about it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from kilnfmt.core import packing
from kilnfmt.core.decoding import as_utf8
from kilnfmt.core.finding import Excerpt, Finding
from kilnfmt.core.model import AllowedCall, Artifact
from kilnfmt.core.redaction import Search, plain_secrets, replaced, without_fragments
from kilnfmt.core.secrets import PRIVATE_KEY, Secret, looks_random, server_secrets

STARS = "********"

_ONE_VALUE = re.compile(r"[\w+/=.~!@#%^*?:][\w+/=.~!@#%^*?:-]{0,4095}", re.ASCII)
_ONE_WORD = re.compile(r"(?!.*://)\S{1,64}")
_EVALUATED = re.compile(r"[$%]\{?(?:env:)?(\w+)")
_OPTION_AND_VALUE = re.compile(r'"--[\w-]{1,60}"\s{0,99},\s{0,99}"[^"\\\n-][^"\\\n]{0,999}"')
_PATH_OR_HOST = re.compile(r"/|\w\.[A-Za-z]{2}")
_WORD = re.compile(r"(?<![A-Za-z0-9])[A-Za-z]{2,}(?![A-Za-z0-9])")
_MOST_WORDS = 6


class Mask:
    """Replaces some values, in whatever spelling, by stars."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values = sorted(set(values))
        self._search = Search(map(Secret, self.values), wanted=lambda secret: False)

    def __call__(self, text: str) -> str:
        if not self.values:
            return text
        spots = self._search.spots(text)
        with suppress(packing.Sealed):
            return replaced(text, spots, lambda secret: STARS)
        return replaced(text, [s for s in spots if isinstance(s.content, Secret)], lambda secret: STARS)

    def summary(self, text: str) -> str:
        """For text that may have been cut short in the middle of a value."""
        return without_fragments(self(text), self.values, STARS)


def printed_parts(secret: Secret) -> list[str]:
    """A private key is printed line by line. Its first line says what it is, and stays."""
    if secret.kind == PRIVATE_KEY:
        return re.findall(r"[A-Za-z0-9+/]{16,}=*", secret.value)
    return [secret.value]


def is_inert(value: str) -> bool:
    """Whether it can be nothing but a value: no code, command, path, address or sentence, even in base64."""
    if not _ONE_VALUE.fullmatch(value) or "://" in value or len(_WORD.findall(value)) > _MOST_WORDS:
        return False
    if _PATH_OR_HOST.search(value) and not looks_random(value):
        return False
    return not any(map(_could_be_a_program, _decodings(value)))


def _decodings(value: str) -> Iterator[bytes]:
    with suppress(ValueError):
        yield bytes.fromhex(value)
    for word in packing.BASE64.findall(value):
        if data := packing.from_base64(word):
            yield data


def _could_be_a_program(data: bytes) -> bool:
    try:
        if packing.unpacked(data, 0) is not None:
            return True
    except packing.Sealed:
        return True
    text = packing.as_text(data)
    is_readable = text.isascii() and packing.is_text(text) and len(text) >= 8
    # The parts of a JSON web token are JSON.
    return is_readable and not text.startswith('{"') and not _ONE_VALUE.fullmatch(text)


def only_handed_over(behaviour: Mapping[str, Any]) -> Callable[[Secret], bool]:
    """A test for a secret that is one word in a server's variable or header, and that no command evaluates.

    No shell then reads it, so it may have any characters.
    """
    properties = behaviour.get("properties", {})
    others = {key: value for key, value in properties.items() if key not in ("env_vars", "headers")}
    names = {each.name for each in server_secrets(behaviour, every_value=True)}
    names.difference_update(_EVALUATED.findall(json.dumps(others)))
    return lambda secret: secret.name in names and _ONE_WORD.fullmatch(secret.value) is not None


def text_without_secrets(text: str, also: Callable[[Secret], bool] = lambda secret: False) -> str:
    """Only where they stand as secrets, and only those that can be nothing more or that `also` accepts."""
    search = Search(wanted=lambda secret: secret.is_plain and (is_inert(secret.value) or also(secret)))
    spots = [spot for spot in search.spots(text) if isinstance(spot.content, Secret)]
    return replaced(text, spots, lambda secret: STARS)


def findings_without_secrets(
    artifact: Artifact, findings: list[Finding], callees: Iterable[AllowedCall] = ()
) -> list[Finding]:
    """A finding may quote a line that also holds a secret, whatever its rule, or the schema of a callee."""
    if not findings:
        return findings
    mask = _mask_for(artifact, {finding.path for finding in findings}, callees)
    # A file that is no code may be one such as .env, of which any line can be private.
    data_files = {s.path for s in artifact.sources if s.language == "text" and not s.pointer}
    findings = [f._replace(excerpt=None) if f.path in data_files else f for f in findings]
    return masked_findings(findings, mask)


def _mask_for(artifact: Artifact, paths: set[str], callees: Iterable[AllowedCall]) -> Mask:
    secrets = [*server_secrets(artifact.behaviour), *plain_secrets(json.dumps(artifact.behaviour))]
    for callee in callees:
        secrets += plain_secrets(json.dumps(callee.schema))
    for path in paths & artifact.files.keys():
        secrets += _secrets_in_file(artifact.files[path])
    return _mask_of(frozenset(part for secret in secrets for part in printed_parts(secret)))


# The artifacts of one file mostly have the same.
_mask_of = lru_cache(maxsize=2)(Mask)


def masked_findings(findings: Sequence[Finding], mask: Mask) -> list[Finding]:
    if not mask.values:
        return list(findings)
    return [
        finding._replace(
            message=mask.summary(finding.message),
            hint=mask.summary(finding.hint),
            label=mask.summary(finding.label),
            excerpt=finding.excerpt and _masked_excerpt(finding.excerpt, mask),
        )
        for finding in findings
    ]


@lru_cache(maxsize=8)
def _secrets_in_file(data: bytes) -> list[Secret]:
    """One file may hold many artifacts."""
    text = packing.as_text(as_utf8(data))
    # In JSON that does not parse, as with comments, an option and its value must still be seen as a pair.
    pairs = _OPTION_AND_VALUE.findall(text)
    return [*plain_secrets(text), *(secret for pair in pairs for secret in plain_secrets(f"[{pair}]"))]


def _masked_excerpt(excerpt: Excerpt, mask: Mask) -> Excerpt:
    text = mask.summary(excerpt.text)
    start = excerpt.column - 1
    if text == excerpt.text:
        return excerpt
    column = min(len(mask.summary(excerpt.text[:start])), len(text)) + 1
    width = len(mask.summary(excerpt.text[start : start + excerpt.width]))
    return excerpt._replace(text=text, column=column, width=width)
