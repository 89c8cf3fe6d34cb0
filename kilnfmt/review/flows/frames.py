"""The variables of one call, which a branch can change and have put back."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from kilnfmt.core.graph import grouped
from kilnfmt.review.flows.values import NOTHING, Scope, Value, either


class Branch(NamedTuple):
    value: Value
    last: dict[Hashable, Value]
    """The variables that it set, as it left them."""
    seen: dict[Hashable, Value]
    """The same, with all that they held on the way."""
    goes_on: bool


class Frame:
    def __init__(self, scope: Scope, site: Hashable = None) -> None:
        self.scope, self.site = scope, site
        self.now: dict[Hashable, Value] = {}
        self.results: list[Value] = []
        self.goes_on = True
        self._changes: list[dict[Hashable, tuple[Value, Value]]] = []

    def set(self, key: Hashable, value: Value) -> None:
        self._note(key, value)
        self.now[key] = value

    def branch(self, run: Callable[[], Value], *, whole: bool = False) -> Branch:
        """Takes time for the variables that `run` sets, however many others there are.

        With `whole`, what the branch around it has set so far counts as set by this one too.
        """
        self._changes.append({})
        value = run()
        changes = self._changes.pop()
        seen = {key: held for key, (_, held) in changes.items()}
        keys = (*self._changes[-1], *changes) if whole else changes
        branch = Branch(value, {key: self.now[key] for key in keys}, seen, self.goes_on)
        for key, (before, held) in changes.items():
            self.now[key] = before
            self._note(key, held)
        self.goes_on = True
        return branch

    def merge(self, branches: Sequence[Branch]) -> int:
        """Go on from the end of any of them. Gives the work that it took."""
        open_ = [branch for branch in branches if branch.goes_on]
        changed = grouped(pair for branch in open_ for pair in branch.last.items())
        for key, held in changed.items():
            self.set(key, either(*held, self.now[key] if len(held) < len(open_) else NOTHING))
        self.goes_on = bool(open_)
        return sum(self.now[key].size for key in changed)

    def _note(self, key: Hashable, value: Value) -> None:
        if self._changes:
            before, held = self._changes[-1].get(key, (self.now.get(key, NOTHING), NOTHING))
            self._changes[-1][key] = before, either(held, value)
