"""Follow values through a program of many files from one start, such as a call of a tool.

Each run has a heap and a budget of its own. But many tools begin with the same costly call that is given
nothing of theirs, such as `get_client(ctx)`. That is a run too. It is made once, and each tool gets a copy of
its result.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from kilnfmt.core.giving_up import watching
from kilnfmt.review.flows import ir
from kilnfmt.review.flows.ambient import Definitions, Outcome, SharedRun
from kilnfmt.review.flows.engine import facts_from
from kilnfmt.review.flows.heap import Heap
from kilnfmt.review.flows.interpreter import Interpreter
from kilnfmt.review.flows.sinks import Sinks
from kilnfmt.review.flows.tables import Tables

_STEPS_PER_CALL = 3_000_000
_STEPS_PER_BRIEF_CALL = 150_000
_STEPS_PER_SHARED_RUN = 5_000_000
_STEPS_PER_LOAD = 30_000
# Whatever takes fewer is done again for each tool, which is exact.
_WORTH_SHARING = 5_000
# Calls can nest 40 deep, and the last may read a global that takes as many to make.
_STACK_DEPTH = 5000
_RESULT = ir.Variable("result", None)

_Program = Callable[[], ir.Node]
"""Lowering is a part of the run, since code may nest too deeply for it."""


class Runs:
    """In each method, `line` is where to report that the code is too tangled."""

    def __init__(self, definitions: Definitions, tables: Tables, *, is_brief: bool) -> None:
        """`is_brief` is for a test or an example. There may be thousands, and they share nothing."""
        self._definitions = definitions
        self._tables = tables
        self._is_brief = is_brief
        self._shared: dict[Hashable, Outcome | None] = {}

    def call(self, program: _Program, line: int) -> Outcome:
        if self._is_brief:
            return self._run(program, line, _STEPS_PER_BRIEF_CALL, None)
        return self._run(program, line, _STEPS_PER_CALL, self._shared_run)

    def load(self, top_level: _Program, line: int, characters: int) -> Outcome:
        """A `main()` may lead to all the program. What is not entered is left to be shown by its own file."""
        following = _STEPS_PER_LOAD + characters
        return self._run(top_level, line, _STEPS_PER_CALL + 4 * following, None, following)

    def _run(
        self,
        program: _Program,
        line: int,
        steps: int,
        shared_run: SharedRun | None,
        following: int | None = None,
    ) -> Outcome:
        """With `following`, no tool is entered, and after that many steps no other function either."""
        heap = Heap(steps, self._tables.environments, iterates_entries=False)
        sinks = Sinks(heap, at_every_line=True)
        interpreter = Interpreter(heap, sinks, self._tables)
        ambient = interpreter.link(self._definitions, shared_run or (lambda *_: None))
        if following is not None:
            ambient.only_load(steps - following)

        def run() -> None:
            interpreter.run(ir.Assignment(_RESULT, program(), 0), with_uncalled=following is None)

        with deep_stack(), watching():
            facts = facts_from(run, heap, sinks, line)
        return ambient.outcome(facts, _RESULT.key, steps - heap.steps_left)

    def _shared_run(self, key: Hashable, program: ir.Node, line: int) -> Outcome | None:
        """None if it is cheap, or is under way."""
        if key not in self._shared:
            self._shared[key] = None
            outcome = self._run(lambda: program, line, _STEPS_PER_SHARED_RUN, self._shared_run)
            if outcome.steps > _WORTH_SHARING or outcome.shared:
                self._shared[key] = outcome
        return self._shared[key]


@contextmanager
def deep_stack() -> Iterator[None]:
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, _STACK_DEPTH))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
