"""What a repository's history holds that its checkout may no longer show. Safe in any repository."""

import os
from collections.abc import Container, Iterable, Iterator, Sequence

from kilnfmt.trees.git import GitError, bounded

_SECONDS, _LISTING_BYTES = 120, 64 * 1024 * 1024
# During a pull, HEAD moves only after the hooks have run.
_EVERY_BRANCH = ("--ignore-missing", "HEAD", "FETCH_HEAD", "--branches", "--remotes")
_MOST_TIPS = 200
# These overrule each setting that could leave a change out, or start a program.
_EVERY_CHANGE = (
    *("-c", "log.diffMerges=separate", "-c", "log.follow=false", "log", "--full-history", "-m", "--root"),
    *("--raw", "--no-abbrev", "--no-renames", "--format=", "--no-color", "--no-show-signature"),
    *("--no-ext-diff", "--no-textconv"),
)


def first_commit(top: str) -> str | None:
    """Where the line of first parents starts. In a shallow clone, that is where it was cut."""
    return (
        _git(top, "rev-list", "--max-parents=0", "--first-parent", "--ignore-missing", "HEAD", "--").strip()
        or None
    )


def branch_tips(top: str) -> list[str]:
    return _git(top, "rev-list", "--no-walk", *_EVERY_BRANCH, "--").split()


def files_ever_in(
    top: str, folders: Iterable[str], searched: Sequence[str], known: Container[str], most_bytes: int
) -> Iterator[tuple[str, bytes]]:
    """The object id and content of each file that these folders have held on any branch.

    Left out are the history of the `searched` commits, the `known` objects, and larger files.
    """
    # `rev-list --objects` names each object once, so a later commit could hide one by moving it.
    commits = (*_EVERY_BRANCH, "--not", *searched[:_MOST_TIPS])
    listing = _git(top, *_EVERY_CHANGE, *commits, "--", *(f":(literal){folder}" for folder in folders))
    changes = (line.split()[1:4] for line in listing.split("\n") if line.startswith(":"))
    for oid in dict.fromkeys(oid for mode, _, oid in changes if mode.startswith("100")):
        if oid not in known and int(_git(top, "cat-file", "-s", oid)) <= most_bytes:
            yield oid, os.fsencode(_git(top, "cat-file", "blob", oid))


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
