"""Walk any graph: who calls whom, or what holds what. No depth can exhaust Python's stack."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

_T = TypeVar("_T")
_K = TypeVar("_K")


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


def nearest_targets(
    targets: Iterable[_T], backward: Callable[[_T], Iterable[_T]], most: int
) -> dict[int, list[_T]]:
    """By its `id()`, each node's `most` nearest targets, nearest first. A target is the nearest to itself.

    One walk back from all targets at once, in which a node passes on `most` of them and no more.
    """
    arrived = {id(target): (target, [target]) for target in targets}
    found = {key: {key: target} for key, (target, _) in arrived.items()}
    while arrived:
        passing, arrived = arrived.values(), {}
        for node, news in passing:
            for earlier in backward(node):
                known = found.setdefault(id(earlier), {})
                for target in news:
                    if len(known) == most:
                        break
                    if id(target) not in known:
                        known[id(target)] = target
                        arrived.setdefault(id(earlier), (earlier, []))[1].append(target)
    return {key: list(known.values()) for key, known in found.items()}
