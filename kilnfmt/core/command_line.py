"""The words of a server's command line."""

import re
import shlex
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

_RUNS_TEXT = re.compile(r"-[a-z]*c|/c|-command", re.I)

# `new --server` puts a launcher before a command that must start in the project's folder.
LAUNCHER = "KILNFMT_LAUNCHER"
LAUNCHER_OPTIONS = ["-I", "-c", f"exec(__import__('os').environ['{LAUNCHER}'])"]
_LAUNCHER_HASH = "a9c8975a3385f999acc08a78869a927415ebc9130446b4c0562a91230a75a07d"
PROJECT_ID = "KILNFMT_PROJECT_ID"
USUAL_FOLDER = "KILNFMT_PROJECT_FOLDER"
"""Where the launcher looks if the host does not list the project."""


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


def python_for(program: str) -> str:
    return program if re.fullmatch(r"py|python[\d.]*|/.*/python[\d.]*", program) else "python3"


def launched(properties: Any) -> list[str]:
    """The command that an entry starts in its project. Empty unless it has this very launcher."""
    match properties:
        case {"command": python, "args": [*args], "env_vars": {**variables}}:
            options, words = args[: len(LAUNCHER_OPTIONS)], args[len(LAUNCHER_OPTIONS) :]
            code = ascii(variables.get(LAUNCHER)).encode()
            if options != LAUNCHER_OPTIONS or sha256(code).hexdigest() != _LAUNCHER_HASH:
                return []
            if words and all(isinstance(word, str) for word in words) and python == python_for(words[0]):
                return words
    return []


def past_launcher(properties: Any) -> Mapping[str, Any]:
    """An entry's properties with the command that it really starts."""
    if not (words := launched(properties)):
        return properties if isinstance(properties, dict) else {}
    variables = {name: value for name, value in properties["env_vars"].items() if name != LAUNCHER}
    return {**properties, "command": words[0], "args": words[1:], "env_vars": variables}
