"""What a migration does, as its caller sees it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from kilnfmt.trust.diff import PartDiff


class Note(NamedTuple):
    message: str
    hint: str
    """What to do about it."""


class Step(NamedTuple):
    """What happens to one tool or server entry."""

    action: Literal["add", "update", "reuse"]
    kind: str
    name: str
    source_id: str | None
    id: str
    """Its id in the destination."""
    folder: str
    """Its folder, as seen from the destination's root."""
    files: Mapping[str, bytes]
    """What is written there. Even a tool that is reused gains the files that it lacks."""
    is_chosen: bool
    """False for what comes along because a chosen tool needs it."""
    diff: Sequence[PartDiff] = ()
    """For an update, from the destination's version to the incoming one."""
    gains: Sequence[str] = ()
    """When updating, what it can do that the destination's version could not."""
    overwrites: bool = False
    """Whether it replaces files of an item that no record ties to the source."""

    @property
    def changes_anything(self) -> bool:
        return self.action != "reuse" or bool(self.files)


class Migration(NamedTuple):
    dest: Path
    steps: Sequence[Step]
    notes: Sequence[Note]
    """What cannot travel, and what else needs a person's attention."""
    skipped: Sequence[Note]
    """Why some tools, or what they need in order to work, are not copied."""
    removed: Sequence[str] = ()
    """For a move, the folders that leave the source."""
    shared: Sequence[Note] = ()
    """For a move, why some dependencies stay."""
    kept: Sequence[Note] = ()
    """For a move, why some chosen tools stay."""
    is_done: bool = False
    unapproved: int = 0
    """How many of the items that arrived, tests included, still need approval. Set once it is done."""
    backup: Path | None = None
    """The folder that holds a copy of each file that an update replaced. Set once it is done."""
    conflicts: Sequence[str] = ()
    """The files that hold a conflict, or would, as seen from the destination's root."""
    rewritten: Sequence[PartDiff] = ()
    """How the destination's own callers and evals follow a new function name, by path."""

    @property
    def is_complete(self) -> bool:
        """Whether it does all that was asked."""
        return not (self.skipped or self.kept or self.conflicts)
