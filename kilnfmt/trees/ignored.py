"""Which files git ignores. People keep their secrets in those, so what they hold must go no further."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from kilnfmt.trees.base import Missing, Tree, join, parent
from kilnfmt.trees.checkouts import checkout_around, common_folder, git_folder
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.git import GitError, bounded
from kilnfmt.trees.listed import ListedTree

_SECONDS = 60
_MOST_BYTES = 256 * 1024 * 1024
_MOST_PATHSPECS = 50
_RULES = ".gitignore"


def ignored_in_folder(folder: str | os.PathLike[str], paths: Iterable[str]) -> set[str]:
    """Those of `paths`, as seen from `folder`, that git ignores, or would ignore once they were written.

    A file that git tracks is not ignored, nor is a folder that holds one. Outside a checkout, `.gitignore`
    files count all the same. It is safe on a folder from elsewhere. What cannot be told is an error.
    """
    root = os.path.realpath(folder)
    by_checkout: dict[str | None, dict[str, str]] = defaultdict(dict)
    places: dict[str, tuple[str, str | None]] = {}
    for path in paths:
        inner, _, name = path.rpartition("/")
        if inner not in places:
            # Git answers for no path beyond a link, nor for one inside a submodule.
            real = os.path.realpath(os.path.join(root, inner))
            places[inner] = real, checkout_around(real)
        real, top = places[inner]
        by_checkout[top][path] = os.path.join(real, name)

    unjudged = list(by_checkout.pop(None, ()))
    ignored = set()
    for top, files in by_checkout.items():
        assert top is not None
        if (found := _ignored_in_checkout(top, root, files)) is None:
            unjudged += files
        else:
            ignored |= found
    return ignored | _ignored_without_git(root, unjudged)


def files_behind_ignoring(top: str) -> list[str]:
    """All but its `.gitignore` files that decides what the checkout at `top` ignores. Some may not exist."""
    settings = _git(top, "config", "--list", "--show-origin", "-z").split("\0")[::2]
    paths = [origin.removeprefix("file:") for origin in settings if origin.startswith("file:")]
    paths += _git(top, "config", "--path", "-z", "core.excludesFile").split("\0")[:-1]
    own = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
    paths += [os.path.expanduser("~/.gitconfig"), f"{own}/config", f"{own}/ignore"]
    paths += [f"{git_folder(top)}/index", f"{common_folder(top)}/info/exclude"]
    return [os.path.join(top, path) for path in dict.fromkeys(paths)]


def ignored_in_source(tree: Tree, paths: Collection[str]) -> set[str]:
    """For a folder, a zip or a commit. A link counts as ignored if the file that it leads to is."""
    if tree.root:
        root = os.path.realpath(tree.root)
        targets = _targets_inside(root, paths)
        ignored = ignored_in_folder(root, [*paths, *targets.values()])
    elif isinstance(tree, ListedTree):
        targets = {link: target for link, target in tree.links().items() if target}
        ignored = ignored_in_tree(tree, [*paths, *targets.values()])
    else:
        return set()  # All that a fetched commit holds is tracked.
    return {path for path in paths if path in ignored or targets.get(path) in ignored}


def _targets_inside(root: str, paths: Collection[str]) -> dict[str, str]:
    """Where each link among `paths` leads, unless that is outside `root` and not among them."""
    targets = {}
    for path in paths:
        if os.path.islink(os.path.join(root, path)):
            target = _as_git_names(os.path.realpath(os.path.join(root, path)), root)
            if not target.startswith("../") or target in paths:
                targets[path] = target
    return targets


def _ignored_without_git(root: str, paths: Collection[str]) -> set[str]:
    """An unpacked repository has its rules at its top, which may be above `root`."""
    above = [folder for folder in Path(root).parents if os.path.isfile(folder / _RULES)]
    if paths and above:
        place = _as_git_names(root, str(above[-1]))
        found = ignored_in_tree(FolderTree(str(above[-1])), [place, *(join(place, path) for path in paths)])
        if found and place not in found:
            return {path for path in paths if join(place, path) in found}
    return ignored_in_tree(FolderTree(root), paths)


def ignored_in_tree(tree: Tree, paths: Collection[str]) -> set[str]:
    """Those of `paths` that the tree's own `.gitignore` files exclude. For a zip, or a folder with no git."""
    rules = {}
    for folder in _folders_above(paths):
        with suppress(Missing):
            rules[join(folder, _RULES)] = tree.read(join(folder, _RULES))
    if not rules:
        return set()
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="kilnfmt-") as top:
        bounded(top, ["init", "--quiet", "--template="], _SECONDS, _MOST_BYTES)
        for path, content in rules.items():
            Path(top, path).parent.mkdir(parents=True, exist_ok=True)
            Path(top, path).write_bytes(content)
        return _excluded(top, paths)


def _folders_above(paths: Iterable[str]) -> set[str]:
    folders = set()
    for path in paths:
        # The rules are written to disk, where such a name could lead elsewhere.
        if any(map(_is_unsafe_folder_name, path.split("/")[:-1])):
            path = ""
        while (path := parent(path)) not in folders:
            folders.add(path)
    return folders


def _is_unsafe_folder_name(name: str) -> bool:
    return name.lower() in ("..", ".git") or "\\" in name or ":" in name


def _ignored_in_checkout(top: str, root: str, files: dict[str, str]) -> set[str] | None:
    """None if the checkout has no say: git will not open it, or it ignores all of `root`, as a download."""
    names = {path: _as_git_names(file, top) for path, file in files.items()}
    asked = list(names.values())
    whole = _as_git_names(root, top)
    if whole != "." and not whole.startswith(".."):
        asked.append(whole)
    try:
        excluded = _excluded(top, asked)
    except GitError:
        if _is_repository(top):
            raise
        return None
    if not excluded:
        return set()
    tracked = _tracked_among(top, excluded)
    if whole in excluded and whole not in tracked:
        return None
    return {path for path, name in names.items() if name in excluded and name not in tracked}


def _tracked_among(top: str, names: Collection[str]) -> set[str]:
    """The files at or below `names` that git tracks, with the folders above them. It may give others too."""
    # Beside 50,000 run files, listing all that git tracks would double the time of `status`.
    places = [f":(literal){name}" for name in names] if len(names) <= _MOST_PATHSPECS else []
    tracked = set(_git(top, "ls-files", "-z", "--", *places).split("\0"))
    for name in list(tracked):
        while (name := parent(name)) and name not in tracked:
            tracked.add(name)
    return tracked


def _as_git_names(file: str, top: str) -> str:
    return os.path.relpath(file, top).replace(os.sep, "/")


def _is_repository(top: str) -> bool:
    try:
        _git(top, "rev-parse", "--git-dir")
    except GitError as error:
        if error.hint:  # Git is missing, or hangs.
            raise
        return False
    return True


def _excluded(top: str, names: Iterable[str]) -> set[str]:
    """By the rules alone. With the index, git would search all of it once for each name."""
    # The prefix keeps a name that starts with a colon from being read as a pathspec's magic.
    asked = os.fsencode("".join(f"./{name}\0" for name in names))
    answer = _git(top, "check-ignore", "--no-index", "--stdin", "-z", stdin=asked)
    return {name.removeprefix("./") for name in answer.split("\0")[:-1]}


def _git(top: str, *arguments: str, stdin: bytes = b"") -> str:
    # A repository's own config could name another work tree, and with it other rules.
    command = [f"--work-tree={top}", *arguments]
    try:
        return bounded(top, command, _SECONDS, _MOST_BYTES, stdin=stdin, answers=(0, 1))
    except GitError as error:
        raise GitError(f"cannot tell which files git ignores in {top}: {error.message}", error.hint) from None
