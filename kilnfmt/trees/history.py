"""What a repository's history holds, and what it lacks. Safe in any repository."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from kilnfmt import limits
from kilnfmt.trees.base import TooLarge, Unreadable, join, parent
from kilnfmt.trees.checkouts import checkout_around, common_folder, pointer
from kilnfmt.trees.git import GitError, bounded, plumbing, resolve_commit, split_paths
from kilnfmt.trees.objects import Blobs

_SECONDS = 120
_LISTING_BYTES = 64 * 1024 * 1024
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

_MOST_COMMITS = 2_000

_SHA1_DIGITS = 40


class PastFile(NamedTuple):
    path: str
    oid: str


def first_commit(top: str) -> str | None:
    """Where the line of first parents starts. In a shallow clone, that is where it was cut."""
    commit = _git(top, "rev-list", "--max-parents=0", "--first-parent", "--ignore-missing", "HEAD", "--")
    return commit.strip() or None


def branch_tips(top: str) -> list[str]:
    return _git(top, "rev-list", "--no-walk", *_EVERY_BRANCH, "--").split()


def is_shallow(top: str) -> bool:
    return bool(pointer(common_folder(top), "shallow"))


def files_on_any_branch(top: str, folder_name: str, searched: Sequence[str]) -> list[PastFile]:
    """Each file that a folder of this name has ever held, wherever in the repository that folder lay.

    The history of the `searched` commits is left out.
    """
    commits = (*_EVERY_BRANCH, "--not", *searched[:_MOST_TIPS])
    return _files_in_history(
        top, folder_name, commits, set() if searched else _folders_of_tasks(top, folder_name)
    )


def files_on_this_branch(top: str, folder_name: str) -> list[PastFile]:
    """The same, for the whole history of HEAD alone."""
    return _files_in_history(
        top, folder_name, ("--ignore-missing", "HEAD"), _folders_of_tasks(top, folder_name)
    )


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


def _files_in_history(
    top: str, folder_name: str, commits: Sequence[str], avoided: set[str]
) -> list[PastFile]:
    # `rev-list --objects` names each object once, so a later commit could hide one by moving it.
    places = _patterns_around(top, folder_name, commits, avoided) if avoided else [_anywhere("", folder_name)]
    listing = _git(top, *_EVERY_CHANGE, *commits, "--", *places)
    changes = re.findall(r":\d+ 100\d+ \w+ (\w+) \w+\0([^\0]*)\0", listing)
    return [PastFile(path, oid) for oid, path in dict.fromkeys(changes)]


def _folders_of_tasks(top: str, folder_name: str) -> set[str]:
    """A host may commit each of 50,000 runs by itself, and git would compare all of them for each commit."""
    sizes = Counter[str]()
    needed = set()
    for path in _git(top, "ls-files", "-z", "--", ":(glob)**/tasks/**").split("\0")[:-1]:
        folder = join(f"/{path}".partition("/tasks/")[0][1:], "tasks")
        if "/runs/" in path:
            sizes[folder] += 1
        if parent(folder_name) in path or not folder.isprintable():
            needed.add(folder)
    return {folder for folder, size in sizes.items() if size >= _MANY_RUNS} - needed


def _patterns_around(top: str, folder_name: str, commits: Sequence[str], avoided: set[str]) -> list[str]:
    """Git reads even the folders that it is told to exclude. So it is given all the others instead."""
    above = set()
    for folder in avoided:
        while (folder := parent(folder)) not in above:
            above.add(folder)
    history = _git(top, "rev-list", *commits, "--").split()
    patterns = []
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
        raise _unsearchable(top, error.message, error.hint) from None


def _unsearchable(top: str, cause: str, hint: str = "") -> GitError:
    return GitError(
        f"cannot search the history of {top} for signed files, so no signature approves: {cause}",
        hint or "in a partial clone, `git log --all -p -- '*.kilnfmt/*'` fetches what is lacking",
    )


def versions_of(root: str, path: str) -> Iterator[bytes]:
    """What each commit that has changed a file made of it, the oldest first."""
    only = f":(literal){path.replace(os.sep, '/')}"
    with suppress(GitError):
        listed = plumbing(root, "rev-list", "--reverse", f"--max-count={_MOST_COMMITS}", "HEAD", "--", only)
        for commit in listed.decode().split():
            with suppress(GitError):
                yield plumbing(root, "cat-file", "blob", f"{commit}:./{path}")


def uncommitted(folder: str, passed_over: Collection[str]) -> list[str]:
    """The files in `folder` that HEAD does not hold as they are. Outside a checkout, that is all of them.

    It compares by itself, since `git status` runs the filters that a repository's config names.
    """
    ids = _ids_in_head(folder)
    return [path for path in _files_on_disk(folder, passed_over) if not _is_among(path, ids)]


def _ids_in_head(folder: str) -> set[str]:
    above, name = os.path.split(folder)
    if checkout_around(above) is None or resolve_commit(above, "HEAD") is None:
        return set()
    listed = plumbing(above, "ls-tree", "-r", "-z", "HEAD", "--", f":(literal){name}")
    return {line.split()[2] for line in split_paths(listed)}


def _files_on_disk(folder: str, passed_over: Collection[str]) -> Iterator[str]:
    """Deleting a link loses nothing of what it leads to, so links are left out."""
    pending = [] if os.path.islink(folder) else [folder]
    while pending:
        for entry in sorted(os.scandir(pending.pop()), key=lambda entry: entry.name):
            if entry.name in passed_over:
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append(entry.path)
            elif entry.is_file(follow_symlinks=False):
                yield entry.path


def _is_among(path: str, ids: set[str]) -> bool:
    if not ids or not os.access(path, os.R_OK):
        return False
    algorithm = "sha1" if len(next(iter(ids))) == _SHA1_DIGITS else "sha256"
    size = os.path.getsize(path)
    with open(path, "rb") as stream:
        if _blob_id(algorithm, size, iter(lambda: stream.read(1 << 20), b"")) in ids:
            return True
        stream.seek(0)
        content = stream.read(limits.FILE_BYTES)
    if size > limits.FILE_BYTES or b"\0" in content:
        return False
    # Git may have checked text out with other line ends than it stores.
    stored = content.replace(b"\r\n", b"\n")
    return _blob_id(algorithm, len(stored), [stored]) in ids


def _blob_id(algorithm: str, size: int, pieces: Iterable[bytes]) -> str:
    digest = hashlib.new(algorithm, b"blob %d\0" % size, usedforsecurity=False)
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()
