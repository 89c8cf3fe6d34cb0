"""The user's own repository: its settings, what git is in the middle of, and merging text by git's rules.

Unlike `git.plumbing`, this obeys the repository's configuration, so never point it at a received folder.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import Tree
from kilnfmt.trees.checkouts import pointer
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.git import GitError, bounded, configured, failure, plumbing, split_paths
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trees.objects import index_tree

# The steps of a rebase that apply a commit and go on without stopping.
_PICK = re.compile(r"(?:p|pick|r|reword|s|squash|f|fixup)(?: -[cC])? ([0-9a-f]+)")
_BOOKKEEPING = ("#", "label ", "update-ref ")

_GET_SETTING = ("config", "-z", "--show-scope", "--path", "--get-all")
_SUBMODULE_MODE = "160000"
MARKER_SIZE = 7


class Setting(NamedTuple):
    scope: str
    """Where it is set: system, global, local, worktree or command."""
    value: str

    @property
    def is_own(self) -> bool:
        """Whether it is surely the user's. A repository's own settings may have come with it."""
        return self.scope in ("system", "global", "command")


def ask(root: str, *arguments: str) -> str | None:
    """Git's answer, or None if it says no by its exit status."""
    status, output, _ = configured(root, *arguments)
    return None if status else output


def run(root: str, *arguments: str, hint: str = "") -> str:
    status, output, said = configured(root, *arguments)
    if status:
        cause = " ".join(said.split("\n\n")[0].replace("fatal: ", "").split()) or f"exit {status}"
        raise failure(f"git {arguments[0]} failed in {root}: {cause}", said, hint)
    return output


def settings(root: str, key: str) -> list[Setting]:
    """Every value of a path setting in git's files. The last one counts. Safe in any repository."""
    try:
        fields = split_paths(plumbing(root, *_GET_SETTING, key))
    except GitError:
        return []
    return [setting for setting in map(Setting, fields[::2], fields[1::2]) if setting.scope != "command"]


def all_settings(root: str, key: str) -> list[Setting]:
    """With those in git's environment. A received repository may include a file that never ends."""
    try:
        fields = bounded(root, (*_GET_SETTING, key), seconds=10, most_bytes=1 << 20).split("\0")
    except GitError:
        return []
    return list(map(Setting, fields[::2], fields[1::2]))


def own_setting(root: str, key: str) -> str | None:
    values = [setting.value for setting in all_settings(root, key) if setting.is_own]
    return values[-1] if values else None


def submodules(root: str) -> Iterator[str]:
    """The top of each submodule that is checked out, at any depth."""
    if not os.path.exists(os.path.join(root, ".gitmodules")):
        return
    for line in split_paths(plumbing(root, "ls-files", "--stage", "-z")):
        if not line.startswith(_SUBMODULE_MODE):
            continue
        top = os.path.join(root, line.partition("\t")[2])
        if os.path.exists(os.path.join(top, ".git")) and not os.path.islink(top):
            yield top
            yield from submodules(top)


def merging_in(root: str) -> list[str]:
    """The commits that the next commit merges into HEAD."""
    # While a merge runs, only git's variables say so. It writes MERGE_HEAD when it stops.
    named = [name.removeprefix("GITHEAD_") for name in os.environ if name.startswith("GITHEAD_")]
    return pointer(*os.path.split(git_path(root, "MERGE_HEAD"))).split() or named


def git_path(root: str, name: str) -> str:
    """Where this checkout keeps `name`, which a linked worktree may or may not share."""
    return os.path.join(root, os.fsdecode(plumbing(root, "rev-parse", "--git-path", name)[:-1]))


def conflicted_paths(root: str) -> set[str]:
    return {line.partition("\t")[2] for line in split_paths(plumbing(root, "ls-files", "--unmerged", "-z"))}


def is_unfinished(root: str) -> bool:
    """Whether a merge or a rebase has stopped, or conflicts are waiting."""
    markers = ("MERGE_HEAD", "rebase-merge", "rebase-apply")
    return any(os.path.exists(git_path(root, name)) for name in markers) or bool(conflicted_paths(root))


def paths_about_to_change(root: str) -> set[str]:
    """The files that a running rebase will rewrite before it next stops."""
    folder = git_path(root, "rebase-merge")
    current = _steps(folder, "done")[-1:]
    commits = []
    for step in _steps(folder, "git-rebase-todo"):
        if not (pick := _PICK.match(step)):
            break
        commits.append(pick[1])
    is_stopped = any(os.path.exists(os.path.join(folder, name)) for name in ("stopped-sha", "amend"))
    if not commits or is_stopped or not all(map(_PICK.match, current)) or conflicted_paths(root):
        return set()
    listed = "".join(f"{commit}\n" for commit in commits).encode()
    command = ("diff-tree", "--stdin", "-r", "-z", "--root", "--no-commit-id", "--name-only", "--no-renames")
    return set(split_paths(plumbing(root, *command, stdin=listed)))


def _steps(folder: str, name: str) -> list[str]:
    try:
        with open(os.path.join(folder, name), encoding="utf-8", errors="replace") as stream:
            return [line for line in stream if line.strip() and not line.startswith(_BOOKKEEPING)]
    except OSError:
        return []


class _Files(Mapping[str, bytes]):
    """Read on demand, since a stash may hold any amount of data."""

    def __init__(self, tree: Tree, paths: list[str]) -> None:
        self._tree = tree
        self._paths = set(paths)

    def __getitem__(self, path: str) -> bytes:
        return self._tree.read(path)

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def after_unstashing(root: str) -> Tree:
    """The checkout as it is about to be. GIT_INDEX_FILE must name the scratch index of `git stash`.

    Popping untracked files, it fires post-index-change before they are written, and no hook follows.
    """
    listed = split_paths(plumbing(root, "ls-files", "-z"))
    coming = [path for path in listed if not os.path.lexists(os.path.join(root, path))]
    return OverlayTree(FolderTree(root), _Files(index_tree(root), coming))


def is_making_stash(root: str, pids: Iterable[int]) -> bool:
    """Whether one of these git processes is filling its scratch index with what it will put away.

    That fires post-index-change while the files are still there.
    """
    index = git_path(root, "index")
    return any(os.path.exists(f"{index}.stash.{pid}") for pid in pids)


def merge_files(base: str, ours: str, theirs: str, marker_size: int = MARKER_SIZE) -> bool:
    """Leave the merge in the file `ours`. Returns whether it is free of conflicts."""
    labels = ["-L", "ours", "-L", "base", "-L", "theirs"]
    status, _, said = configured(
        ".", "merge-file", f"--marker-size={marker_size}", *labels, "--", ours, base, theirs
    )
    # The status is the number of conflicts, up to 127.
    if not 0 <= status < 128:
        said = said.strip().removeprefix("error: ")
        raise KilnfmtError(f"git cannot merge it as text: {said}", "choose a side with `git checkout --ours`")
    return status == 0


def merge_texts(base: bytes, ours: bytes, theirs: bytes) -> tuple[bytes, bool]:
    with TemporaryDirectory(prefix="kilnfmt-") as folder:
        paths = [os.path.join(folder, name) for name in ("base", "ours", "theirs")]
        for path, data in zip(paths, (base, ours, theirs), strict=True):
            Path(path).write_bytes(data)
        is_clean = merge_files(paths[0], paths[1], paths[2])
        return Path(paths[1]).read_bytes(), is_clean
