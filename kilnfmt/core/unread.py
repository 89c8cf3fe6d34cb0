"""What a job did not read, though it looks as if it can run."""

from typing import NamedTuple

from kilnfmt.errors import KilnfmtError

UNFETCHED = "a submodule that was not fetched"
STALE = "a submodule that is checked out at another commit than the one recorded"
UNLISTED = "a folder that cannot be listed"
AGENT_SETTINGS = "settings from which an agent or an editor starts programs"
SKILL = "a skill"
OUTSIDE = "code outside the source, which an item in it runs"
UNOPENED = "a file that cannot be opened"
LINKED = "a link to a folder elsewhere"
PACKAGES = "a folder of installed packages"
PROGRAM = "a compiled program"
COMMANDS = "a build file"
SCRIPT = "a script"
REST = "the rest of the checkout"

REASONS = (
    *(UNFETCHED, STALE, UNLISTED, AGENT_SETTINGS, SKILL, OUTSIDE, UNOPENED, LINKED, PACKAGES),
    *(PROGRAM, COMMANDS, SCRIPT, REST),
)
"""The most telling first."""

_WAYS_TO_CLOSE = {
    UNFETCHED: "run `git submodule update --init --recursive`, and give the checkout's folder",
    STALE: "run `git submodule update --recursive`, or `git add` the submodule",
    UNLISTED: "check its permissions",
}


class NotRead(NamedTuple):
    """A file or a folder that may hold something that runs, and is part of no item."""

    path: str
    reason: str
    """What it is. It continues "it is"."""

    @property
    def is_gap(self) -> bool:
        """Whether items may be missing because of it, so that nobody can vouch for the whole."""
        return self.reason in _WAYS_TO_CLOSE


def gap_trouble(gap: NotRead) -> KilnfmtError:
    message = f"{gap.path} is {gap.reason}, so what it holds is unknown"
    return KilnfmtError(message, _WAYS_TO_CLOSE[gap.reason])


def telling_first(file: NotRead) -> tuple[int, str]:
    return REASONS.index(file.reason), file.path
