"""Which files of the checkout a command line names for running.

The folder that a host starts it in is not written down, so each likely one is tried.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from kilnfmt.formats.programs.commands.paths import (
    Locate,
    absolute,
    longest_match,
    may_be_clone,
    named_folders,
    within_clone,
)
from kilnfmt.formats.programs.commands.words import CODE_FILE, INTERPRETER, Command, command_of
from kilnfmt.formats.programs.files import CheckoutFiles, Start, script_file
from kilnfmt.languages.python.imports import files_that_may_run
from kilnfmt.trees.base import basename, join, parent, relative

_MODULE_OPTION = re.compile(r"(?:-[bBdEiIOPqsSuvx]*m|--module=?)([\w.]*)")
_PLAINLY_ABSOLUTE = re.compile(r"[/\\~]|[A-Za-z]:")
# What is found through further folders is no part of a program, but an item of its own.
_FOLDERS_OF_A_PROGRAM = 32


def programs_of(behaviour: Mapping[str, Any], files: CheckoutFiles) -> list[Start]:
    """The server programs that an entry names, as they are found in its author's clone.

    Their folders decide which files their digests cover, so stored approvals depend on this answer.
    """
    if (command := command_of(behaviour)) is None:
        return []
    found = _programs_from(_authors_clone(command, files), command, files)
    for clone in _namesake_clones(command, files):
        known = {start.path for start in found}
        found += (start for start in _programs_from(clone, command, files) if start.path not in known)
    return found


def _programs_from(clone: str | None, command: Command, files: CheckoutFiles) -> list[Start]:
    def locate(folder: str, word: str) -> list[str]:
        path = within_clone(clone, word, files) if clone and _PLAINLY_ABSOLUTE.match(word) else None
        if path is None:
            path = files.resolve(folder, word)
        return [] if path is None else [path]

    folders = named_folders(command, [files.root, files.top], locate, files)
    return list(named_files(command, folders[:_FOLDERS_OF_A_PROGRAM], locate, files))


def _namesake_clones(command: Command, files: CheckoutFiles) -> Iterator[str]:
    """A clone is often named as its package. `/code/depot/server.py` then has two readings. Both count."""
    for word in filter(_PLAINLY_ABSOLUTE.match, command.words):
        if match := longest_match(word, files):
            package, _, rest = relative(match.path, files.top).partition("/")
            is_package = files.exists(join(files.top, f"{package}/__init__.py"))
            if is_package and files.is_file(join(files.top, rest)):
                yield from (match.clone, f"{match.clone}/{package}")


def named_files(
    command: Command, folders: Sequence[str], locate: Locate, files: CheckoutFiles
) -> Iterator[Start]:
    """The scripts that the command names by their paths, and the modules that it names with `-m`."""
    words = command.words
    search = search_path(folders)
    interpreter = ""  # One that has yet to be given its script.
    for index, (word, value) in enumerate(zip(words, command.values, strict=True)):
        if module := module_run_at(words, index):
            yield from _module_starts(f"{module}.__main__", search, files)
        if _MODULE_OPTION.fullmatch(word):
            interpreter = ""
            continue
        given_to = "" if word.startswith("-") else interpreter
        is_command = index == 0 and "/" in word
        for folder in folders:
            for located in locate(folder, value):
                if path := _file_run(located, given_to, is_command, files):
                    yield Start(path, (parent(path), *search), is_python=given_to.startswith("py"))
        name = basename(word.replace("\\", "/"))
        if INTERPRETER.fullmatch(name):
            interpreter = name.lower()
        elif given_to and words[index - 1] not in ("-X", "-W"):
            interpreter = ""


def _file_run(path: str, interpreter: str, is_command: bool, files: CheckoutFiles) -> str | None:
    """The file that a word which leads to `path` runs, if any. `interpreter` is what is given that word."""
    if interpreter:
        return script_file(path, interpreter, files)
    if not files.is_file(path):
        return None
    if is_command or CODE_FILE.fullmatch(path) or files.peek(path).startswith(b"#!"):
        return path
    return None


def search_path(folders: Iterable[str]) -> tuple[str, ...]:
    return tuple(each for folder in folders for each in (folder, join(folder, "src")))


def module_run_at(words: Sequence[str], index: int) -> str | None:
    """The module's name, if the word at `index` is Python's `-m`."""
    option = _MODULE_OPTION.fullmatch(words[index])
    if option is None:
        return None
    name = option[1] or "".join(words[index + 1 : index + 2])
    return name if re.fullmatch(r"\w+(?:\.\w+)*", name) else None


def _module_starts(name: str, search: tuple[str, ...], files: CheckoutFiles) -> Iterator[Start]:
    for folder in search:
        if found := files_that_may_run(name, folder, files):
            yield Start(found[-1], search, tuple(found[:-1]), is_python=True)


def _authors_clone(command: Command, files: CheckoutFiles) -> str | None:
    """Where the checkout lies according to the command's absolute paths, unless that is right here."""
    words = [word for word in command.possible_paths if _PLAINLY_ABSOLUTE.match(word) and absolute(word)]
    if any(files.resolve(files.top, word) is not None for word in words):
        return None
    matches = [match for word in words if (match := longest_match(word, files))]
    if matches:
        # A script says more than a folder, whose name may be as common as `lib`.
        return min(matches, key=lambda match: files.is_folder(match.path)).clone
    return _clone_given_to_interpreter(command)


def _clone_given_to_interpreter(command: Command) -> str | None:
    """As in `node /home/author/shop`, which runs the package at the top of the clone."""
    for before, word in zip(command.words, command.words[1:], strict=False):
        if INTERPRETER.fullmatch(basename(before)) and may_be_clone(word) and not CODE_FILE.fullmatch(word):
            return absolute(word)
    return None
