"""What an absolute path means in this clone, when it was written for another.

Nothing says where its author keeps the checkout, so the longest ending of the path that exists here is taken.
That goes by the checkout's files alone, and so gives one answer on every machine.
"""

import posixpath
import re
from typing import NamedTuple

from kilnfmt.formats.programs.files import INSTALLED, CheckoutFiles

_SOME_HOME = "/home/someone"
# Kiln starts a server three folders below the home folder.
_HOME = re.compile(
    r"(?:/(?:home|Users)/[^/]+|/root|~[\w.-]*|\$HOME|\$\{HOME\}|%USERPROFILE%|\.\./\.\./\.\.)(?=/|$)", re.I
)
_DRIVE = re.compile(r"^/?[A-Za-z]:(?=/)")
_NEVER_A_CHECKOUT = re.compile(
    rf"|/home|/Users|{_SOME_HOME}|/usr(?:/local)?|/opt/homebrew|.*/(?:\.local|s?bin|dist|build)", re.I
)
_HOLDS_OTHERS_PROGRAMS = re.compile(
    r"/(?:usr(?!/src)|opt|etc|nix|snap|Applications|Library|Program Files[^/]*|Windows)(?:/|$)"
    r"|.*/(?:\.local|\.npm|\.nvm|AppData)(?:/|$)",
    re.I,
)
_LONGEST_PATH = 1024


class Match(NamedTuple):
    clone: str
    """Where the author's checkout would be, as `absolute` spells it."""
    path: str


def absolute(word: str) -> str | None:
    """One spelling for all systems, if `word` starts at the top of a disk or in a home folder."""
    word = _DRIVE.sub("", word.replace("\\", "/").removeprefix("file://"))
    if home := _HOME.match(word):
        word = _SOME_HOME + word[home.end() :]
    # A colon would make it a list of paths.
    if not word.startswith("/") or ":" in word or len(word) > _LONGEST_PATH:
        return None
    return posixpath.normpath(word)


def longest_match(word: str, files: CheckoutFiles) -> Match | None:
    steps = (absolute(word) or "").split("/")
    if not INSTALLED.isdisjoint(steps):
        return None
    for count in range(1, len(steps)):
        clone, ending = "/".join(steps[:count]), "/".join(steps[count:])
        # A bare name says too little: /opt/vendor/server.py is not the checkout's server.py.
        if _NEVER_A_CHECKOUT.fullmatch(clone) or ("/" not in ending and _HOLDS_OTHERS_PROGRAMS.match(clone)):
            continue
        path = files.resolve(files.top, ending)
        if path and (files.exists(path) or files.exists(f"{path}.js")):
            return Match(clone, path)
    return None


def may_be_clone(word: str) -> bool:
    """Whether `word` could be the top of someone's checkout."""
    path = absolute(word)
    if path is None or not INSTALLED.isdisjoint(path.split("/")):
        return False
    return not (_NEVER_A_CHECKOUT.fullmatch(path) or _HOLDS_OTHERS_PROGRAMS.match(path))


def within_clone(clone: str, word: str, files: CheckoutFiles) -> str | None:
    """Where `word` leads, given that its author's checkout is at `clone`."""
    path = absolute(word)
    if path is None or not f"{path}/".startswith(f"{clone}/"):
        return None
    return files.resolve(files.top, f".{path[len(clone) :]}")
