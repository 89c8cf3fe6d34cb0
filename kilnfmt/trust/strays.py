"""What was approved, is no longer recognised, and still has a file in its place."""

import posixpath

from kilnfmt.core.decoding import unreadable
from kilnfmt.core.model import Artifact
from kilnfmt.trees.base import Missing, Unreadable, join
from kilnfmt.trees.folded import FoldedTree
from kilnfmt.trust.store import Record


def remembered(record: Record, root: str) -> Artifact:
    """As much of an artifact as its record holds."""
    return Artifact(record.kind, record.id, record.name, posixpath.normpath(join(root, record.path)), {}, {})


def remains_of(record: Record, view: FoldedTree, root: str) -> Artifact | None:
    """The same, with whatever is at its path now. None if nothing is."""
    artifact = remembered(record, root)
    try:
        data = view.read(artifact.path)
    except Missing:
        return None
    except Unreadable as error:
        return artifact._replace(problems=(unreadable(error),))
    path = view.spellings(artifact.path)[0]
    return artifact._replace(path=path, files={path: data})


def is_reported(record: Record, stray: Artifact) -> bool:
    """A dismissal covers only a file that can be read, and so is known not to hold the item."""
    return not record.removal_seen or bool(stray.problems)
