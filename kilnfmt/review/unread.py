"""Which of the files that a review did not read have changed since its base."""

from collections.abc import Sequence

from kilnfmt.core import unread
from kilnfmt.core.unread import NotRead
from kilnfmt.trees.base import FOLDER, Tree, Unreadable, basename, is_within, join, parent
from kilnfmt.trees.submodules import submodules_of


def changed_since(base: Tree, tree: Tree, files: Sequence[NotRead]) -> list[NotRead]:
    """Those of `files`, which are in `tree`, that are new or not known to be the same."""
    unmoved = _unmoved_submodules(base, tree)
    others = [file for file in files if not any(is_within(file.path, folder) for folder in unmoved)]
    for each in (base, tree):
        each.prefetch([file.path for file in others])
    return [file for file in others if not _is_same(base, tree, file)]


def _unmoved_submodules(base: Tree, tree: Tree) -> list[str]:
    """The base has only a submodule's commit, and none of its files."""
    then = {submodule.path: submodule.recorded for submodule in submodules_of(base)}
    return [
        submodule.path
        for submodule in (submodules_of(tree) if then else ())
        if submodule.recorded
        and submodule.recorded == then.get(submodule.path)
        and submodule.checked_out in (None, submodule.recorded)
    ]


def _is_same(base: Tree, tree: Tree, file: NotRead) -> bool:
    try:
        if file.is_gap:
            return False
        if file.reason == unread.LINKED:
            return basename(file.path) in base.entries(parent(file.path))
        if file.reason == unread.PACKAGES:
            return _is_same_folder(base, tree, file.path)
        return _is_same_file(base, tree, file.path)
    except Unreadable:
        return False


def _is_same_folder(base: Tree, tree: Tree, top: str) -> bool:
    folders, paths = [top], []
    for folder in folders:
        for name, kind in tree.entries(folder).items():
            if kind == FOLDER:
                folders.append(join(folder, name))
            else:
                paths.append(join(folder, name))
    for each in (base, tree):
        each.prefetch(paths)
    return all(_is_same_file(base, tree, path) for path in paths)


def _is_same_file(base: Tree, tree: Tree, path: str) -> bool:
    """Git may have written other line ends than those that it stores."""
    return base.read(path).replace(b"\r\n", b"\n") == tree.read(path).replace(b"\r\n", b"\n")
