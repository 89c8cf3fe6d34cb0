"""The files and folders that a word may mean, in this clone or in the one that it was written for.

Nothing says where its author keeps the checkout, so of an absolute path, the longest ending that exists here
is taken. That goes by the checkout's files alone, and so gives one answer on every machine.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from kilnfmt.formats.programs.commands.words import Command
from kilnfmt.formats.programs.files import INSTALLED, CheckoutFiles, TooManyFolders
from kilnfmt.trees.base import basename, fold, join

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


# Each word is looked for in each folder.
MOST_FOLDERS = 256
_BUILT = re.compile(r"(.*/|)(?:dist|build|out|lib)/(.+)\.([cm]?)js")


Locate = Callable[[str, str], Iterable[str]]
"""Given a folder and a word: the paths in the checkout that the word may mean there."""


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
    """The longest ending of an absolute path that exists in this checkout."""
    steps = (absolute(word) or "").split("/")
    if not INSTALLED.isdisjoint(steps):
        return None
    for count in range(1, len(steps)):
        clone = "/".join(steps[:count])
        ending = "/".join(steps[count:])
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


def named_folders(command: Command, bases: Sequence[str], locate: Locate, files: CheckoutFiles) -> list[str]:
    """`bases`, and then the folders that the command names from there."""
    folders = list(bases)
    for word in dict.fromkeys(command.possible_paths):
        for base in bases:
            folders += filter(files.is_folder, locate(base, word))
    return list(dict.fromkeys(folders))


class Locator:
    def __init__(self, files: CheckoutFiles) -> None:
        self._files = files
        self._meanings: dict[str, tuple[list[tuple[str, str | None]], list[str]]] = {}

    def locate(self, folder: str, word: str) -> list[str]:
        """The paths in the checkout that `word` may mean in `folder`. They need not exist."""
        if word not in self._meanings:
            spellings = list(_spellings(word))
            matches = (longest_match(spelling, self._files) for spelling in spellings)
            ways = [(spelling, _name_needed_by(spelling)) for spelling in spellings]
            self._meanings[word] = ways, [match.path for match in matches if match]
        ways, elsewhere = self._meanings[word]
        names = self._files.names_and_stems(folder)
        here = []
        for spelling, needed in ways:
            # Most words are no paths, and this tells so at a fraction of the cost of resolving them.
            if (needed is None or needed in names) and (
                path := self._files.resolve(folder, spelling)
            ) is not None:
                here.append(path)
        return here + elsewhere

    def folders_of(self, command: Command, bases: Sequence[str]) -> list[str]:
        """`bases`, and all the folders that the command names."""
        folders = [folder for folder in bases if self._files.is_folder(folder)]
        # One `cd` may go on from another, and a path may be put together from two literals.
        for _ in range(2):
            earlier, folders = folders, named_folders(command, folders, self.locate, self._files)
            if len(folders) > MOST_FOLDERS:
                raise TooManyFolders(f"it names more than {MOST_FOLDERS} folders, the most that are searched")
            if folders == earlier:
                break
        return folders

    def folders_named(self, words: Iterable[str], here: Sequence[str]) -> list[str]:
        """For words that are known to name folders, so that one may be the top of another clone."""
        files = self._files
        found: list[str] = []
        for word in words:
            found += [path for folder in here for path in self.locate(folder, word) if files.is_folder(path)]
            if may_be_clone(word) and not _has_ending(word) and not longest_match(word, files):
                found.append(files.top)
        return list(dict.fromkeys(found))

    def nearest_with(self, manifests: Sequence[str], here: Sequence[str]) -> list[str]:
        """Package managers look upwards from where they are started."""
        for start in here:
            for folder in self._files.upwards(start):
                if any(self._files.exists(join(folder, name)) for name in manifests):
                    return [folder]
        return []


def _spellings(word: str) -> Iterator[str]:
    word = word.replace("\\", "/")
    yield word
    if named := re.fullmatch(r"(.+\.py):[\w.]+", word):
        yield named[1]
    # What is built is seldom committed, and a pull changes it through its source.
    if len(word) < 1000 and (built := _BUILT.fullmatch(word)):
        yield f"{built[1]}src/{built[2]}.{built[3]}ts"
        yield f"{built[1]}{built[2]}.{built[3]}ts"


def _has_ending(word: str) -> bool:
    return re.search(r"\.(?:[cm]?[jt]s|py|whl|tgz|gz)$", basename(word)) is not None


def _name_needed_by(word: str) -> str | None:
    """What a folder must hold, folded, for `word` to lead anywhere from it. None if any folder will do."""
    first, slash, _ = word.partition("/")
    if first in ("", ".", "..") or (slash and absolute(word) is not None):
        return None
    return fold(first)
