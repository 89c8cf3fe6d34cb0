"""The one place that starts git, and the questions that any repository can safely be asked.

GitPython serves only the user's own repository. It ignores the temporary index of `git commit -a`, and
importing it costs more than a commit hook's whole read of the repository.
"""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from threading import Thread
from typing import Any

from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.programs import find_program

# A repository's own config may name programs. These settings keep git's read-only plumbing from
# starting any of them, and make an object id mean that object.
_INERT = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", "--no-replace-objects")
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
# Set by git for a hook. They would turn every command here towards the user's own repository.
_OWN_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


class GitError(KilnfmtError):
    """Git is missing, or refused."""


class OtherOwner(GitError):
    """Git refuses a repository that another user owns. That is no answer to what it was asked."""


def failure(message: str, said: str, hint: str = "") -> GitError:
    """If git has `said` that another user owns the repository, no other advice helps before its own."""
    if remedy := re.search(r"git config --global --add safe\.directory .*", said):
        return OtherOwner(message.partition("\n")[0], f"if you trust its owner, run: {remedy[0]}")
    return GitError(message, hint)


def plumbing(folder: str, *arguments: str, stdin: bytes = b"", fetch_missing: bool = False) -> bytes:
    """Run a read-only git command in `folder` and return its output.

    A partial clone fetches missing objects through programs that its config names, so that stays
    off unless the caller, knowing that the repository is the user's own, sets `fetch_missing`.
    """
    environment = os.environ | {"GIT_OPTIONAL_LOCKS": "0"}
    if not fetch_missing:
        environment |= _OFFLINE
    with _start(folder, [*_INERT, *arguments], environment, stdin=PIPE, stdout=PIPE, stderr=PIPE) as git:
        output, errors = git.communicate(stdin)
    if git.returncode:
        said = os.fsdecode(errors).strip().removeprefix("fatal: ")
        raise failure(f"git {arguments[0]} failed in {folder}: {said or f'exit {git.returncode}'}", said)
    return output


def streamed(folder: str, *arguments: str, piece_bytes: int) -> Iterator[bytes]:
    """As `plumbing`, for output that is too large to hold."""
    with _start(folder, [*_INERT, *arguments], os.environ | _OFFLINE, stdout=PIPE, stderr=DEVNULL) as git:
        assert git.stdout is not None
        while piece := git.stdout.read(piece_bytes):
            yield piece
    if git.returncode:
        raise GitError(f"git {arguments[0]} failed in {folder}: exit {git.returncode}", "run `git fsck`")


def bounded(
    folder: str,
    arguments: Sequence[str],
    seconds: float,
    most_bytes: int,
    protocols: Sequence[str] = (),
    *,
    stdin: bytes = b"",
    answers: Sequence[int] = (0,),
) -> str:
    """Run git on a repository from elsewhere, which may have been made to hang it or to flood its reader.

    `answers` are the exit statuses that are no failure.
    """
    from tempfile import TemporaryFile

    environment = {name: value for name, value in os.environ.items() if name not in _OWN_REPOSITORY}
    environment |= _OFFLINE | {"LC_ALL": "C", "GIT_ALLOW_PROTOCOL": ":".join(protocols) or "none"}
    if not (sys.stdin and sys.stdin.isatty()):
        environment["GIT_TERMINAL_PROMPT"] = "0"
    with TemporaryFile() as given, TemporaryFile() as errors:
        given.write(stdin)
        given.seek(0)
        git = _start(folder, [*_INERT, *arguments], environment, stdin=given, stdout=PIPE, stderr=errors)
        output = _finish(git, seconds, most_bytes)
        if git.returncode not in answers:
            errors.seek(0)
            said = os.fsdecode(errors.read(1 << 14)).strip()
            lines = said[:4096].partition("\n\n")[0].partition("\nTo add an exception")[0].splitlines()[:4]
            cause = "; ".join(line.removeprefix("fatal: ") for line in lines)
            raise failure(cause or f"exit {git.returncode}", said)
    return os.fsdecode(output)


def configured(root: str, *arguments: str, env: Mapping[str, str] | None = None) -> tuple[int, str, str]:
    """Run git in the user's own repository, obeying its settings. Gives the status, stdout and stderr."""
    program = _program(root)
    if "git" not in sys.modules:
        _import_gitpython(program)
    from git import Git

    return Git(root).execute([program, *arguments], with_extended_output=True, with_exceptions=False, env=env)


def _import_gitpython(program: str) -> None:
    """The import starts git, by its bare name unless this variable gives a path."""
    name = "GIT_PYTHON_GIT_EXECUTABLE"
    is_set = name in os.environ
    os.environ.setdefault(name, program)
    try:
        __import__("git")
    finally:
        if not is_set:
            os.environ.pop(name, None)


def attended(root: str, *arguments: str, env: Mapping[str, str]) -> int:
    """The same, but at the user's terminal, where git may print and open an editor."""
    with _start(root, arguments, os.environ | dict(env)) as git:
        return git.wait()


def _start(
    folder: str, arguments: Sequence[str], environment: Mapping[str, str], **streams: Any
) -> Popen[bytes]:
    try:
        return Popen([_program(folder), *arguments], cwd=folder, env=environment, **streams)
    except OSError as error:
        raise GitError(f"cannot run git in {folder}: {error.strerror}", "put git on PATH") from error


def _program(folder: str) -> str:
    if (path := find_program("git", folder)) is None:
        raise GitError(
            f"cannot run git in {folder}: it is not on PATH, outside the checkout", "put git on PATH"
        )
    return path


def checkout_root(path: str) -> str:
    """The top folder of the git checkout that holds `path`."""
    # In a hook GIT_DIR may be set, and git then takes whichever folder it starts in for the top.
    folder = os.getcwd() if "GIT_DIR" in os.environ else os.path.abspath(path)
    while not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    try:
        return os.path.abspath(os.fsdecode(plumbing(folder, "rev-parse", "--show-toplevel")[:-1]))
    except GitError as error:
        if error.hint:
            raise
        raise GitError(error.message, "run this inside a git checkout, or make one with `git init`") from None


def resolve_commit(root: str, ref: str) -> str | None:
    """The id of the commit that `ref` names, or None. HEAD names none before the first commit."""
    try:
        found = plumbing(root, "rev-parse", "--quiet", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    except OtherOwner:
        raise
    except GitError:
        return None
    return found.decode().strip()


def split_paths(output: bytes) -> list[str]:
    """Split the output of a command that was given -z."""
    return os.fsdecode(output).split("\0")[:-1]


def _finish(git: Popen[bytes], seconds: float, most_bytes: int) -> bytes:
    """Git's output, if it ends within the bounds on time and size."""
    assert git.stdout is not None
    hint = "review a copy of the files without their .git folder"
    # Read in a thread, since a program that git has started may keep the pipe open after git is killed.
    output = bytearray()
    stream = git.stdout

    def drain() -> None:
        with stream:
            while len(output) <= most_bytes and (more := os.read(stream.fileno(), 1 << 20)):
                output.extend(more)

    reader = Thread(target=drain, daemon=True)
    try:
        reader.start()
        git.wait(seconds)
        reader.join(5)
    except TimeoutExpired:
        raise GitError(f"git gave no answer in {seconds} seconds", hint) from None
    finally:
        git.kill()
        git.wait()
    if len(output) > most_bytes:
        raise GitError(f"the commit lists too many files: over {most_bytes >> 20} MiB of names", hint)
    return bytes(output)
