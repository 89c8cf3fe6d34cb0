"""What the user has allowed a draft to do. It lasts for one run of the builder."""

from collections.abc import Collection

from kilnfmt.jobs.build.trial import Need, Trial
from kilnfmt.jobs.build.user import BuildUser


class Consent:
    def __init__(self, user: BuildUser, callees: Collection[str], network: bool) -> None:
        self._user, self._network = user, network
        self._given = set(map(Need, callees))

    def is_given(self, trial: Trial, need: Need) -> bool:
        """The user is asked again if a draft names other hosts than those that they agreed to."""
        if need in self._given or (self._network and need.callee is None):
            return True
        if is_agreed := self._user.consents(trial, str(need)):
            self._given.add(need)
        return is_agreed
