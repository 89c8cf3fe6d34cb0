"""The words of a server's command line."""

import re
import shlex
from typing import Any

_RUNS_TEXT = re.compile(r"-[a-z]*c|/c|-command", re.I)


def words_of(given: list[Any], *, keep_whole: bool = True) -> list[str]:
    """With those of a command that is handed to a shell as one text, and by default that text too."""
    words: list[str] = []
    for word in (word for word in given if isinstance(word, str)):
        if " " in word and (not words or _RUNS_TEXT.fullmatch(words[-1])):
            lexer = shlex.shlex(word, posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            try:
                words += [*[word] * keep_whole, *lexer]
            except ValueError:
                words += word.split()
        else:
            words.append(word)
    return words
