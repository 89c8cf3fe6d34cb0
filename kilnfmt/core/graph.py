"""Walk any graph: who calls whom, or what holds what. No depth can exhaust Python's stack."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

_T = TypeVar("_T")
_K = TypeVar("_K")
_F = TypeVar("_F")


def grouped(pairs: Iterable[tuple[_K, _T]]) -> dict[_K, list[_T]]:
    """What each key leads to, in the order given."""
    groups: dict[_K, list[_T]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def walk(
    starts: Iterable[_T], onward: Callable[[_T], Iterable[_T]], key: Callable[[_T], Hashable] = id
) -> Iterator[_T]:
    """`starts`, then all that they lead to, nearest first. Each is given once, as soon as it is found."""
    seen: set[Hashable] = set()
    waiting: deque[_T] = deque()
    nodes = starts
    while True:
        for node in nodes:
            if (identity := key(node)) not in seen:
                seen.add(identity)
                waiting.append(node)
                yield node
        if not waiting:
            return
        nodes = onward(waiting.popleft())


def postorder(
    starts: Iterable[_T], onward: Callable[[_T], Iterable[_T]], key: Callable[[_T], Hashable] = id
) -> Iterator[_T]:
    """The same nodes, each after all that it leads to. In a cycle, the first to be met comes last."""
    seen: set[Hashable] = set()
    path: list[_T] = []
    branches = [iter(starts)]
    while branches:
        for node in branches[-1]:
            if (identity := key(node)) not in seen:
                seen.add(identity)
                path.append(node)
                branches.append(iter(onward(node)))
                break
        else:
            branches.pop()
            if path:
                yield path.pop()


class Held(Generic[_T, _F]):
    """A fact as one node holds it: as its own, or from a node that it calls."""

    __slots__ = ("calls", "fact", "node", "source")

    def __init__(self, node: _T, fact: _F, source: "Held[_T, _F] | None" = None) -> None:
        self.node = node
        self.fact = fact
        self.source = source
        """The same fact, one call nearer to its owner."""
        self.calls: int = source.calls + 1 if source else 0

    def callees(self) -> Iterator[_T]:
        """The nodes on the way to the fact, its owner last."""
        step = self.source
        while step:
            yield step.node
            step = step.source


def pass_to_callers(
    known: Iterable[Held[_T, _F]],
    callers: Callable[[_T], Iterable[_T]],
    most: int,
    group: Callable[[_F], Hashable] = lambda _: None,
) -> list[Held[_T, _F]]:
    """What the nodes gain from all that they reach, nearest first, and among equals in the order given.

    Beside its own, a node takes the `most` nearest facts of each group. So for one group the work is linear
    in the graph, even where everything reaches everything. Nodes and facts are told apart by their `id()`.
    """
    starts = sorted(known, key=lambda held: held.calls)
    groups = grouped((group(held.fact), held) for held in starts)
    gained: list[Held[_T, _F]] = []
    for of_one_group in groups.values():
        gained += _pass_group(of_one_group, callers, most)
    if len(groups) > 1:
        rank = {id(held.fact): number for number, held in enumerate(starts)}
        gained.sort(key=lambda held: (held.calls, rank[id(held.fact)]))
    return gained


class _Receiver(Generic[_T]):
    """A node, while the facts of one group are passed on."""

    __slots__ = ("callers", "facts", "node", "room")

    def __init__(self, node: _T, room: int) -> None:
        self.node = node
        self.room = room
        self.facts: set[int] = set()
        self.callers: list[_Receiver[_T]] | None = None


def _pass_group(
    starts: list[Held[_T, _F]], callers: Callable[[_T], Iterable[_T]], most: int
) -> list[Held[_T, _F]]:
    receivers: dict[int, _Receiver[_T]] = {}

    def receiver_for(node: _T) -> _Receiver[_T]:
        return receivers.get(id(node)) or receivers.setdefault(id(node), _Receiver(node, most))

    for held in starts:
        receiver_for(held.node).facts.add(id(held.fact))
    gained: list[Held[_T, _F]] = []
    for held in _nearest_first(starts, gained):
        callee = receivers[id(held.node)]
        if callee.callers is None:
            callee.callers = list(map(receiver_for, callers(held.node)))
        fact = id(held.fact)
        # A caller that is full is dropped, so that no later fact has to look at it.
        with_room = []
        for caller in callee.callers:
            if caller.room:
                with_room.append(caller)
                if fact not in caller.facts:
                    caller.facts.add(fact)
                    caller.room -= 1
                    gained.append(Held(caller.node, held.fact, held))
        callee.callers = with_room
    return gained


def _nearest_first(starts: list[Held[_T, _F]], growing: list[Held[_T, _F]]) -> Iterator[Held[_T, _F]]:
    """Merge two lists that are each in order of distance. The second grows while it is read."""
    done = 0
    for start in starts:
        while done < len(growing) and growing[done].calls < start.calls:
            yield growing[done]
            done += 1
        yield start
    yield from islice(growing, done, None)


def nearest_targets(
    targets: Iterable[_T], callers: Callable[[_T], Iterable[_T]], most: int
) -> dict[int, list[_T]]:
    """By its `id()`, each node's `most` nearest targets, nearest first. A target is the nearest to itself."""
    own = list({id(target): Held(target, target) for target in targets}.values())
    nearest = grouped((id(held.node), held.fact) for held in (*own, *pass_to_callers(own, callers, most)))
    return {node: found[:most] for node, found in nearest.items()}
