"""The command lines that code holds: in a shell script, or as literals in Python and JavaScript."""

import re
import shlex
from collections.abc import Iterator

from kilnfmt.core.command_line import words_of

_HOME = re.compile(r"\$HOME\b|\$\{HOME\}|%USERPROFILE%")
_DEFAULT = re.compile(r"\$\{\w+:?[-=]([^{}$]*)\}")
_VARIABLE = re.compile(r"\$\{[^{}]*\}|\$[\w@*]+|%\w+%")
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`]*)`")
_DEEPEST_SUBSTITUTION = 5
# Far more than any command has, and `shlex` is slow on a long word.
_LONGEST_LINE = 10_000

_LITERAL = re.compile(
    r"""
      (?m: ^[ \t]*+ // .*+ ) | \# .*+
    | "{3} (?: [^"]++ | "(?!"") )*+ (?:"{3})?
    | '{3} (?: [^']++ | '(?!'') )*+ (?:'{3})?
    | (?: (?P<call> \b (?:run|system|[Pp]open|call|check_\w++|spawn\w*+|exec\w*+|create_subprocess_\w++) \( )
        | (?P<list> \[ ) )? \s{0,99}+ [frb]{0,2}
      (?P<quote> ["'`] ) (?P<text> (?: (?!(?P=quote)) [^\\\n] | \\. )*+ ) (?P=quote)?
    """,
    re.VERBOSE,
)


def shell_words(text: str) -> list[str]:
    """The words of a script, with `;` between its commands.

    What a variable or a `$(...)` holds is not known. It is taken for `.`, since in a path it mostly stands
    for the script's own folder.
    """
    words: list[str] = []
    for line in re.sub(r"\\\r?\n", " ", text).splitlines():
        if not re.match(r"\s*(?:#|::|@?rem\b)", line, re.I):
            for command in _without_expansions(line):
                words += [*words_of(_split(command), keep_whole=False), ";"]
    return words


def with_variables_as_here(word: str) -> str:
    word = _DEFAULT.sub(r"\1", _HOME.sub("~", word))
    return _VARIABLE.sub(".", word.replace("%~dp0", "./"))


def literal_words(text: str) -> list[str]:
    """The literal texts of Python or JavaScript, with `;` before each that seems to begin a command."""
    words = ["-"]
    for literal in _LITERAL.finditer(text):
        if not literal["text"]:
            continue
        value = re.sub(r"\$?\{[^{}]*\}", ".", literal["text"].replace("\\\\", "\\"))
        if literal["call"]:
            words += [";", *shell_words(value)[:-1]]
        elif literal["list"]:
            words += [";", value]
        else:
            words.append(value)
    return words_of(words)


def _without_expansions(line: str) -> Iterator[str]:
    """The commands inside the line's substitutions, and then the line."""
    line = with_variables_as_here(line)
    for _ in range(_DEEPEST_SUBSTITUTION):
        yield from (inside or quoted for inside, quoted in _SUBSTITUTION.findall(line))
        line = _SUBSTITUTION.sub(".", line)
    yield line


def _split(line: str) -> list[str]:
    # Windows separates folders with what a shell takes for an escape.
    line = re.sub(r"\\(?=[\w.])", "/", line)
    if len(line) <= _LONGEST_LINE:
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        lexer.commenters = ""
        try:
            return list(lexer)
        except ValueError:
            pass  # A quote that ends on another line.
    return re.findall(r"""[^\s"';&|()]+""", line)
