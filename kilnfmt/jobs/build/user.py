"""The person on whose behalf a tool is built, and what they have agreed to."""

from collections.abc import Collection, Sequence
from pathlib import Path

from kilnfmt.jobs.build.conversation import Conversation
from kilnfmt.jobs.build.trial import Need, Trial
from kilnfmt.jobs.write.edit import run_editor


class BuildUser:
    """The user's side of a conversation. As it is, nobody is there: subclass it to ask someone."""

    def may_send(self, notice: str) -> bool:
        """Before the first request. `notice` says what will be sent, and where."""
        return True

    def begins(self, conversation: Conversation) -> None:
        """It has been saved, and can be resumed by its id."""

    def waits(self, number: int, most: int) -> None:
        """A request is being made."""

    def hears(self, text: str) -> None:
        """Why a reply holds no draft."""

    def sees(self, trial: Trial) -> None:
        """A draft has been tried."""

    def consents(self, trial: Trial, need: str) -> bool:
        """Whether the draft may do `need`: "use the network", or "call `NAME`"."""
        return False

    def answers(self, question: str) -> str | None:
        """The model has asked this. None leaves it to the model."""
        return None

    def decides(self, trial: Trial | None) -> tuple[str, str]:
        """Once a draft passes or the rounds end: "save", "quit", "edit", or "change" with a request."""
        return ("save" if trial and trial.passed else "quit"), ""

    def edits(self, paths: Sequence[Path]) -> None:
        """Change the tool and its tests in these files."""
        run_editor(paths)


class Consent:
    def __init__(self, user: BuildUser, callees: Collection[str], network: bool) -> None:
        self._user = user
        self._network = network
        self._given = set(map(Need, callees))

    def is_given(self, trial: Trial, need: Need) -> bool:
        """The user is asked again if a draft names other hosts than those that they agreed to."""
        if need in self._given or (self._network and need.callee is None):
            return True
        if is_agreed := self._user.consents(trial, str(need)):
            self._given.add(need)
        return is_agreed
