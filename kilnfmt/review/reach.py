"""The kinds of capability that an artifact has or can reach, and the shortest way to each."""

from collections.abc import Callable, Sequence
from functools import partial
from heapq import heappop, heappush
from itertools import count
from typing import NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.review.capabilities import (
    Capability,
    calls_of,
    code_kinds,
    in_order,
    own_capabilities,
    own_kinds,
)

# A longer way is shown by its start and its end. In full, a chain's ways would grow as its square.
_NAMED_CALLS = 5


class _Route(NamedTuple):
    owner: Artifact
    calls: int = 0
    first: tuple[str, ...] = ()
    """The names along the first few calls."""

    @property
    def via(self) -> tuple[str, ...]:
        if self.calls <= _NAMED_CALLS:
            return self.first
        return (*self.first[:-2], f"{self.calls - _NAMED_CALLS + 1:,} more", self.owner.name)


class Reach:
    """Reads only the code that it must, and follows each call once, however many artifacts it is asked of."""

    def __init__(
        self,
        project: Project,
        with_key: Callable[[str], Sequence[Artifact]] | None = None,
        kinds_of: Callable[[Artifact], set[str]] | None = None,
    ) -> None:
        self._project, self._with_key = project, with_key or project.with_key
        self._own_kinds = kinds_of or partial(own_kinds, project)
        self._routes: dict[int, dict[str, _Route]] = {}
        self._places: dict[int, list[Capability]] = {}

    def kinds(self, start: Artifact) -> set[str]:
        return set(self._routes_from(start))

    def nearest(self, start: Artifact, kind: str) -> Capability:
        """The nearest place that gives `start` one of its kinds."""
        route = self._routes_from(start)[kind]
        if id(route.owner) not in self._places:
            self._places[id(route.owner)] = own_capabilities(self._project, route.owner)
        place = next(place for place in self._places[id(route.owner)] if place.kind == kind)
        return place._replace(via=route.via + place.via)

    def gained(self, artifact: Artifact, then: "Reach", earlier: Artifact | None) -> tuple[str, ...]:
        """Code that starts to open sockets itself gains the network, even if a callee already had it."""
        kinds = self.kinds(artifact)
        if earlier is None or not kinds:
            return in_order(kinds)
        return in_order(
            (kinds - then.kinds(earlier))
            | (code_kinds(self._project, artifact) - code_kinds(self._project, earlier))
        )

    def _routes_from(self, start: Artifact) -> dict[str, _Route]:
        if id(start) not in self._routes:
            self._explore(start)
        return self._routes[id(start)]

    def _explore(self, start: Artifact) -> None:
        """Find the routes of all that `start` reaches, by passing the shortest back from callee to caller."""
        callers: dict[int, list[Artifact]] = {}

        def onward(artifact: Artifact) -> list[Artifact]:
            keys = () if id(artifact) in self._routes else calls_of(self._project, artifact)
            callees = [callee for key in keys for callee in self._with_key(key)]
            for callee in callees:
                callers.setdefault(id(callee), []).append(artifact)
            return callees

        waiting: list[tuple[int, int, Artifact, str, _Route]] = []
        turns = count()
        for artifact in list(walk([start], onward)):
            if id(artifact) not in self._routes:
                own = self._own_kinds(artifact)
                self._routes[id(artifact)] = dict.fromkeys(own, _Route(artifact))
            for kind, route in self._routes[id(artifact)].items():
                heappush(waiting, (route.calls, next(turns), artifact, kind, route))
        while waiting:
            _, _, callee, kind, route = heappop(waiting)
            passed = _Route(route.owner, route.calls + 1, (callee.name, *route.first)[:_NAMED_CALLS])
            for caller in callers.get(id(callee), ()):
                if self._routes[id(caller)].setdefault(kind, passed) is passed:
                    heappush(waiting, (passed.calls, next(turns), caller, kind, passed))
