"""Open a SOURCE argument as a tree: a folder, a file, a zip, a git URL or a commit.

Jobs call `formats.discovery.open_source`, which adds what only the formats know.
"""

import os
import shlex
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import Tree, is_within, join
from kilnfmt.trees.checkouts import checkout_around, place_in_checkout
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.remote import (
    commit_here,
    commits_behind,
    fetched,
    folder_at,
    is_url,
    ref_here,
    without_credentials,
)


class OpenSource(NamedTuple):
    name: str
    """The argument, fit to be shown: a URL has lost its credentials."""
    tree: Tree
    """For a zip or a URL its `root` is None, so that no approval applies."""
    scope: str = ""
    """The path inside the tree that was named; "" for all of it."""
    base: Tree | None = None
    """The same paths at an earlier commit, if one was asked for."""
    is_commit: bool = False
    """Whether it is a commit of the current repository. Approvals apply, but it is no folder."""
    warnings: tuple[str, ...] = ()
    """Why this may not be what was meant."""

    @property
    def is_local(self) -> bool:
        return self.tree.root is not None and not self.is_commit


@contextmanager
def open_source(
    source: str,
    locate: Callable[[str], tuple[str, str]],
    *,
    base: str | None = None,
    not_wrappers: Collection[str] = (),
    or_ref: bool = False,
) -> Iterator[OpenSource]:
    """`locate` splits a path on disk into the folder to open and the scope within it.

    With `or_ref`, what is neither a path nor a URL is looked up in the current repository.
    """
    is_path = os.path.lexists(source)
    may_be_ref = or_ref and not is_path
    if may_be_ref:
        _refuse_path_in_commit(source)
    if (is_url(source) and not is_path) or is_bare_repository(source):
        with fetched(os.path.abspath(source) if os.path.isdir(source) else source, base) as (tree, earlier):
            yield OpenSource(without_credentials(source), tree, base=earlier)
    elif _is_zip(source):
        from kilnfmt.trees.archive import open_zip

        if base is not None:
            raise KilnfmtError(f"{source} is a zip, which has no history", "leave out --base, or give a URL")
        with open_zip(source, not_wrappers=not_wrappers) as archive:
            yield OpenSource(source, archive)
    elif may_be_ref and source and (trees := commit_here(source, base)):
        yield OpenSource(source, trees[0], base=trees[1], is_commit=True, warnings=_if_behind(source, base))
    else:
        yield _open_path(source, locate, base, or_ref)


def _open_path(
    source: str, locate: Callable[[str], tuple[str, str]], base: str | None, or_ref: bool
) -> OpenSource:
    if os.path.exists(source) and not (os.path.isdir(source) or os.path.isfile(source)):
        raise KilnfmtError(f"{source} is a pipe or a device", "give a folder, a zip file or a git URL")
    root, scope = locate(source)
    warnings = _if_also_ref(source) if or_ref else ()
    if base is None:
        return OpenSource(source, FolderTree(root, confined=True), scope, warnings=warnings)
    earlier = folder_at(root, base)
    earlier.root = root
    return OpenSource(source, _InCheckout(root), scope, earlier, warnings=warnings)


class _InCheckout(FolderTree):
    """A confined folder, from which `..` leads to the rest of its checkout, as it does in a commit.

    A project's tools and servers may run code that lies there.
    """

    def __init__(self, root: str) -> None:
        super().__init__(root, confined=True)
        self._inside = place_in_checkout(os.path.realpath(root))
        self._checkout = FolderTree(checkout_around(os.path.realpath(root)) or root, confined=True)

    def entries(self, folder: str) -> dict[str, str]:
        if not is_within(folder, ".."):
            return super().entries(folder)
        return self._checkout.entries(join(self._inside, folder))

    def read(self, path: str) -> bytes:
        if not is_within(path, ".."):
            return super().read(path)
        return self._checkout.read(join(self._inside, path))


def _refuse_path_in_commit(source: str) -> None:
    """Git's REV:PATH looks like ssh's HOST:PATH, and must not send a branch's name out as a host."""
    ref, colon, path = source.partition(":")
    if ref and colon and not path.startswith(("//", ":")) and ref_here(ref):
        hint = f"`kilnfmt review {shlex.quote(ref)}` reads all of it; for such a host, give an ssh:// URL"
        raise KilnfmtError(f"{source} names a path in the commit {ref}, which cannot be read alone", hint)


def _if_behind(ref: str, base: str | None) -> tuple[str, ...]:
    if base is None or not (count := commits_behind(ref, base)):
        return ()
    command = shlex.join(["kilnfmt", "review", ref, "--base", f"{base}...{ref}"])
    lacks = f"{ref} lacks {count:,} of the commits of {base}, so their changes are shown as undone by it."
    return (f"{lacks} To compare from the merge base: {command}",)


def _if_also_ref(path: str) -> tuple[str, ...]:
    ref = ref_here(path)
    if not ref:
        return ()
    return (f"{path} is both a path and a ref, and the path was read. For the ref, give {ref}",)


def is_bare_repository(path: str) -> bool:
    """Anything else in the folder means that it is to be read as files, which hides nothing."""
    try:
        names = set(os.listdir(path))
    except OSError:
        return False
    usual = {"branches", "config", "description", "hooks", "info", "logs", "packed-refs", "FETCH_HEAD"}
    usual |= {"reftable", "shallow", "worktrees", "ORIG_HEAD", "gc.log", "git-daemon-export-ok"}
    return path.rstrip("/\\").endswith(".git") and names - usual == {"HEAD", "objects", "refs"}


def _is_zip(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as stream:
            return path.lower().endswith(".zip") or stream.read(4) == b"PK\x03\x04"
    except OSError as error:
        raise KilnfmtError(f"cannot read {path}: {error.strerror}", "check its permissions") from None
