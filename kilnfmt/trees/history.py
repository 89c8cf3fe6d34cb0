"""The earlier versions of a file that git holds."""

import os
from collections.abc import Iterator
from contextlib import suppress

from kilnfmt.trees.git import GitError, plumbing

_MOST_COMMITS = 2_000


def versions_of(root: str, path: str) -> Iterator[bytes]:
    """What each commit that has changed a file made of it, the oldest first."""
    only = f":(literal){path.replace(os.sep, '/')}"
    with suppress(GitError):
        listed = plumbing(root, "rev-list", "--reverse", f"--max-count={_MOST_COMMITS}", "HEAD", "--", only)
        for commit in listed.decode().split():
            with suppress(GitError):
                yield plumbing(root, "cat-file", "blob", f"{commit}:./{path}")
