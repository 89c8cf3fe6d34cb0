"""The kinds of capability that an artifact has or can reach, and the shortest way to each."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from kilnfmt.core.graph import Held, pass_to_callers, walk
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.languages.library import NETWORK, UNKNOWN_PACKAGE
from kilnfmt.review import facts
from kilnfmt.review.capabilities import (
    Capability,
    calls_of,
    code_kinds,
    in_order,
    own_capabilities,
    own_marks,
    own_uses,
)
from kilnfmt.review.facts import FLOW, SOME_HOST, VARIABLE
from kilnfmt.review.risk import Marked

# A longer way is shown by its start and its end. In full, a chain's ways would grow as its square.
_NAMED_CALLS = 5
# Of the artifacts that a changed list of calls reaches, the nearest are compared by what they name.
COMPARED_CALLEES = 100


class _OwnKind(NamedTuple):
    kind: str
    owner: Artifact


_Route = Held[Artifact, _OwnKind]


def _via(route: _Route) -> tuple[str, ...]:
    names = tuple(callee.name for callee in islice(route.callees(), _NAMED_CALLS))
    if route.calls <= _NAMED_CALLS:
        return names
    return (*names[:-2], f"{route.calls - _NAMED_CALLS + 1:,} more", route.fact.owner.name)


class Reach:
    """Reads only the code that it must, and follows each call once, however many artifacts it is asked of."""

    def __init__(
        self,
        project: Project,
        with_key: Callable[[str], Sequence[Artifact]] | None = None,
        kinds_of: Callable[[Artifact], set[str]] | None = None,
    ) -> None:
        self._project, self._with_key = project, with_key or project.with_key
        self._own_kinds = kinds_of or partial(own_marks, project)
        self._routes: dict[int, dict[str, _Route]] = {}
        self._places: dict[int, list[Capability]] = {}

    def kinds(self, start: Artifact) -> set[str]:
        return set(self._routes_from(start))

    def nearest(self, start: Artifact, kind: str) -> Capability:
        """The nearest place that gives `start` one of its kinds."""
        route = self._routes_from(start)[kind]
        owner = route.fact.owner
        if id(owner) not in self._places:
            self._places[id(owner)] = own_capabilities(self._project, owner)
        place = next(place for place in self._places[id(owner)] if place.kind == kind)
        return place._replace(via=_via(route) + place.via)

    def gained(self, artifact: Artifact, then: "Reach", earlier: Artifact | None) -> tuple[str, ...]:
        """Kinds of capability, then what is newly named or sent, unless a new kind says enough.

        Code that starts to open sockets itself gains the network, even if a callee already had it.
        """
        kinds = self.kinds(artifact)
        if earlier is None or not kinds:
            return in_order(kinds)
        had, own = code_kinds(self._project, earlier), code_kinds(self._project, artifact)
        new = in_order((kinds - then.kinds(earlier)) | (own - had))
        # In code that could already send things away, each new variable and flow matters.
        facts = self.new_facts(artifact, then, earlier)
        exact = (
            gain_in(fact) or ""
            for fact in facts
            if kind_behind(fact) not in new or (NETWORK in had and fact.kind in (VARIABLE, FLOW))
        )
        return (*new, *dict.fromkeys(exact))

    def new_facts(self, artifact: Artifact, then: "Reach", earlier: Artifact) -> list[Capability]:
        """The hosts, variables, paths, programs, packages and flows that `earlier` lacked, flows first."""
        before, now = (Counter(map(gain_in, own_uses(self._project, each))) for each in (earlier, artifact))
        known = set(before) - ({SOME_HOST} if now[SOME_HOST] > before[SOME_HOST] else set())
        found = self._named(artifact, known)
        if not set(artifact.calls) <= set(earlier.calls):
            known.update(
                gain_in(use) for old in then._nearest(earlier) for use in own_uses(then._project, old)
            )
            for callee in self._nearest(artifact):
                found += [fact._replace(via=(callee.name,)) for fact in self._named(callee, known)]
        return sorted(found, key=lambda fact: not (fact.flow and fact.flow.is_grave))

    def _named(self, artifact: Artifact, known: set[str | None]) -> list[Capability]:
        known.add(None)
        found = own_capabilities(
            self._project, artifact._replace(problems=()), lambda use: gain_in(use) not in known
        )
        known.update(map(gain_in, found))
        return list({gain_in(fact): fact for fact in reversed(found)}.values())[::-1]

    def _nearest(self, start: Artifact) -> list[Artifact]:
        return list(islice(walk([start], self._callees), 1, COMPARED_CALLEES + 1))

    def _callees(self, artifact: Artifact) -> list[Artifact]:
        return [callee for key in calls_of(self._project, artifact) for callee in self._with_key(key)]

    def _routes_from(self, start: Artifact) -> dict[str, _Route]:
        if id(start) not in self._routes:
            self._explore(start)
        return self._routes[id(start)]

    def _explore(self, start: Artifact) -> None:
        """Find the routes of all that `start` reaches. The search stops where they are known already."""
        callers: dict[int, list[Artifact]] = {}

        def onward(artifact: Artifact) -> list[Artifact]:
            callees = [] if id(artifact) in self._routes else self._callees(artifact)
            for callee in callees:
                callers.setdefault(id(callee), []).append(artifact)
            return callees

        known: list[_Route] = []
        for artifact in list(walk([start], onward)):
            if id(artifact) not in self._routes:
                own = self._own_kinds(artifact)
                self._routes[id(artifact)] = {kind: Held(artifact, _OwnKind(kind, artifact)) for kind in own}
            known += self._routes[id(artifact)].values()
        for route in pass_to_callers(known, lambda each: callers.get(id(each), ()), 1, attrgetter("kind")):
            self._routes[id(route.node)].setdefault(route.fact.kind, route)


_CHANGES = ("sets", "writes", "deletes", "uses")


def kind_behind(use: Marked) -> str | None:
    return (
        use.kind
        if use.kind == UNKNOWN_PACKAGE
        else facts.KIND_BEHIND.get(use.flow.sink if use.flow else use.kind)
    )


def gain_in(use: Marked) -> str | None:
    """None for what is no gain by its name: a capability, or an argument that is sent in the usual way."""
    if use.flow:
        is_relayed = use.flow.origin == facts.REPLY and use.flow.sink == facts.NETWORK
        is_gain = use.kind == facts.FLOW or is_relayed or use.flow.origin in (facts.ENVIRONMENT, facts.FILE)
        return f"flow of {use.flow.what} to {use.flow.where}" if is_gain else None
    if use.kind == UNKNOWN_PACKAGE:
        return f"package {use.words}"
    if use.kind not in facts.FACTS:
        return None
    if use.kind == facts.HOST:
        return use.words if use.detail == facts.COMPUTED else f"host {use.detail}"
    name = f"{use.kind} {use.words or use.detail if use.kind == facts.PROGRAM else use.detail}"
    if use.detail in (facts.COMPUTED, facts.EVERY_VARIABLE):
        name = facts.variable_in_words(use.detail) if use.kind == facts.VARIABLE else f"a computed {use.kind}"
    return name + f" ({use.words})" * (use.words in _CHANGES)
