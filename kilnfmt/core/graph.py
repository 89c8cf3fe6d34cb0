"""Walk any graph: who calls whom, or what holds what. No depth can exhaust Python's stack."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

_T = TypeVar("_T")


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
