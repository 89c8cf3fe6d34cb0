"""The values that are there before a tool is called: globals, and the variables of a function around it.

To run every module's top level for every tool would take quadratic time. So a variable is worked out when it
is first read, from just the statements that set it, and no fact is recorded for those.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import NamedTuple, Protocol

from kilnfmt.core.graph import walk
from kilnfmt.languages.library import DYNAMIC_CODE
from kilnfmt.review import facts
from kilnfmt.review.flows import ir
from kilnfmt.review.flows.copying import Copier
from kilnfmt.review.flows.frames import Frame
from kilnfmt.review.flows.heap import Arguments
from kilnfmt.review.flows.runtime import Runtime
from kilnfmt.review.flows.values import (
    ANYTHING,
    NOTHING,
    UNTRUSTED,
    AbstractValue,
    Closure,
    HeapObject,
    LibraryObject,
    Scope,
    union,
)
from kilnfmt.review.support import CodeUse

# Settings and clients are made within a few calls. Further off lies the rest of the program.
_MOST_CALLS_PER_VALUE = 60
_FURTHER_CONSTRUCTORS = 140
_UNTRACED = AbstractValue([LibraryObject(ir.UNTRACED)])


class Definitions(Protocol):
    def writers(self, key: Hashable) -> Sequence[ir.Node]:
        """The statements that set a variable, or put something into it."""

    def instances_with(self, method: str) -> Sequence[Hashable]:
        """The keys of variables that each hold the objects of a class with such a method."""

    def is_costly(self, key: Hashable) -> bool:
        """Whether the variable holds objects for which much of the program may have to be followed."""

    def attribute_key(self, cls: Hashable, name: str) -> Hashable:
        """The key of a variable that holds all that a class's methods assign to that attribute."""


class Outcome(NamedTuple):
    """What one run has found."""

    facts: Sequence[CodeUse]
    reached: Collection[Hashable]
    """The `key` of each function that was called."""
    library_calls: Collection[tuple[str, int]]
    """The name and the line of each."""
    variables: Collection[Hashable]
    """The keys of those that it has read without setting them."""
    result: AbstractValue
    steps: int
    is_whole: bool
    """False if it stopped at a limit."""
    leaves_taint: bool
    """Whether it has left something in a global that may matter to another tool."""
    shared: Sequence[Outcome]
    """The runs that it has taken over. What those have found counts for it too."""


SharedRun = Callable[[Hashable, ir.Node, int], Outcome | None]


class Ambient:
    """For one run. It also decides which calls are followed, and keeps note of them."""

    def __init__(
        self,
        definitions: Definitions,
        shared_run: SharedRun,
        runtime: Runtime,
        evaluate_muted: Callable[[ir.Node, Frame], None],
        top: Scope,
    ) -> None:
        self._definitions = definitions
        self._evaluate_muted = evaluate_muted
        self._sinks = runtime.sinks
        self._heap = runtime.heap
        self._top = top
        self._shared_run = shared_run
        self._copier = Copier(top)
        self._copies: dict[Hashable, AbstractValue] = {}
        self._taken_over: dict[Hashable, Outcome] = {}
        self._evaluated: set[ir.Node] = set()
        # These two limit the work for the variable that is being read.
        self._calls_left = 0
        self._steps_kept = 0
        self._keys_read: set[Hashable] = set()
        self._stops_at: int | None = None
        self._is_whole = True
        self._reached: set[Hashable] = set()
        self._library_calls: dict[tuple[str, int], None] = {}

    def outcome(self, found: Sequence[CodeUse], result: Hashable, steps: int) -> Outcome:
        shared = list(self._taken_over.values())
        is_whole = self._is_whole and all(use.kind != DYNAMIC_CODE for use in found)
        leaves_taint = not is_whole or self._leaves_taint(found, result)
        value = self._top.capture(result)
        return Outcome(
            found,
            self._reached,
            self._library_calls,
            self._keys_read,
            value,
            steps,
            is_whole,
            leaves_taint,
            shared,
        )

    def _shared_result(self, closure: Closure, args: Arguments) -> AbstractValue | None:
        """For a costly call that is given nothing that is known, and so is the same for every tool."""
        if closure.scope is not self._top or closure.receiver or not _is_blank(args):
            return None
        function = closure.function
        key = function, len(args.positional), *args.keywords
        keywords = [(name, ir.Unknown()) for name in args.keywords]
        call = ir.Call(function, [ir.Unknown() for _ in args.positional], 0, keywords)
        outcome = self._shared_run(key, call, function.line)
        if outcome is None or self._has_tainted(outcome):
            return None
        if not self._sinks.is_muted:
            self._taken_over[key] = outcome
        return self._copy(key, outcome).at(args.line)

    def _has_tainted(self, outcome: Outcome) -> bool:
        """Whether this run has put an argument into a global that the shared one reads."""
        read = (key for each in walk([outcome], lambda each: each.shared) for key in each.variables)
        values = [self._top.capture(key) for key in read if key in self._top.captured]
        return any(hole.source in UNTRUSTED for hole in self._heap.holes_within(union(*values)))

    def _leaves_taint(self, found: Sequence[CodeUse], result: Hashable) -> bool:
        """Whether an argument, or a variable or a file that the run has read, is still there after it."""
        kept = [value for key, value in self._top.captured.items() if key != result]
        holes = self._heap.holes_within(union(*kept, *self._copies.values()))
        read = {use.detail for use in found if use.kind in (facts.VARIABLE, facts.PATH)}
        return any(hole.source in UNTRUSTED or (hole.source and hole.name in read) for hole in holes)

    def _copy(self, key: Hashable, outcome: Outcome) -> AbstractValue:
        if key not in self._copies:
            self._copies[key] = self._copier.copy(outcome.result)
        return self._copies[key]

    def value_of(self, key: Hashable) -> AbstractValue:
        if key in self._copies:
            return self._copies[key]
        if key not in self._keys_read:
            self._keys_read.add(key)
            is_costly = self._definitions.is_costly(key)
            if is_costly and (outcome := self._shared_run(key, ir.Variable(key, None), 0)):
                return self._copy(key, outcome)
            if not self._sinks.is_muted:
                self._calls_left = _MOST_CALLS_PER_VALUE
                self._steps_kept = self._heap.steps_left * 4 // 5
            for statement in self._definitions.writers(key):
                if statement not in self._evaluated:
                    self._evaluated.add(statement)
                    self._evaluate_muted(statement, Frame(self._top))
        value = self._top.capture(key)
        self._sinks.note_credentials(value)
        return value

    def assigned_elsewhere(self, instance: HeapObject, name: str) -> AbstractValue:
        """For an attribute that is empty so far. A method such as `connect` may have set it earlier."""
        if not instance.bases or self._sinks.is_muted:
            return NOTHING
        classes = [each.key for each in walk([instance], lambda each: each.bases.objects) if each.key]
        return union(*[self.value_of(self._definitions.attribute_key(cls, name)) for cls in classes])

    def only_load(self, steps_left: int) -> None:
        """Enter no tool, since to hand one to its framework is not to run it. Nor go on past `steps_left`."""
        self._stops_at = steps_left

    def instead_of(self, closure: Closure, args: Arguments) -> AbstractValue | None:
        """What stands for the result of a call that is not followed here. None if it is to be."""
        function = closure.function
        is_tool = function.model_arguments is not None
        if self._stops_at is not None and self._heap.steps_left < self._stops_at:
            self._is_whole = False
            return ANYTHING
        if is_tool and (self._sinks.is_muted or self._stops_at is not None):
            return ANYTHING
        if not self._sinks.is_muted:
            self._reached.add(function.key)
        elif not self._has_room_for(function):
            return _UNTRACED
        return None if is_tool else self._shared_result(closure, args)

    def _has_room_for(self, function: ir.Function) -> bool:
        self._calls_left -= 1
        allowance = _FURTHER_CONSTRUCTORS if function.name == "__init__" else 0
        return self._calls_left + allowance >= 0 and self._heap.steps_left > self._steps_kept

    def note_call(self, callee: LibraryObject, line: int) -> None:
        if callee.name == ir.UNTRACED:
            self._sinks.record(facts.UNTRACED, "a call", line, "calls a function that could not be traced")
        elif not self._sinks.is_muted:
            self._library_calls[callee.name, line] = None

    def instances_with(self, method: str, most: int) -> tuple[AbstractValue, int]:
        """The objects of the first `most` classes that have such a method, and how many classes do."""
        keys = self._definitions.instances_with(method)
        return union(*map(self.value_of, keys[:most])), len(keys)


def _is_blank(args: Arguments) -> bool:
    return not (args.more or args.mapping) and all(each.atoms in ((), ANYTHING.atoms) for each in args.all)
