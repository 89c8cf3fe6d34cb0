"""Give a command's last answer again, if every file that it looked at still holds the same bytes.

This comes before click and the readers are even imported, which is most of a quiet run's time.
"""

import os
import sys

from kilnfmt.core.cache import Cache
from kilnfmt.core.fingerprint import Inputs
from kilnfmt.core.paths import state_folder
from kilnfmt.report.terminal import Paint

_COMMANDS = ("check", "status")


class Replay:
    """One command line. The command reads through `inputs`, and prints through `answer`."""

    def __init__(self, arguments: list[str]) -> None:
        self.inputs = Inputs()
        self._cache = self._file = None
        if arguments and arguments[0] in _COMMANDS and "--no-cache" not in arguments:
            self._cache = Cache()
            # Signatures count only where ssh-keygen is found.
            surroundings = (os.getcwd(), Paint().enabled, state_folder(), os.environ.get("PATH"))
            self._file = self._cache.file(ascii(("answer", arguments, surroundings)))

    def play(self) -> int | None:
        """Print the kept answer and return its exit status, or return None if the command must be run."""
        if self._file and (kept := self._file.recall(self.inputs)):
            sys.stdout.write(kept[0])
            return kept[1]
        return None

    def answer(self, text: str, status: int) -> int:
        output = text and f"{text}\n"
        if self._cache and self._file and self.inputs.is_whole:
            self._file.keep(self.inputs, (output, status))
            self._cache.prune()
        sys.stdout.write(output)
        return status
