"""Whose signatures count: a checkout's own list, kept in the state folder, or an `allowed_signers` file."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from kilnfmt import limits
from kilnfmt.core.decoding import decode_leniently, split_lines
from kilnfmt.core.paths import state_folder
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.checkouts import checkout_around, superproject
from kilnfmt.trust import files

if TYPE_CHECKING:
    from kilnfmt.trust.signing.people import Line

SIGNERS = "signers"
"""The part of the state folder that holds every list."""


class Signer(NamedTuple):
    """Someone whose signatures count. One name may have several keys."""

    name: str
    fingerprint: str
    key: str
    """The public key, as its `.pub` file has it, without the comment."""


def checkouts_holding(location: str) -> list[str]:
    """The top of the checkout around `location`, and then of each one that has it as a submodule."""
    tops = []
    top = checkout_around(location)
    while top:
        tops.append(top)
        top = superproject(top)
    return tops


def checkout_of(location: str) -> str:
    """The folder that a project's signers are listed for: the top of its checkout, or else its own."""
    tops = checkouts_holding(location)
    return tops[-1] if tops else location


def list_path(checkout: str) -> str:
    return os.path.join(state_folder(), SIGNERS, f"{files.name_for(checkout)}.jsonl")


def signers_of(checkout: str) -> list[Signer]:
    try:
        return files.read(list_path(checkout), _signers)
    except KilnfmtError as error:
        message = error.message.replace("nothing here is trusted", "no signature counts")
        raise KilnfmtError(message, error.hint.replace("kilnfmt trust", "kilnfmt signers add")) from None


def change_signers(checkout: str, change: Callable[[list[Signer]], list[Signer]]) -> list[Signer]:
    """Gives the list as it was."""
    path = list_path(checkout)
    with files.changing(os.path.dirname(path)):
        before = files.read_or_set_aside(path, _signers)
        files.write(path, checkout, {"signers": change(before)})
    return before


def read_signer(name: str, path: str) -> Signer:
    """The signer whose public key is in the file at `path`."""
    from kilnfmt.trust.signing.ssh import SshKeygen

    if not name.strip() or not name.isprintable():
        raise KilnfmtError(f"`{name}` cannot name a signer", "give a name or an e-mail address")
    lines = _key_lines(path)
    hint = "give one OpenSSH public key, such as ~/.ssh/id_ed25519.pub"
    if any("PRIVATE KEY" in line for line in lines):
        raise KilnfmtError(f"{path} is a private key, which its owner must keep to themselves", hint)
    if lines and "BEGIN SSH2 PUBLIC KEY" in lines[0]:
        message = f"{path} is in the SSH2 format that PuTTY saves, and not in OpenSSH's"
        raise KilnfmtError(message, "convert it with `ssh-keygen -i -f FILE`")
    key = " ".join(lines[0].split()[:2]) if len(lines) == 1 else ""
    if not (fingerprints := SshKeygen(".").fingerprints(f"{key}\n".encode())):
        raise KilnfmtError(f"{path} does not hold exactly one SSH public key", hint)
    return Signer(name, fingerprints[0], key)


def read_allowed_signers(path: str) -> list[Line]:
    from kilnfmt.trust.signing.people import parse_line

    lines = []
    hint = "write a line for each signer: a name, a space, and the public key"
    for text in _key_lines(path):
        # ssh-keygen passes over a damaged line in silence, and its signer would then seem to be unknown.
        if (line := parse_line(text)) is None:
            fault = f"`{text[:30]}...` is not a name followed by a whole public key"
            raise KilnfmtError(f"{path} is not an allowed_signers file: {fault}", hint)
        lines.append(line)
    if not lines:
        raise KilnfmtError(f"{path} lists no signer", hint)
    return lines


def _key_lines(path: str) -> list[str]:
    """It may be a pipe, as in `<(curl ...)`."""
    try:
        with open(path, "rb") as stream:
            data = stream.read(limits.SIGNED_FILE_BYTES + 1)
    except OSError as error:
        raise KilnfmtError(f"cannot read {path}: {error.strerror}", "check the path") from None
    if len(data) > limits.SIGNED_FILE_BYTES:
        raise KilnfmtError(
            f"{path} is larger than {limits.SIGNED_FILE_BYTES >> 20} MiB", "give a file of keys"
        )
    lines = map(str.strip, split_lines(decode_leniently(path, data)))
    return [line for line in lines if line and not line.startswith("#")]


def _signers(content: dict[str, Any]) -> list[Signer]:
    return [Signer(*fields) for fields in content.get("signers", ())]
