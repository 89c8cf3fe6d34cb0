"""What the words of a command line mean, whatever files there are.

Command lines come from server entries, from shell scripts, and from the literals in Python and JavaScript.
"""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from kilnfmt.core.command_line import USUAL_FOLDER, past_launcher, words_of

CODE_FILE = re.compile(
    r".*\.(?:pyw?|pyz|[cm]?[jt]s|[jt]sx|(?:ba|z)?sh|rb|pl|php|lua|go|jar|ps1|bat|cmd|exe)", re.I | re.S
)
INTERPRETER = re.compile(
    r"(?:py|python[\d.]*w?|pypy3?|node|tsx|bun|(?:ba|z|da)?sh|ruby|perl|php)(?:\.exe)?", re.I
)

SHELLS = frozenset({"sh", "bash", "zsh", "dash", "cmd"})
# These start what follows them: as a package's name, or else as a file or a command.
_FETCHERS = frozenset({"npx", "pnpx", "bunx", "uvx", "pipx", "npm", "pnpm", "yarn", "dlx", "tool"})
_RUNNERS = frozenset(
    {"env", "exec", "nohup", "run", "source", "uv", "poetry", "pdm", "pipenv", "hatch", "fastmcp", "mcp"}
    | {"deno", "ts-node", "java"}
)
CHANGES_FOLDER = frozenset({"cd", "pushd", "--directory", "--prefix", "--cwd", "--dir", "--chdir", "-C"})
_TAKES_A_VALUE = frozenset(
    {"-X", "-W", "-r", "--require", "--import", "--loader", "--env-file"}
    | {"--with", "--python", "--group", "--extra", "--package", "--from", "--project"}
)
_PASSES_ON = SHELLS | _FETCHERS | _RUNNERS | {"bun", "x", "conda", "call", "then", "do", "else", "."}
_OPTIONS_WITH_VALUE = CHANGES_FOLDER | _TAKES_A_VALUE | {"--filter", "--workspace", "-w"}
_TAKES_NO_VALUE = frozenset({"-c", "/c", "-y", "--yes", "--"})
_RUNS_NO_FILE = re.compile(r"-[a-zA-Z]*[cme]|-m.+|--module.*|--eval|-p|/c")
_SEPARATORS = frozenset({"&&", "||", ";", "|", "&"})


_SEARCH_PATHS = ("PYTHONPATH", "PATH", USUAL_FOLDER)
_VOLUME = re.compile(r"(?P<outside>(?:[A-Za-z]:)?[^:]+):(?P<inside>/[^:]+)(?::[\w,]+)?")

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


class Command(NamedTuple):
    words: Sequence[str]
    current_folder: Sequence[str] = ()
    """Empty unless the entry gives one."""
    variables: Mapping[str, Any] = {}

    @property
    def values(self) -> list[str]:
        """Its words, with `--option=` and `NAME=` taken off."""
        return [word.partition("=")[2] or word for word in self.words]

    @property
    def possible_paths(self) -> list[str]:
        """Each text that may be a path, and each part of one that may be a list of paths."""
        texts = list(self.current_folder)
        for name in _SEARCH_PATHS:
            if isinstance(value := self.variables.get(name), str):
                texts.append(value)
        paths = []
        for text in (*texts, *self.values):
            paths += [text, *re.split("[:;]", text)]
        return [path for path in paths if path]


class NeededPath(NamedTuple):
    path: str
    has_shell: bool
    """Whether a shell reads it first."""


def command_of(behaviour: Mapping[str, Any]) -> Command | None:
    """What a server entry runs, if it is a local one."""
    properties = past_launcher(behaviour.get("properties"))
    if not isinstance(program := properties.get("command"), str):
        return None
    arguments = properties.get("args")
    variables = properties.get("env_vars")
    others = behaviour.get("other_keys")
    folder = others.get("cwd") if isinstance(others, dict) else None
    return Command(
        words_of([program, *(arguments if isinstance(arguments, list) else ())]),
        [folder] if isinstance(folder, str) else [],
        variables if isinstance(variables, dict) else {},
    )


@lru_cache(maxsize=4096)
def program_name(word: str) -> str:
    """The name by which a program is known, wherever it is installed."""
    name = re.split(r"[/\\]", word)[-1]
    return re.sub(r"\.(?:exe|cmd)$", "", name, flags=re.I)


def simple_commands(words: Sequence[str]) -> list[list[str]]:
    parts = groupby(words, _SEPARATORS.__contains__)
    return [list(part) for is_separator, part in parts if not is_separator]


def programs_in(command: Sequence[str]) -> list[str]:
    """The launchers at the start of a simple command, and then the word that they are given to start."""
    programs: list[str] = []
    may_be_value = False  # After an unknown option, a word may be its value and not the program.
    for index, word in enumerate(command):
        if index and command[index - 1] in _OPTIONS_WITH_VALUE:
            may_be_value = False
        elif index and _is_option(word):
            may_be_value = "=" not in word and word.lower() not in _TAKES_NO_VALUE
        elif not re.match(r"\w+=", word):
            programs.append(word)
            if not (may_be_value or _is_followed_by_program(word)):
                break
            may_be_value = False
    return programs


def _is_option(word: str) -> bool:
    return word.startswith("-") or word.lower() == "/c"


def _is_followed_by_program(word: str) -> bool:
    # A text for a shell is followed by its own words.
    return program_name(word) in _PASSES_ON or " " in word


def values_after(options: Collection[str], words: Sequence[str]) -> list[str]:
    values: list[str] = []
    for index, word in enumerate(words):
        option, _, value = word.partition("=")
        if option not in options:
            continue
        if value:
            values.append(value)
        elif index + 1 < len(words):
            values.append(words[index + 1])
    return values


def outside_the_container(words: Sequence[str]) -> list[str]:
    """With each path into a container's mount, its working folder too, as the path that is mounted there."""
    mounts = dict(_mounts(words))
    return [_mounted_at(word, mounts) for word in words] if mounts else list(words)


def _mounted_at(word: str, mounts: Mapping[str, str]) -> str:
    option, sign, path = word.rpartition("=")
    folder = path[:_LONGEST_LINE]
    while folder and folder not in mounts:
        folder = folder.rpartition("/")[0]
    return option + sign + mounts[folder] + path.removeprefix(folder) if folder else word


def _mounts(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The path inside the container, and the one outside."""
    for volume in values_after({"-v", "--volume"}, words):
        if sides := _VOLUME.fullmatch(volume):
            yield sides["inside"].rstrip("/"), sides["outside"]
    for mount in values_after({"--mount"}, words):
        fields = mount.split(",")
        for inside in values_after({"target", "destination", "dst"}, fields):
            for outside in values_after({"source", "src"}, fields):
                yield inside.rstrip("/"), outside


def needed_paths(words: Sequence[str]) -> list[NeededPath]:
    """The scripts and folders that a command certainly looks for from the folder in which it is started."""
    finder = _NeededPaths()
    for command in simple_commands(words):
        finder.read(command)
        if finder.has_left_folder:
            break
    return finder.found


class _NeededPaths:
    """Reads simple commands in turn."""

    def __init__(self) -> None:
        self.found: list[NeededPath] = []
        self.has_left_folder = False
        self._has_shell = False
        self._starter = ""
        """The program that is given the next operand to start, or "" if that is itself the command."""

    def read(self, command: Sequence[str]) -> None:
        self._starter = ""
        if _runs_script_from_here(command):
            self._add("package.json")
        remaining = iter(command)
        for word in remaining:
            if not self._read_word(word, remaining):
                return

    def _read_word(self, word: str, remaining: Iterator[str]) -> bool:
        """Like the other steps, returns whether a later word can still be a needed path."""
        option, _, value = word.partition("=")
        if option in CHANGES_FOLDER and (self._starter, option) != ("node", "-C"):
            self._change_folder(value or next(remaining, ""))
            return False
        if option in _TAKES_A_VALUE:
            self._read_value(option, value or next(remaining, ""))
        elif _RUNS_NO_FILE.fullmatch(word):
            return self._read_code_option(word)
        elif not word.startswith("-") and "=" not in word:
            return self._read_operand(word)
        return True

    def _change_folder(self, folder: str) -> None:
        if folder and not folder.startswith("-"):
            self._add(folder)
        self.has_left_folder = True

    def _read_value(self, option: str, value: str) -> None:
        if (option == "--project" and value) or (option == "--from" and value.startswith(".")):
            self._add(value)

    def _read_code_option(self, option: str) -> bool:
        """What follows `-c` or `-m` is no file, but after a shell's `-c` it is another command."""
        if self._starter not in SHELLS:
            return False
        if option.endswith("c"):
            self._starter = ""
            self._has_shell = True
        return True

    def _read_operand(self, word: str) -> bool:
        if _is_path(word, self._starter):
            self._add(word)
        name = program_name(word).lower()
        if not (INTERPRETER.fullmatch(name) or name in SHELLS | _FETCHERS | _RUNNERS):
            return False
        is_subcommand = name in ("run", "exec") and self._starter in _FETCHERS
        if not is_subcommand:
            self._starter = name
        return True

    def _add(self, path: str) -> None:
        self.found.append(NeededPath(path, self._has_shell))


def _runs_script_from_here(command: Sequence[str]) -> bool:
    if program_name(command[0]) not in ("npm", "pnpm", "yarn") or values_after(CHANGES_FOLDER, command):
        return False
    return command[1:2] in (["start"], ["run"], ["run-script"])


def _is_path(word: str, starter: str) -> bool:
    """`starter` is the program that is given `word` to start, or "" if it is itself the command."""
    if word.startswith(("./", ".\\", "../", "..\\", "~/")):
        return True
    if starter in _FETCHERS or word.startswith("@") or ":" in word:
        return False
    if starter in ("", "env", "exec", "nohup"):
        return "/" in word or "\\" in word
    if word.lower().endswith((".exe", ".cmd", ".bat")):
        return False  # Windows finds these through PATH.
    return CODE_FILE.fullmatch(word) is not None or ("/" in word and bool(INTERPRETER.fullmatch(starter)))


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


# A job that writes reads the project two or three times.
@lru_cache(maxsize=128)
def literal_words(text: str) -> tuple[str, ...]:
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
    return tuple(words_of(words))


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
