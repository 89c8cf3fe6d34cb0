"""The kinds of capability that an artifact has or can reach, the shortest way to each, and what is new."""

from collections import Counter
from collections.abc import Callable, Sequence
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
    own_risk_factors,
    own_uses,
)
from kilnfmt.review.risk import DEAD_PREFIX, AnyUse

# A longer way is shown by its start and its end. In full, a chain's ways would grow as its square.
_NAMED_CALLS = 5
# Of the artifacts that a changed list of calls reaches, the nearest are compared by what they name.
COMPARED_CALLEES = 100
# To do one of these to a path or a variable is another gain than to read it.
_CHANGING_VERBS = ("sets", "writes", "creates", "deletes", "uses")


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
    ) -> None:
        self._project = project
        self._with_key = with_key or project.with_key
        self._routes: dict[int, dict[str, _Route]] = {}
        self._places: dict[int, list[Capability]] = {}

    def kinds(self, start: Artifact) -> set[str]:
        return set(self._routes_from(start))

    def nearest(self, start: Artifact, kind: str) -> Capability:
        """The nearest place that gives `start` one of its kinds."""
        routes = self._routes_from(start)
        route = routes.get(kind) or routes[DEAD_PREFIX + kind]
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
        had = code_kinds(then._project, earlier)
        own = code_kinds(self._project, artifact)
        new = in_order((kinds - then.kinds(earlier)) | (own - had))
        named = []
        for fact in self.new_facts(artifact, then, earlier):
            # In code that could already send things away, each new variable and flow matters.
            may_leak = NETWORK in had and fact.kind in (facts.VARIABLE, facts.FLOW)
            if may_leak or _kind_behind(fact) not in new:
                named.append(gain_in(fact) or "")
        return (*new, *dict.fromkeys(named))

    def new_facts(self, artifact: Artifact, then: "Reach", earlier: Artifact) -> list[Capability]:
        """The hosts, variables, paths, programs, packages and flows that `earlier` lacked, flows first."""
        before = Counter(map(gain_in, own_uses(then._project, earlier)))
        now = Counter(map(gain_in, own_uses(self._project, artifact)))
        known = {None, *before}
        if now[facts.SOME_HOST] > before[facts.SOME_HOST]:
            known.discard(facts.SOME_HOST)  # Only their number tells computed hosts apart.
        found = self._unknown_facts(artifact, known)
        if not set(artifact.calls) <= set(earlier.calls):
            for old_callee in then._nearest_callees(earlier):
                known.update(map(gain_in, own_uses(then._project, old_callee)))
            for callee in self._nearest_callees(artifact):
                found += [fact._replace(via=(callee.name,)) for fact in self._unknown_facts(callee, known)]
        return sorted(found, key=lambda fact: not (fact.flow and fact.flow.is_grave))

    def _unknown_facts(self, artifact: Artifact, known: set[str | None]) -> list[Capability]:
        """One place for each gain that is not among `known`, to which it is then added."""
        found = own_capabilities(
            self._project, artifact._replace(problems=()), lambda use: gain_in(use) not in known
        )
        known.update(map(gain_in, found))
        # Each is given at its first place, in the order of the last places.
        first_places = {gain_in(fact): fact for fact in reversed(found)}
        return list(reversed(first_places.values()))

    def _nearest_callees(self, start: Artifact) -> list[Artifact]:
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
                own = own_risk_factors(self._project, artifact)
                self._routes[id(artifact)] = {kind: Held(artifact, _OwnKind(kind, artifact)) for kind in own}
            known += self._routes[id(artifact)].values()
        for route in pass_to_callers(known, lambda each: callers.get(id(each), ()), 1, attrgetter("kind")):
            self._routes[id(route.node)].setdefault(route.fact.kind, route)


def _kind_behind(use: AnyUse) -> str | None:
    if use.kind == UNKNOWN_PACKAGE:
        return use.kind
    return facts.KIND_BEHIND.get(use.flow.sink if use.flow else use.kind)


def gain_in(use: AnyUse) -> str | None:
    """The words by which a fact is known as a gain. Two facts with the same words are the same gain.

    None for a capability, and for an argument that is sent in the usual way.
    """
    if use.flow:
        return _gain_in_flow(use.kind, use.flow)
    if use.kind == UNKNOWN_PACKAGE:
        return f"package {use.words}"
    if use.kind not in facts.FACTS or use.kind == facts.CALLED:
        return None
    if use.kind == facts.EXPOSED:
        return f"exposure of {use.detail} to {use.words}"
    if use.kind == facts.HOST:
        return use.words if use.detail == facts.COMPUTED else f"host {use.detail}"
    name = _name_of_fact(use)
    return f"{name} ({use.words})" if use.words in _CHANGING_VERBS else name


def _gain_in_flow(kind: str, flow: facts.Flow) -> str | None:
    relays_reply = flow.origin == facts.REPLY and flow.sink == facts.NETWORK
    if kind == facts.FLOW or relays_reply or flow.origin in (facts.ENVIRONMENT, facts.FILE):
        return f"flow of {flow.what} to {flow.where}"
    return None


def _name_of_fact(fact: AnyUse) -> str:
    if fact.detail in (facts.COMPUTED, facts.EVERY_VARIABLE):
        if fact.kind == facts.VARIABLE:
            return facts.variable_in_words(fact.detail)
        return f"a computed {fact.kind}"
    if fact.kind == facts.PROGRAM:
        return f"program {fact.words or fact.detail}"
    return f"{fact.kind} {fact.detail}"
