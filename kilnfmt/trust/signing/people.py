"""Read an `allowed_signers` file, and tell which of its keys may be in one person's hands."""

from __future__ import annotations

import re
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from kilnfmt.core.graph import grouped, walk
from kilnfmt.trust.signing.ssh import key_in


class Line(NamedTuple):
    text: bytes
    names: list[str]
    key: bytes
    """The public key, as SSH packs it."""
    is_authority: bool
    """Whether it accepts the certificates that the key has issued, and not the key itself."""

    @property
    def fingerprint(self) -> str:
        return "SHA256:" + b2a_base64(sha256(self.key).digest()).decode().rstrip("=\n")


class AllowedSigners(NamedTuple):
    """Whose signatures count at the gate, and how many of those people each approval needs."""

    lines: list[Line]
    needed: int = 1

    def lines_for(self, signature: bytes) -> list[Line]:
        """Those that may accept a sound signature. Whether one does is for ssh-keygen to say."""
        key = key_in(signature)
        return [line for line in self.lines if line.key in key]

    def people(self, certified: Iterable[tuple[str, Line, list[str]]] = ()) -> dict[str, str]:
        """For each key's fingerprint, a word that all keys of the same person share.

        A name joins its keys and a key its names, even on a line that has expired or is only for git.
        `certified` has a key, a line that bears on its certificate, and the names that this gives it.
        """
        own = [line for line in self.lines if not line.is_authority]
        links = [(line.fingerprint, name) for line in own for name in _plain(line.names)]
        for key, line, names in certified:
            # A signer whose key has issued a certificate could have put any name in it.
            links += ((key, other) for other in (_plain(names) if line.is_authority else [line.fingerprint]))
        joined = grouped([*links, *((second, first) for first, second in links)])
        people: dict[str, str] = {}
        for key, _ in links:
            if key not in people:
                people |= dict.fromkeys(walk([key], joined.__getitem__, key=str), key)
        return people


def signature_count(names: list[str], needed: int) -> str:
    count = f"{len(names):,} of {needed:,} signatures"
    return f"{count}: {', '.join(names)}" if names else count


def _plain(names: Iterable[str]) -> list[str]:
    """A pattern such as `*@example.com` names nobody."""
    return [name.casefold() for name in names if not re.search(r"[*?]|^!|^$", name)]


def parse_line(text: str) -> Line | None:
    """A key's base64 starts with its type, which is also the word before it."""
    for found in re.finditer(r"\s(\S+)\s+(AAAA\S+)", text):
        with suppress(ValueError):
            key = a2b_base64(found[2], strict_mode=True)
            parts = re.match(r'("[^"]*"|\S+)(.*)', text[: found.start(1)])
            if parts and key[4:].startswith(found[1].encode()):
                is_authority = re.search(r"(?i)[\s,]cert-authority[\s,]", parts[2]) is not None
                return Line(f"{text}\n".encode(), parts[1].strip('"').split(","), key, is_authority)
    return None
