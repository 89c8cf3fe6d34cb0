"""The one place that starts ssh-keygen, which does all the cryptography."""

from __future__ import annotations

import os
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from subprocess import CompletedProcess, TimeoutExpired, run
from tempfile import TemporaryDirectory

from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.programs import find_program

LITERAL = "key::"
"""Starts a public key that is written out, where the path of a key would stand."""
# Signed along with each message, so that no signature of a commit or a file can pass for one of these.
_NAMESPACE = "kilnfmt"
_SECONDS = 20
_FINGERPRINT = re.compile(r"SHA256:[A-Za-z0-9+/]{43}")
_INSTALL = "install OpenSSH 8.2 or later"


class SshKeygen:
    def __init__(self, near: str, program: str | None = None) -> None:
        """`near` is the project, whose own programs are never started."""
        if (program := program or find_program("ssh-keygen", near)) is None:
            raise KilnfmtError("ssh-keygen is not on PATH, outside the checkout", _INSTALL)
        self._program = program

    def fingerprints(self, key: bytes) -> list[str]:
        """One for each public key in this text."""
        return self._fingerprints("-", key)

    def fingerprint_of(self, key: str) -> str | None:
        """Of a literal key, or of a file with a public or a private one. It needs no passphrase."""
        with _key_file(key) as path:
            fingerprints = self._fingerprints(path) if os.path.isfile(path) else []
        return fingerprints[0] if fingerprints else None

    def sign(self, key: str, messages: Sequence[bytes]) -> list[str]:
        """All in one run, so that a passphrase is asked for once."""
        with _key_file(key) as key_path, _files(*messages) as paths:
            done = self._run("-Y", "sign", "-q", "-n", _NAMESPACE, "-f", key_path, *paths, stdin=None)
            if done.returncode:
                hint = "give the private key, or load it into ssh-agent and give the public one"
                raise KilnfmtError(f"ssh-keygen cannot sign with {key}: {_complaint(done)}", hint)
            return [_text_of(f"{path}.sig") for path in paths]

    def sign_with(self, program: str, key: str, message: bytes) -> str:
        """A program that stands in for ssh-keygen may know no arguments but those that git gives it."""
        with _key_file(key) as key_path, _files(message) as (path,):
            in_agent = ["-U"] if key.startswith(LITERAL) else []
            arguments = ("-Y", "sign", "-n", _NAMESPACE, "-f", key_path, *in_agent, path)
            done = SshKeygen(".", program)._run(*arguments, stdin=None)
            if done.returncode or not os.path.isfile(f"{path}.sig"):
                fault = f"{program}, git's gpg.ssh.program, gave no signature: {_complaint(done)}"
                raise KilnfmtError(fault, "unlock the key, and see whether `git commit -S` can sign")
            signature = _text_of(f"{path}.sig")
        if self.signer_of(message, signature.encode()) != self.fingerprint_of(key):
            fault = f"what {program} gave is no signature for kilnfmt by {key}"
            raise KilnfmtError(fault, "it must obey `-f KEY` and `-n kilnfmt`, as ssh-keygen does")
        return signature

    def signer_of(self, message: bytes, signature: bytes) -> str | None:
        """The fingerprint of the key that made this signature of this message. None if no key did."""
        with _files(signature) as (path,):
            done = self._run("-Y", "check-novalidate", "-n", _NAMESPACE, "-s", path, stdin=message)
        if done.returncode == 0 and (found := _FINGERPRINT.search(os.fsdecode(done.stdout))):
            return found[0]
        if b"Could not verify signature" in done.stdout:
            return None
        raise KilnfmtError(f"{self._program} cannot check signatures: {_complaint(done)}", _INSTALL)

    def name_on(self, line: bytes, message: bytes, signature: bytes, *, at_any_time: bool) -> str | None:
        """The name under which a line of `allowed_signers` accepts this signature, if it does."""
        options = []
        if at_any_time and (moment := self._moment_of_validity(signature)):
            options = [f"-Overify-time={moment:%Y%m%d%H%M%S}"]
        with _files(_undated(line) if at_any_time else line, signature) as (allowed, signed):
            shared = ("-f", allowed, "-s", signed, *options)
            for name in self._principals(*shared):
                # Only this step obeys a line's `namespaces`.
                verified = self._run("-Y", "verify", "-n", _NAMESPACE, "-I", name, *shared, stdin=message)
                if verified.returncode == 0:
                    return name
        return None

    def certified_names(self, line: bytes, signature: bytes) -> list[str]:
        """The names in the signature's certificate that an authority's line, even an expired one, allows."""
        with _files(_undated(line), signature) as (allowed, signed):
            return self._principals("-f", allowed, "-s", signed)

    def _principals(self, *options: str) -> list[str]:
        return os.fsdecode(self._run("-Y", "find-principals", *options).stdout).splitlines()

    def _moment_of_validity(self, signature: bytes) -> datetime | None:
        """A local time at which the signature's certificate holds. None if it has none, or no dates."""
        key = key_in(signature)
        as_in_file = _first_field(key) + b" " + b64encode(key) + b"\n"
        shown = os.fsdecode(self._run("-L", "-f", "-", stdin=as_in_file).stdout)
        if dates := re.search(r"(?m)^\s*Valid: (from|after|before) (\S+)", shown):
            moment = datetime.fromisoformat(dates[2])
            return moment - timedelta(seconds=1) if dates[1] == "before" else moment
        return None

    def _fingerprints(self, path: str, stdin: bytes = b"") -> list[str]:
        lines = os.fsdecode(self._run("-l", "-E", "sha256", "-f", path, stdin=stdin).stdout).splitlines()
        return [found[0] for found in map(_FINGERPRINT.search, lines) if found]

    def _run(self, *arguments: str, stdin: bytes | None = b"") -> CompletedProcess[bytes]:
        """With no `stdin` it has the user's, and waits as long as they take over a passphrase."""
        try:
            seconds = None if stdin is None else _SECONDS
            return run([self._program, *arguments], input=stdin, capture_output=True, timeout=seconds)
        except TimeoutExpired:
            raise KilnfmtError(f"{self._program} gave no answer in {_SECONDS} seconds", "try again") from None
        except OSError as error:
            raise KilnfmtError(f"cannot run {self._program}: {error.strerror}", _INSTALL) from error


def _undated(line: bytes) -> bytes:
    """A line of an `allowed_signers` file without its `valid-after` and `valid-before`."""
    date = rb'valid-(?:after|before)="[^"]*"'
    return re.sub(rb"(?i),%b|(?<=\s)(?:%b,?)+" % (date, date), b"", line)


def key_in(signature: bytes) -> bytes:
    """The packed key that a sound signature carries, or its certificate, which holds the authority's key."""
    packed = b64decode(signature.split(b"-----")[2])
    return _first_field(packed[len(b"SSHSIG") + 4 :])


def _first_field(packed: bytes) -> bytes:
    return packed[4 : 4 + int.from_bytes(packed[:4])]


@contextmanager
def _files(*contents: bytes) -> Iterator[list[str]]:
    with TemporaryDirectory(prefix="kilnfmt-") as folder:
        paths = [os.path.join(folder, str(number)) for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            with open(path, "wb") as stream:
                stream.write(content)
        yield paths


@contextmanager
def _key_file(key: str) -> Iterator[str]:
    if not key.startswith(LITERAL):
        yield key
        return
    with _files(os.fsencode(key.removeprefix(LITERAL)) + b"\n") as (path,):
        yield path


def _text_of(path: str) -> str:
    with open(path, encoding="ascii", errors="replace") as stream:
        return stream.read().strip() + "\n"


def _complaint(done: CompletedProcess[bytes]) -> str:
    lines = [line for line in os.fsdecode(done.stderr).splitlines() if line.strip() and line[0] != "@"]
    return " ".join(lines)[-300:] or f"exit {done.returncode}"
