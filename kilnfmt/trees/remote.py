"""Read the history of a repository from elsewhere: no checkout, no submodules, none of its programs."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import Tree, is_within, join, relative
from kilnfmt.trees.checkouts import checkout_around
from kilnfmt.trees.git import GitError, OtherOwner, bounded, plumbing, resolve_commit
from kilnfmt.trees.objects import commit_tree

# Enough for gigabytes on a slow line; a server that only trickles must not hold a CI job for hours.
FETCH_SECONDS = 600
# Finding a commit takes milliseconds, unless a received .git has a named pipe in place of a file.
LOOKUP_SECONDS = 5
# Folders that repeat each other let a few kilobytes list a billion files. This is about half a million.
LISTING_BYTES = 128 * 1024 * 1024
LISTING_SECONDS = 30

_PROTOCOLS = ("https", "http", "ssh", "git", "file")
_URL = re.compile(r"(?P<scheme>[A-Za-z][\w+.-]*)://|(?P<helper>[\w+.-]*)::|(?:[^/\\@:]+@)?[^/\\@:]{2,}:")


def is_url(source: str) -> bool:
    return source.startswith("-") or _URL.match(source) is not None


def without_credentials(text: str) -> str:
    """A report gets passed around, and a URL may hold a token."""
    return re.sub(r"(?i)\b(https?://)[^/\s]*@", r"\1", text)


@contextmanager
def fetched(source: str, base: str | None = None) -> Iterator[tuple[Tree, Tree | None]]:
    """The files at `URL` or `URL#REF`, and those at the ref `base` of the same repository."""
    url, _, ref = source.partition("#")
    _refuse_programs(url)
    with TemporaryDirectory(prefix="kilnfmt-", ignore_cleanup_errors=True) as scratch:
        # The tip alone is enough, and much quicker, unless a ref has to be found.
        folder = os.path.join(scratch, "tip")
        if ref or base is not None or not _clone_tip(url, folder):
            folder = os.path.join(scratch, "history")
            _clone(url, folder)
        tree = _tree_at(url, folder, ref or _default_branch(url, folder))
        yield tree, None if base is None else _tree_at(url, folder, base)


def folder_at(folder: str, ref: str) -> Tree:
    """What `folder` held at a commit of the checkout that it lies in, which may be a received one.

    `A...B` is the last commit that the two have in common.
    """
    try:
        inside = _git(folder, LOOKUP_SECONDS, "rev-parse", "--show-prefix").removesuffix("\n")
    except GitError as error:
        message = f"cannot find {ref!r} for {folder}: {error.message}"
        raise GitError(message, error.hint or "--base needs a git checkout or a git URL") from None
    try:
        if "..." in ref:
            ends = (end or "HEAD" for end in ref.split("...", 1))
            commit = _git(folder, LISTING_SECONDS, "merge-base", "--end-of-options", *ends).strip()
        else:
            commit = _commit(folder, ref)
    except GitError as error:
        hint = error.hint or "give a branch, a tag or a commit id; a shallow clone may need `git fetch`"
        cause = "" if "single revision" in error.message else f": {error.message}"
        raise GitError(f"{ref!r} names no commit in {folder}{cause}", hint) from None
    return _listed(folder, commit).below(inside.removesuffix("/"))


def commit_here(ref: str, base: str | None) -> tuple[Tree, Tree | None] | None:
    """All files of the current repository at `ref` and at `base`. None if there is no repository."""
    try:
        top = os.path.abspath(_git(".", LOOKUP_SECONDS, "rev-parse", "--show-cdup").removesuffix("\n"))
    except OtherOwner:
        raise
    except GitError:
        return None
    try:
        _commit(top, ref)
    except GitError as error:
        hint = "check its spelling; a remote's branch needs `git fetch` first, and is called REMOTE/BRANCH"
        message = f"{ref} does not exist, and is no branch, tag or commit of {top}"
        raise GitError(message, error.hint or hint) from None
    return _listed(top, ref), None if base is None else folder_at(top, base)


def ref_here(name: str) -> str | None:
    """If `name` is a commit of the current repository, a spelling of it that is unlikely to be a path."""
    if name.startswith((".", "/")) or checkout_around(".") is None:
        return None
    try:
        commit = _commit(".", name)
        full = _git(
            ".", LOOKUP_SECONDS, "rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name
        )
    except GitError:
        return None
    return full.strip() or commit


def commits_behind(ref: str, base: str) -> int:
    """How many commits of the current repository `base` has that `ref` lacks."""
    if "..." in base:
        return 0
    return int(
        _git(".", LISTING_SECONDS, "rev-list", "--count", _commit(".", base), f"^{_commit('.', ref)}", "--")
    )


def _commit(folder: str, ref: str) -> str:
    return _git(
        folder, LOOKUP_SECONDS, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"
    ).strip()


def gitlinks_in(listing: str) -> dict[str, str]:
    """The commit of each submodule by its path, from the -z output of `ls-tree` or of `ls-files --stage`."""
    found = re.findall(r"\x00160000 (?:commit )?(\w+)[^\t]*\t([^\x00]*)", f"\0{listing}")
    return {path: commit for commit, path in found}


class CommitFolder(Tree):
    """One folder of a commit."""

    def __init__(self, whole: Tree, gitlinks: dict[str, str], folder: str = "") -> None:
        self._whole = whole
        self._folder = folder
        self.gitlinks = gitlinks
        """The commit of each submodule, by its path."""

    def below(self, folder: str) -> "CommitFolder":
        links = {relative(path, folder): c for path, c in self.gitlinks.items() if is_within(path, folder)}
        return CommitFolder(self._whole, links, join(self._folder, folder))

    def entries(self, folder: str) -> dict[str, str]:
        return self._whole.entries(join(self._folder, folder).removesuffix("/"))

    def read(self, path: str) -> bytes:
        return self._whole.read(join(self._folder, path))

    def mode_of(self, path: str) -> int | None:
        return self._whole.mode_of(join(self._folder, path))

    def prefetch(self, paths: list[str]) -> None:
        self._whole.prefetch([join(self._folder, path) for path in paths])


def _refuse_programs(url: str) -> None:
    shown = without_credentials(url)
    match = _URL.match(url)
    hint = "give an https://, ssh://, git:// or file:// URL, or USER@HOST:PATH"
    if re.match(r"(?:\w+://)?(?:[^/@]*@)?\[?-", url):
        raise KilnfmtError(f"refusing {shown}: git or ssh would take it for an option", hint)
    if match and (match["helper"] is not None or (match["scheme"] or "ssh") not in _PROTOCOLS):
        raise KilnfmtError(f"refusing {shown}: git would start a program to reach it", hint)
    if not url.isprintable():
        raise KilnfmtError(f"refusing {shown}: it holds a control character", hint)


def _clone_tip(url: str, folder: str) -> bool:
    try:
        _clone(url, folder, "--depth=1", "--no-tags")
    except GitError as error:
        if "shallow" in error.message:  # A plain file server cannot cut history short.
            return False
        raise
    return resolve_commit(folder, "HEAD") is not None


def _clone(url: str, folder: str, *options: str) -> None:
    # Named .git, so that git finds it even where safe.bareRepository forbids bare repositories.
    target = os.path.join(folder, ".git")
    inert = ("--bare", "--no-local", "--template=", "--no-recurse-submodules", "--quiet")
    try:
        _git(os.path.dirname(folder), FETCH_SECONDS, "clone", *inert, *options, "--", url, target)
    except GitError as error:
        hint = error.hint or "check the URL, your network and your access; `git ls-remote URL` tries them"
        raise GitError(without_credentials(f"cannot fetch {url}: {error.message}"), hint) from None


def _default_branch(url: str, folder: str) -> str:
    if resolve_commit(folder, "HEAD"):
        return "HEAD"
    branches = os.fsdecode(plumbing(folder, "for-each-ref", "--format=%(refname)", "refs/heads")).split()
    if len(branches) != 1:
        cause = "no default branch" if branches else "no commits"
        raise GitError(f"{without_credentials(url)} has {cause}", "name a branch or a tag: URL#REF")
    return branches[0]


def _tree_at(url: str, folder: str, ref: str) -> Tree:
    commit = resolve_commit(folder, ref) or resolve_commit(folder, ref.removeprefix("origin/"))
    if commit is None:
        message = f"{ref!r} names no commit in {without_credentials(url)}"
        raise GitError(message, "give a branch, a tag or a commit id")
    tree = _listed(folder, commit)
    tree.root = None  # The scratch folder is no checkout, so no approval applies to it.
    return tree


def _listed(folder: str, ref: str) -> CommitFolder:
    """The listing is tried under bounds before it is loaded."""
    listing = _git(folder, LISTING_SECONDS, "ls-tree", "-r", "-z", "--full-tree", "--", ref)
    tree = CommitFolder(commit_tree(folder, ref), gitlinks_in(listing))
    tree.root = folder
    return tree


def _git(folder: str, seconds: float, *arguments: str) -> str:
    return bounded(folder, arguments, seconds, LISTING_BYTES, _PROTOCOLS if arguments[0] == "clone" else ())
