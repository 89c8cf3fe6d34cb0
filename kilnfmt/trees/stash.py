"""`git stash` fires post-index-change for a scratch index, at moments when the files mislead.

Making a stash, it fires before the files are put away. Popping untracked files, it fires before they are
written, and no hook follows.
"""

import os
from collections.abc import Iterable, Iterator, Mapping

from kilnfmt.trees.base import Tree
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.git import plumbing, split_paths
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trees.objects import index_tree
from kilnfmt.trees.repository import git_path


class _Files(Mapping[str, bytes]):
    """Read on demand, since a stash may hold any amount of data."""

    def __init__(self, tree: Tree, paths: list[str]) -> None:
        self._tree, self._paths = tree, set(paths)

    def __getitem__(self, path: str) -> bytes:
        return self._tree.read(path)

    def __contains__(self, path: object) -> bool:
        return path in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def after_unstashing(root: str) -> Tree:
    """The checkout as it is about to be. GIT_INDEX_FILE must name the scratch index."""
    listed = split_paths(plumbing(root, "ls-files", "-z"))
    coming = [path for path in listed if not os.path.lexists(os.path.join(root, path))]
    return OverlayTree(FolderTree(root), _Files(index_tree(root), coming))


def is_making_stash(root: str, pids: Iterable[int]) -> bool:
    """Whether one of these git processes is filling its scratch index with what it will put away."""
    index = git_path(root, "index")
    return any(os.path.exists(f"{index}.stash.{pid}") for pid in pids)
