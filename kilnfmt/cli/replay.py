"""Give a command's last answer again, if every file that it looked at still holds the same bytes.

This comes before click and the readers are even imported, which is most of a quiet run's time.
"""

import os
import sys

from kilnfmt.core.cache import CacheFolder, ResultCache
from kilnfmt.core.fingerprint import Inputs
from kilnfmt.core.paths import state_folder
from kilnfmt.errors import KilnfmtError
from kilnfmt.report.terminal import Paint, print_error

_COMMANDS = ("check", "fmt", "status", "review")
# Signatures count only where ssh-keygen is found. The others tell whose packages `check` reads.
_VARIABLES = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV")


class Replay:
    """One command line. The command reads through `inputs`, and prints through `answer`."""

    def __init__(self, arguments: list[str]) -> None:
        self.inputs = Inputs()
        self._folder: CacheFolder | None = None
        self._cache: ResultCache | None = None
        if arguments and arguments[0] in _COMMANDS and "--no-cache" not in arguments:
            surroundings = (os.getcwd(), Paint().enabled, state_folder(), *map(os.environ.get, _VARIABLES))
            self._folder = CacheFolder()
            self._cache = ResultCache(self._folder.file(ascii(("answer", arguments, surroundings))))

    def play(self) -> int | None:
        """Print the cached answer and return its exit status, or return None if the command must be run."""
        cached = self._cache.get(self.inputs) if self._cache else None
        return None if cached is None else _give(*cached)

    def answer(self, text: str, status: int, errors: tuple[tuple[str, str], ...] = ()) -> int:
        """Each of `errors` is a message and a hint."""
        output = f"{text}\n" if text else ""
        if self._folder and self._cache and self.inputs.is_cacheable:
            self._cache.put(self.inputs, (output, status, errors))
            self._folder.prune()
        return _give(output, status, errors)


def _give(output: str, status: int, errors: tuple[tuple[str, str], ...]) -> int:
    for message, hint in errors:
        print_error(KilnfmtError(message, hint))
    sys.stdout.write(output)
    return status
