"""List all that lies under one of a Kerf project's folders."""

from kilnfmt.core.decoding import unreadable
from kilnfmt.core.model import Artifact
from kilnfmt.trees.base import FOLDER, LINK, Missing, Tree, Unreadable, basename, join, relative


def walk(tree: Tree, root: str, name: str, kind: str) -> tuple[list[str], list[Artifact]]:
    """The files under `name`, and an artifact of this kind for each folder that cannot be listed.

    A link to a folder is followed, but no further link inside it, which rules out loops. Such a link
    is given as a file, and then fails to read.
    """
    paths, unlisted = [], []
    pending = [(join(root, name), False)]
    for folder, is_linked in pending:
        try:
            entries = tree.entries(folder)
        except Missing:
            continue
        except Unreadable as error:
            id, problems = relative(folder, root), (unreadable(error),)
            unlisted.append(Artifact(kind, id, basename(folder), folder, {}, {}, problems=problems))
            continue
        for entry, what in entries.items():
            path = join(folder, entry)
            if what == FOLDER or (what == LINK and not is_linked and _is_folder(tree, path)):
                pending.append((path, is_linked or what == LINK))
            else:
                paths.append(path)
    return paths, unlisted


def _is_folder(tree: Tree, path: str) -> bool:
    try:
        tree.entries(path)
    except Unreadable:
        return False
    return True
