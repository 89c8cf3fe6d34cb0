"""What a repository's history holds that its checkout may no longer show. Safe in any repository."""

import os
from collections.abc import Container, Iterator, Sequence

from kilnfmt.trees.git import GitError, bounded

_SECONDS, _LISTING_BYTES = 120, 64 * 1024 * 1024
# During a pull, HEAD moves only after the hooks have run.
_EVERY_BRANCH = ("--ignore-missing", "HEAD", "FETCH_HEAD", "--branches", "--remotes")
_MOST_TIPS = 200


def first_commit(top: str) -> str | None:
    """Where the line of first parents starts. In a shallow clone, that is where it was cut."""
    return (
        _git(top, "rev-list", "--max-parents=0", "--first-parent", "--ignore-missing", "HEAD", "--").strip()
        or None
    )


def branch_tips(top: str) -> list[str]:
    return _git(top, "rev-list", "--no-walk", *_EVERY_BRANCH, "--").split()


def files_ever_in(
    top: str, folder: str, searched: Sequence[str], known: Container[str], most_bytes: int
) -> Iterator[tuple[str, str, bytes]]:
    """The object id, path and content of each file that `folder` has held on any branch.

    Left out are the history of the `searched` commits, the `known` objects, and larger files.
    """
    limits = ("--full-history", f"--filter=blob:limit={most_bytes + 1}", "--not", *searched[:_MOST_TIPS])
    listing = _git(top, "rev-list", "--objects", *_EVERY_BRANCH, *limits, "--", f":(literal){folder}")
    for oid, _, path in (line.partition(" ") for line in listing.split("\n")):
        if (
            path.rpartition("/")[0] == folder
            and oid not in known
            and _git(top, "cat-file", "-t", oid) == "blob\n"
        ):
            yield oid, path, os.fsencode(_git(top, "cat-file", "blob", oid))


def commit_that_added(top: str, path: str) -> str | None:
    return _git(top, "rev-list", "--max-count=1", *_EVERY_BRANCH, "--", f":(literal){path}").strip() or None


def _git(top: str, *arguments: str) -> str:
    try:
        return bounded(top, arguments, _SECONDS, _LISTING_BYTES)
    except GitError as error:
        hint = "in a partial clone, `git log --all -p -- '*.kilnfmt/revocations/*'` fetches what is lacking"
        raise GitError(
            f"cannot search the history of {top} for revocations, so no signature approves: {error.message}",
            hint,
        ) from None
