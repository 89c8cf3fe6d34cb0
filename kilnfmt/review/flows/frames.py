"""The local variables of one call, which a branch can change and have put back."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from kilnfmt.core.graph import grouped
from kilnfmt.review.flows.values import NOTHING, AbstractValue, Scope, union


class Branch(NamedTuple):
    """The outcome of one way through an `if`, a loop or a `try`."""

    value: AbstractValue
    at_end: dict[Hashable, AbstractValue]
    """The variables that it set, as it left them."""
    at_any_point: dict[Hashable, AbstractValue]
    """The same, with all that they held on the way."""
    falls_through: bool


class Frame:
    def __init__(self, scope: Scope, site: Hashable = None) -> None:
        self.scope = scope
        self.site = site
        """The call. What is allocated in the frame is told apart by it."""
        self.variables: dict[Hashable, AbstractValue] = {}
        self.reads: list[tuple[Hashable, AbstractValue]] = []
        """Each read of one of them, with what it held then."""
        self.results: list[AbstractValue] = []
        self.is_reachable = True
        """False from a `return`, `raise` or `break` to the end of its branch."""
        # For each open branch, the variables that it has set: what each held before, and all since.
        self._undo_logs: list[dict[Hashable, tuple[AbstractValue, AbstractValue]]] = []

    def set(self, key: Hashable, value: AbstractValue) -> None:
        self._log(key, value)
        self.variables[key] = value

    def add(self, variables: dict[Hashable, AbstractValue]) -> None:
        """Each may now hold this value, or still the one that it had."""
        for key, value in variables.items():
            self.set(key, union(self.variables[key], value))

    def branch(self, run: Callable[[], AbstractValue], *, with_outer: bool = False) -> Branch:
        """Call `run`, and undo what it sets. This takes no time for the variables that it leaves alone.

        `with_outer` counts what the branch around it has set so far as set by this one too.
        """
        self._undo_logs.append({})
        value = run()
        log = self._undo_logs.pop()
        keys = (*self._undo_logs[-1], *log) if with_outer else log
        at_end = {key: self.variables[key] for key in keys}
        at_any_point = {key: held for key, (_, held) in log.items()}
        branch = Branch(value, at_end, at_any_point, self.is_reachable)
        for key, (before, held) in log.items():
            self.variables[key] = before
            self._log(key, held)
        self.is_reachable = True
        return branch

    def merge(self, branches: Sequence[Branch]) -> int:
        """Go on from the end of any of them. Returns the steps that it took."""
        live = [branch for branch in branches if branch.falls_through]
        changed = grouped(pair for branch in live for pair in branch.at_end.items())
        for key, values in changed.items():
            if len(values) < len(live):  # Some branch left it as it was.
                values.append(self.variables[key])
            self.set(key, union(*values))
        self.is_reachable = bool(live)
        return sum(self.variables[key].size for key in changed)

    def _log(self, key: Hashable, value: AbstractValue) -> None:
        if self._undo_logs:
            log = self._undo_logs[-1]
            entry = log.get(key)
            log[key] = (
                (entry[0], union(entry[1], value)) if entry else (self.variables.get(key, NOTHING), value)
            )
