"""The files and folders that a word may mean, in this clone or in the one that it was written for."""

import re
from collections.abc import Iterable, Iterator, Sequence

from kilnfmt.formats.programs.clones import absolute, longest_match, may_be_clone
from kilnfmt.formats.programs.commands import Command, named_folders
from kilnfmt.formats.programs.files import CheckoutFiles, TooManyFolders
from kilnfmt.trees.base import basename, join

# Each word is looked for in each folder.
MOST_FOLDERS = 256
_BUILT = re.compile(r"(.*/|)(?:dist|build|out|lib)/(.+)\.([cm]?)js")


class Locator:
    def __init__(self, files: CheckoutFiles) -> None:
        self._files = files
        self._meanings: dict[str, tuple[list[str], list[str]]] = {}

    def locate(self, folder: str, word: str) -> list[str]:
        if word not in self._meanings:
            spellings = list(_spellings(word))
            matches = (longest_match(spelling, self._files) for spelling in spellings)
            self._meanings[word] = spellings, [match.path for match in matches if match]
        spellings, elsewhere = self._meanings[word]
        here = (self._files.resolve(folder, each) for each in spellings if self._may_lead_on(folder, each))
        return [*(path for path in here if path is not None), *elsewhere]

    def folders_of(self, command: Command, bases: Sequence[str]) -> list[str]:
        """`bases`, and all the folders that the command names."""
        folders = [folder for folder in bases if self._files.is_folder(folder)]
        # One `cd` may go on from another, and a path may be put together from two literals.
        for _ in range(2):
            folders = named_folders(command, folders, self.locate, self._files)
            if len(folders) > MOST_FOLDERS:
                raise TooManyFolders(f"it names more than {MOST_FOLDERS} folders, the most that are searched")
        return folders

    def folders_named(self, words: Iterable[str], here: Sequence[str]) -> list[str]:
        """For words that are known to name folders, so that one may be the top of another clone."""
        files, found = self._files, list[str]()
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

    def _may_lead_on(self, folder: str, word: str) -> bool:
        """Most words are no paths, and this tells so at a fraction of the cost of resolving them."""
        first, slash, _ = word.partition("/")
        if first in ("", ".", "..") or self._files.exists(join(folder, first)):
            return True
        return absolute(word) is not None if slash else bool(self._files.with_stem(folder, first))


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
