"""How an analysis says that it stopped at a limit, so that its silence is not taken for a pass.

It calls `give_up` and carries on as if the answer were unknown. `check` watches for that and fails, and
`review` counts the code as dynamic. Where nobody watches, nothing happens.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from itertools import islice
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_T = TypeVar("_T")

_REASONS: ContextVar[set[str] | None] = ContextVar("reasons", default=None)


def give_up(reason: str) -> None:
    """`reason` is a clause that names the limit, such as "calls nest more than 40 deep"."""
    reasons = _REASONS.get()
    if reasons is not None:
        reasons.add(reason)


def at_most(items: Iterable[_T], most: int, reason: str) -> Iterator[_T]:
    """The first `most` items. Gives up only if one more is asked for, and there is one."""
    rest = iter(items)
    yield from islice(rest, most)
    if list(islice(rest, 1)):
        give_up(reason)


@contextmanager
def watching() -> Iterator[set[str]]:
    """Collects the reasons that are given within the block. An outer watcher does not hear them."""
    reasons: set[str] = set()
    token = _REASONS.set(reasons)
    try:
        yield reasons
    finally:
        _REASONS.reset(token)


def cached_with_reasons(size: int) -> Callable[[Callable[_P, _T]], Callable[_P, _T]]:
    """`lru_cache` for an analysis that may give up. Whoever gets the answer is also told the reasons."""

    def decorate(analysis: Callable[_P, _T]) -> Callable[_P, _T]:
        @lru_cache(maxsize=size)
        def answer(*args: Any, **kwargs: Any) -> tuple[_T, set[str]]:
            with watching() as reasons:
                return analysis(*args, **kwargs), reasons

        @wraps(analysis)
        def cached(*args: _P.args, **kwargs: _P.kwargs) -> _T:
            result, reasons = answer(*args, **kwargs)  # type: ignore[arg-type]
            for reason in reasons:
                give_up(reason)
            return result

        return cached

    return decorate
