"""The user's signing key, and the program that signs with it, as git would choose them."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable
from subprocess import PIPE, run
from tempfile import TemporaryDirectory

from kilnfmt.core.cache import ValueCache, state_file
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.checkouts import checkout_around
from kilnfmt.trees.programs import find_program
from kilnfmt.trees.repository import all_settings, own_setting
from kilnfmt.trust.signing.signers import checkout_of
from kilnfmt.trust.signing.ssh import LITERAL, SshKeygen
from kilnfmt.trust.store import lies_in

_KEY = "user.signingkey"
_KEY_COMMAND = "gpg.ssh.defaultKeyCommand"
_PROGRAM = "gpg.ssh.program"


def configured_key(root: str) -> tuple[str, str]:
    """A path or a literal key, and the setting that gave it. A repository may name a key, never a program."""
    if (values := all_settings(root, _KEY)) and values[-1].value:
        return _path_or_literal(root, values[-1].value), _KEY
    if command := own_setting(root, _KEY_COMMAND):
        return _key_from(root, command), _KEY_COMMAND
    hint = f"give one with --key FILE, or set it: git config --global {_KEY} ~/.ssh/id_ed25519"
    raise KilnfmtError(f"there is no key to sign with, as git's {_KEY} is not set", hint)


def signing_program(root: str) -> str | None:
    """What the user has git sign with in place of ssh-keygen, such as a password manager."""
    name = own_setting(root, _PROGRAM)
    return _program(root, name, _PROGRAM) if name else None


def _path_or_literal(root: str, value: str) -> str:
    if value.startswith((LITERAL, "ssh-")):
        return LITERAL + value.removeprefix(LITERAL)
    return os.path.join(checkout_around(root) or root, value)


def _program(root: str, name: str, setting: str) -> str:
    if (program := find_program(name, root, suffixes=("", ".exe"))) is None:
        message = f"git's {setting} names {name}, which is no program outside the checkout"
        raise KilnfmtError(message, "give its absolute path there")
    return program


def _key_from(root: str, command: str) -> str:
    """As in git, no shell reads the command. It starts in an empty folder, to find no code of the project."""
    hint = f"correct that, or set {_KEY}, or give --key FILE"
    try:
        name, *arguments = shlex.split(command)
        with TemporaryDirectory(prefix="kilnfmt-") as folder:
            done = run([_program(root, name, _KEY_COMMAND), *arguments], cwd=folder, stdout=PIPE)
    except (OSError, ValueError) as error:
        raise KilnfmtError(f"cannot run git's {_KEY_COMMAND}: {error}", hint) from None
    key = LITERAL + os.fsdecode(done.stdout).partition("\n")[0].strip().removeprefix(LITERAL)
    if done.returncode or not SshKeygen(root).fingerprint_of(key):
        fault = f"failed with exit {done.returncode}" if done.returncode else "printed no SSH public key"
        raise KilnfmtError(f"git's {_KEY_COMMAND} {fault}", hint)
    return key


def note_own_key(root: str, fingerprint: str) -> None:
    used = _used_keys(root)
    used.put(fingerprint, True)
    used.save()


def own_keys_among(root: str, fingerprints: Iterable[str]) -> set[str]:
    """Those that the user has signed with in this checkout, or has set as their key. No command is asked."""
    used = _used_keys(root)
    configured = None
    if values := all_settings(root, _KEY):
        key = _path_or_literal(root, values[-1].value)
        may_have_come_along = key.startswith(LITERAL) or lies_in(os.path.realpath(key), checkout_of(root))
        if values[-1].is_own or not may_have_come_along:
            configured = SshKeygen(root).fingerprint_of(key)
    return {each for each in fingerprints if each in used or each == configured}


def _used_keys(root: str) -> ValueCache:
    return ValueCache(state_file(checkout_of(root), "own-keys", "1"))
