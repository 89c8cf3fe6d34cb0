"""What the words of a command line mean, whatever files there are."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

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


class NeededPath(NamedTuple):
    path: str
    has_shell: bool
    """Whether a shell reads it first."""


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
    may_be_value = False
    for index, word in enumerate(command):
        if index and command[index - 1] in _OPTIONS_WITH_VALUE:
            may_be_value = False
        elif index and (word.startswith("-") or word.lower() == "/c"):
            may_be_value = "=" not in word and word.lower() not in _TAKES_NO_VALUE
        elif not re.match(r"\w+=", word):
            programs.append(word)
            # A text for a shell is followed by its own words.
            if not (program_name(word) in _PASSES_ON or may_be_value or " " in word):
                break
            may_be_value = False
    return programs


def values_after(options: Collection[str], words: Sequence[str]) -> list[str]:
    values: list[str] = []
    for index, word in enumerate(words):
        option, _, value = word.partition("=")
        if option in options:
            values += [value] if value else words[index + 1 : index + 2]
    return values


def needed_paths(words: Sequence[str]) -> Iterator[NeededPath]:
    """The scripts and folders that a command certainly looks for from the folder in which it is started."""
    has_shell = False
    for command in simple_commands(words):
        if _runs_script_from_here(command):
            yield NeededPath("package.json", has_shell)
        starter, remaining = "", iter(command)
        for word in remaining:
            option, _, value = word.partition("=")
            name = program_name(word).lower()
            if option in CHANGES_FOLDER and not (option == "-C" and starter == "node"):
                folder = value or next(remaining, "")
                if folder and not folder.startswith("-"):
                    yield NeededPath(folder, has_shell)
                return
            if option in _TAKES_A_VALUE:
                value = value or next(remaining, "")
                if value and (option == "--project" or (option == "--from" and value.startswith("."))):
                    yield NeededPath(value, has_shell)
            elif _RUNS_NO_FILE.fullmatch(word):
                if starter not in SHELLS:
                    break
                if word.endswith("c"):
                    starter, has_shell = "", True
            elif not word.startswith("-") and "=" not in word:
                if _is_path(word, starter):
                    yield NeededPath(word, has_shell)
                if not (INTERPRETER.fullmatch(name) or name in SHELLS | _FETCHERS | _RUNNERS):
                    break
                if not (name in ("run", "exec") and starter in _FETCHERS):
                    starter = name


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
