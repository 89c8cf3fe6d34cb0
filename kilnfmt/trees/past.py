"""What a repository's history holds that its checkout may no longer show. Safe in any repository."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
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
    return _files_in(top, folder_name, commits, set() if searched else _folders_of_tasks(top, folder_name))


def files_on_this_branch(top: str, folder_name: str) -> list[PastFile]:
    """The same, for the whole history of HEAD alone."""
    return _files_in(top, folder_name, ("--ignore-missing", "HEAD"), _folders_of_tasks(top, folder_name))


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


def _files_in(top: str, folder_name: str, commits: Sequence[str], avoided: set[str]) -> list[PastFile]:
    # `rev-list --objects` names each object once, so a later commit could hide one by moving it.
    places = _patterns_around(top, folder_name, commits, avoided) if avoided else [_anywhere("", folder_name)]
    listing = _git(top, *_EVERY_CHANGE, *commits, "--", *places)
    changes = re.findall(r":\d+ 100\d+ \w+ (\w+) \w+\0([^\0]*)\0", listing)
    return [PastFile(path, oid) for oid, path in dict.fromkeys(changes)]


def _folders_of_tasks(top: str, folder_name: str) -> set[str]:
    """A host may commit each of 50,000 runs by itself, and git would compare all of them for each commit."""
    sizes, needed = Counter[str](), set()
    for path in _git(top, "ls-files", "-z", "--", ":(glob)**/tasks/**").split("\0")[:-1]:
        folder = join(f"/{path}".partition("/tasks/")[0][1:], "tasks")
        sizes[folder] += "/runs/" in path
        if parent(folder_name) in path or not folder.isprintable():
            needed.add(folder)
    return {folder for folder, size in sizes.items() if size >= _MANY_RUNS} - needed


def _patterns_around(top: str, folder_name: str, commits: Sequence[str], avoided: set[str]) -> list[str]:
    """Git reads even the folders that it is told to exclude. So it is given all the others instead."""
    above = set()
    for folder in avoided:
        while (folder := parent(folder)) not in above:
            above.add(folder)
    history, patterns = _git(top, "rev-list", *commits, "--").split(), []
    for folder in sorted(above):
        patterns.append(f":(literal){join(folder, folder_name)}")
        others = _subfolders_ever_in(top, folder, history) - above - avoided
        patterns += (_anywhere(other, folder_name) for other in sorted(others))
    return patterns


def _subfolders_ever_in(top: str, folder: str, commits: Sequence[str]) -> set[str]:
    asked = "".join(f"{commit}:{folder}\n" for commit in commits)
    answers = _git(top, "cat-file", "--buffer", "--batch-check=%(objecttype) %(objectname)", stdin=asked)
    empty = _git(top, "hash-object", "-t", "tree", "--stdin").strip()
    versions = [empty, *dict.fromkeys(re.findall(r"(?m)^tree (\w+)$", answers))]
    steps = "".join(f"{before} {after}\n" for before, after in pairwise(versions))
    changes = _git(top, "diff-tree", "--stdin", "--no-renames", "-z", stdin=steps)
    return {join(folder, name) for name in re.findall(r":\d+ 040000 \w+ \w+ \w+\0([^\0]*)\0", changes)}


def _anywhere(below: str, folder_name: str) -> str:
    escaped = re.sub(r"[][*?\\]", r"\\\g<0>", below)
    return f":(glob){join(escaped, '**')}/{folder_name}/**"


def commit_that_added(top: str, path: str) -> str | None:
    return _git(top, "rev-list", "--max-count=1", *_EVERY_BRANCH, "--", f":(literal){path}").strip() or None


def _git(top: str, *arguments: str, stdin: str = "") -> str:
    try:
        return bounded(top, arguments, _SECONDS, _LISTING_BYTES, stdin=os.fsencode(stdin))
    except GitError as error:
        raise _unsearchable(top, error.message) from None


def _unsearchable(top: str, cause: str) -> GitError:
    return GitError(
        f"cannot search the history of {top} for signed files, so no signature approves: {cause}",
        "in a partial clone, `git log --all -p -- '*.kilnfmt/*'` fetches what is lacking",
    )
