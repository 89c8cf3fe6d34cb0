"""The words of a server's command line."""

import re
import shlex
from typing import Any

_RUNS_TEXT = re.compile(r"-[a-z]*c|/c|-command", re.I)


def words_of(given: list[Any], *, keep_whole: bool = True) -> list[str]:
    """With those of a command that is handed to a shell as one text, and by default that text too."""
    words: list[str] = []
    for word in given:
        if not isinstance(word, str):
            continue
        if " " in word and (not words or _RUNS_TEXT.fullmatch(words[-1])):
            words += _shell_words(word, keep_whole)
        else:
            words.append(word)
    return words


def _shell_words(command: str, keep_whole: bool) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:  # A quote is never closed.
        return command.split()
    return [command, *words] if keep_whole else words
