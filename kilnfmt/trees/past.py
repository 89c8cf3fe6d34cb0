"""What a repository's history holds that its checkout may no longer show. Safe in any repository."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kilnfmt.trees.base import TooLarge, Unreadable, join, parent
from kilnfmt.trees.blobs import Blobs
from kilnfmt.trees.checkouts import common_folder, pointer
from kilnfmt.trees.git import GitError, bounded

_SECONDS, _LISTING_BYTES = 120, 64 * 1024 * 1024
# During a pull, HEAD moves only after the hooks have run.
_EVERY_BRANCH = ("--ignore-missing", "HEAD", "FETCH_HEAD", "--branches", "--remotes")
_MOST_TIPS = 200
_MANY_RUNS = 1_000
# These overrule each setting that could leave a change out, or start a program.
_EVERY_CHANGE = (
    *("-c", "log.diffMerges=separate", "-c", "log.follow=false", "log", "--full-history", "-m", "--root"),
    *("--raw", "--no-abbrev", "--no-renames", "--format=", "--no-color", "--no-show-signature"),
    *("--no-ext-diff", "--no-textconv", "--no-relative", "-z"),
)


class PastFile(NamedTuple):
    path: str
    oid: str


def first_commit(top: str) -> str | None:
    """Where the line of first parents starts. In a shallow clone, that is where it was cut."""
    return (
        _git(top, "rev-list", "--max-parents=0", "--first-parent", "--ignore-missing", "HEAD", "--").strip()
        or None
    )


def branch_tips(top: str) -> list[str]:
    return _git(top, "rev-list", "--no-walk", *_EVERY_BRANCH, "--").split()


def is_shallow(top: str) -> bool:
    return bool(pointer(common_folder(top), "shallow"))


def files_on_any_branch(top: str, folder_name: str, searched: Sequence[str]) -> list[PastFile]:
    """Each file that a folder of this name has ever held, wherever in the repository that folder lay.

    The history of the `searched` commits is left out.
    """
    commits = (*_EVERY_BRANCH, "--not", *searched[:_MOST_TIPS])
    return _files_in(top, folder_name, commits, [] if searched else _folders_of_runs(top, folder_name))


def files_on_this_branch(top: str, folder_name: str) -> list[PastFile]:
    """The same, for the whole history of HEAD alone."""
    return _files_in(top, folder_name, ("--ignore-missing", "HEAD"), _folders_of_runs(top, folder_name))


def contents_of(top: str, files: Sequence[PastFile], most_bytes: int) -> Iterator[tuple[PastFile, bytes]]:
    """Larger files are left out."""
    blobs = Blobs(top, fetch_missing=False)
    blobs.expect(file.oid for file in files)
    for file in files:
        try:
            data = blobs.read(file.oid, file.path)
        except TooLarge:
            continue
        except Unreadable as error:
            raise _unsearchable(top, error.message) from None
        if len(data) <= most_bytes:
            yield file, data


def _files_in(top: str, folder_name: str, commits: Sequence[str], left_out: Sequence[str]) -> list[PastFile]:
    # `rev-list --objects` names each object once, so a later commit could hide one by moving it.
    places = [f":(glob)**/{folder_name}/**", *(f":(exclude,literal){folder}" for folder in left_out)]
    listing = _git(top, *_EVERY_CHANGE, *commits, "--", *places)
    changes = re.findall(r":\d+ 100\d+ \w+ (\w+) \w+\0([^\0]*)\0", listing)
    return [PastFile(path, oid) for oid, path in dict.fromkeys(changes)]


def _folders_of_runs(top: str, folder_name: str) -> list[str]:
    """A host may commit each of 50,000 runs by itself, and git would compare all of them for each commit."""
    sizes, needed = Counter[str](), set()
    for path in _git(top, "ls-files", "-z", "--", ":(glob)**/runs/**").split("\0")[:-1]:
        folder = f"/{path}".partition("/runs/")[0][1:]
        sizes[join(folder, "runs")] += 1
        if parent(folder_name) in path:
            needed.add(join(folder, "runs"))
    return [folder for folder, size in sizes.items() if size >= _MANY_RUNS and folder not in needed]


def commit_that_added(top: str, path: str) -> str | None:
    return _git(top, "rev-list", "--max-count=1", *_EVERY_BRANCH, "--", f":(literal){path}").strip() or None


def _git(top: str, *arguments: str) -> str:
    try:
        return bounded(top, arguments, _SECONDS, _LISTING_BYTES)
    except GitError as error:
        raise _unsearchable(top, error.message) from None


def _unsearchable(top: str, cause: str) -> GitError:
    return GitError(
        f"cannot search the history of {top} for signed files, so no signature approves: {cause}",
        "in a partial clone, `git log --all -p -- '*.kilnfmt/*'` fetches what is lacking",
    )
