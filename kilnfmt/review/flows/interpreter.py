"""Evaluate a program on sets of possible values. Nothing in it is run.

Every branch is taken, a loop is repeated until it brings nothing new, and each call of one of the tool's
own functions is followed with the values that it is given there.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from kilnfmt.core.shapes import ANY, Shapes
from kilnfmt.review.facts import ARGUMENT, REPLY
from kilnfmt.review.flows import ir as p
from kilnfmt.review.flows.frames import Branch, Frame
from kilnfmt.review.flows.functions import Functions
from kilnfmt.review.flows.heap import Given, Heap
from kilnfmt.review.flows.library import assign
from kilnfmt.review.flows.sinks import Exits
from kilnfmt.review.flows.tables import Tables
from kilnfmt.review.flows.values import (
    ANYTHING,
    NOTHING,
    NUMBER,
    SPELT_OUT,
    Box,
    Closure,
    Scope,
    Text,
    Thing,
    Value,
    concatenated,
    either,
    made_safe,
    string,
)

# The methods that put something into a container, and whether that is a list.
_CHANGERS = dict.fromkeys(("append", "extend", "insert", "add", "push", "unshift"), True)
_CHANGERS |= dict.fromkeys(("update", "set", "setdefault", "__setitem__"), False)
_A_NUMBER = Value([Text((NUMBER,))])


class Machine:
    def __init__(self, heap: Heap, exits: Exits, tables: Tables, arguments: Shapes) -> None:
        self._heap, self._exits, self._shapes = heap, exits, arguments
        self._functions = Functions(heap, exits, tables, self.value)
        self._raised = Box(True)
        self._tested: dict[p.OneOf, tuple[Hashable, Value]] = {}
        kinds: list[type] = [p.Node, *p.Node.__subclasses__()]
        self._steps: dict[type, Callable[[Any, Frame], Value]] = {
            kind: getattr(self, f"_{kind.__name__.lower()}") for kind in kinds
        }

    def run(self, program: p.Node) -> None:
        """Again and again, since what one part puts into a container may be taken out by an earlier one."""
        scope, version = Scope(), -1
        while version != self._heap.version:
            version = self._heap.version
            self.value(program, Frame(scope))
            self._functions.call_the_rest()

    def value(self, node: p.Node, frame: Frame) -> Value:
        value = self._steps[type(node)](node, frame)
        self._heap.spend(1 + value.size)
        return value

    def _node(self, node: p.Node, frame: Frame) -> Value:
        return NOTHING

    def _string(self, node: p.String, frame: Frame) -> Value:
        return string(node.text)

    def _number(self, node: p.Number, frame: Frame) -> Value:
        parts = either(*[self.value(part, frame) for part in node.parts])
        return made_safe(parts) if parts.atoms else _A_NUMBER

    def _outside(self, node: p.Outside, frame: Frame) -> Value:
        return Value([Thing(node.name)], node.line)

    def _arguments(self, node: p.Arguments, frame: Frame) -> Value:
        return Value(self._heap.argument(node.name, self._shapes if node.has_schema else ANY))

    def _caught(self, node: p.Caught, frame: Frame) -> Value:
        return either(ANYTHING, self._heap.field(self._raised, None))

    def _variable(self, node: p.Variable, frame: Frame) -> Value:
        owner = frame.scope.owning(node.owner)
        if owner is frame.scope:
            return either(frame.now.get(node.key, NOTHING), owner.from_within.get(node.key, NOTHING))
        return owner.ever(node.key)

    def _either(self, node: p.Either, frame: Frame) -> Value:
        values = [self.value(part, frame) for part in node.parts]
        if node.skips_empty:
            values[:-1] = (Value((a for a in v.atoms if a != Text(("",))), 0, (v,)) for v in values[:-1])
        return either(*values)

    def _block(self, node: p.Block, frame: Frame) -> Value:
        # What follows a `return` is evaluated too: a wrong guess at what is dead must hide nothing.
        value = NOTHING
        for part in node.parts:
            value = self.value(part, frame)
        return value

    def _concatenation(self, node: p.Concatenation, frame: Frame) -> Value:
        parts = [self.value(part, frame) for part in node.parts]
        if not parts[0].lists:
            return self._heap.joined(parts, node.line)
        chained = self._heap.sequence((node, frame.site), [(part, True) for part in parts], node.line)
        return either(chained, self._heap.joined(parts, node.line)) if parts[0].texts else chained

    def _member(self, node: p.Member, frame: Frame) -> Value:
        owner, key = self.value(node.owner, frame), self.value(node.key, frame)
        narrowed = frame.now.get((owner.atoms, key.atoms)) if len(owner.atoms) == 1 else None
        return narrowed or self._functions.member(owner, key, node.line)

    def _items(self, node: p.Items, frame: Frame) -> Value:
        return self._heap.items(self.value(node.owner, frame), node.line)

    def _entered(self, node: p.Entered, frame: Frame) -> Value:
        return self._functions.entered(self.value(node.owner, frame), Given(node, node.line, [], {}))

    def _spread(self, node: p.Spread, frame: Frame) -> Value:
        return self.value(node.owner, frame)

    def _collection(self, node: p.Collection, frame: Frame) -> Value:
        if node.is_list:
            items = [(self.value(item, frame), isinstance(item, p.Spread)) for _, item in node.entries]
            return self._heap.sequence((node, frame.site), items, node.line)
        box = self._heap.box((node, frame.site))
        for key, item in node.entries:
            value = self.value(item, frame).at(node.line)
            if key is None:
                self._heap.update(box, Given(node, node.line, [value], {}))
            else:
                self._heap.put_under(box, self.value(key, frame), value)
        return Value([box], node.line)

    def _call(self, node: p.Call, frame: Frame) -> Value:
        site, line = (node, frame.site), node.line
        if isinstance(node.callee, p.Member):
            owner, key = self.value(node.callee.owner, frame), self.value(node.callee.key, frame)
        else:
            owner, key = self.value(node.callee, frame), None
        positional, more = self._heap.spread(
            [(self.value(argument, frame), isinstance(argument, p.Spread)) for argument in node.arguments],
            line,
        )
        keywords = [(name, self.value(value, frame)) for name, value in node.keywords]
        mapping = either(*[value for name, value in keywords if name is None])
        named = {name: value for name, value in keywords if name is not None}
        given = Given(site, line, positional, named, more, mapping, node.is_statement)
        if key is None:
            return self._functions.call(owner, given)
        name = (
            node.callee.key.text
            if isinstance(node.callee, p.Member) and isinstance(node.callee.key, p.String)
            else ""
        )
        if name in _CHANGERS and isinstance(node.callee, p.Member):
            added = either(*given.all)
            owner = self._as_container(node.callee.owner, owner, added, frame, line, _CHANGERS[name])
        receiver = self.value(node.receiver, frame) if node.receiver else None
        return self._functions.call_method(owner, key, given, receiver)

    def _assignment(self, node: p.Assignment, frame: Frame) -> Value:
        value = self.value(node.value, frame).at(node.line)
        self._store(node.target, value, frame, node.line)
        return value

    def _store(self, target: p.Node, value: Value, frame: Frame, line: int) -> None:
        if isinstance(target, p.Member):
            owner = self._as_container(target.owner, self.value(target.owner, frame), value, frame, line)
            assign(self._functions.outside, owner, self.value(target.key, frame), value, line)
        elif isinstance(target, p.Variable) and (home := frame.scope.owning(target.owner)) is not frame.scope:
            home.shared[target.key] = self._heap.grown(home.ever(target.key), value)
            home.from_within[target.key] = self._heap.grown(home.from_within.get(target.key, NOTHING), value)
        elif isinstance(target, p.Variable):
            self._functions.bind(frame, target.key, value)

    def _as_container(
        self, node: p.Node, owner: Value, added: Value, frame: Frame, line: int, is_list: bool = False
    ) -> Value:
        """What is put into an argument or into parsed JSON is kept in a container beside that."""
        heap = self._heap
        if not owner.is_opaque:
            return owner
        for hole in (hole for hole in owner.holes if hole.origin):
            heap.added[hole] = heap.grown(heap.added.get(hole, NOTHING), added)
        if not any(isinstance(atom, Box) and atom.is_list == is_list for atom in owner.atoms):
            owner = either(owner, Value([heap.box((node, frame.site), is_list=is_list)]))
            self._store(node, owner, frame, line)
        return owner

    def _function(self, node: p.Function, frame: Frame) -> Value:
        return self._functions.define(Closure(node, frame.scope))

    def _class(self, node: p.Class, frame: Frame) -> Value:
        box = self._heap.box(node)
        box.is_class, box.names = True, node.fields
        bases = either(*[self.value(base, frame) for base in node.bases])
        box.bases = self._heap.grown(box.bases, bases, counts=box.was_read)
        for name, member in node.members:
            self._heap.put(box, name, self.value(member, frame))
        return self._functions.define_class(box)

    def _not(self, node: p.Not, frame: Frame) -> Value:
        self.value(node.test, frame)
        return NOTHING

    def _all(self, node: p.All, frame: Frame) -> Value:
        return [self.value(part, frame) for part in node.parts][-1]

    def _oneof(self, node: p.OneOf, frame: Frame) -> Value:
        heap, value, choices = self._heap, self.value(node.subject, frame), self.value(node.choices, frame)
        self._tested.pop(node, None)
        whose = sorted(
            hole._replace(safe=SPELT_OUT) for hole in value.holes if hole.origin in (ARGUMENT, REPLY)
        )
        if any(map(heap.is_environment, choices.atoms)):
            self._exits.variable(value, node.line)
        elif whose and choices and not choices.texts and (key := self._place_of(node.subject, frame)):
            items = heap.text(heap.items(choices, node.line), node.line)
            if items and not any(hole.origin in (ARGUMENT, REPLY) for hole in items.holes):
                frame.set(key, value)
                self._tested[node] = key, concatenated([items, Value([Text(tuple(whose))], 0, [value])])
        return NOTHING

    def _place_of(self, node: p.Node, frame: Frame) -> Hashable:
        """A variable of this call, or a property of one argument."""
        if isinstance(node, p.Variable):
            return node.key if frame.scope.owning(node.owner) is frame.scope else None
        if (
            isinstance(node, p.Member)
            and isinstance(node.owner, p.Variable)
            and isinstance(node.key, p.String)
        ):
            owner = self.value(node.owner, frame)
            is_one = len(owner.atoms) == 1 and all("[]" not in hole.name for hole in owner.holes)
            return (owner.atoms, string(node.key.text).atoms) if is_one and owner.texts else None
        return None

    def _assume(self, test: p.Node, holds: bool, frame: Frame) -> None:
        """A value that has been found among constants is one of them from there on."""
        if isinstance(test, p.Not):
            self._assume(test.test, not holds, frame)
        elif isinstance(test, p.All) and holds:
            for part in test.parts:
                self._assume(part, True, frame)
        elif isinstance(test, p.OneOf) and holds and test in self._tested:
            frame.set(*self._tested[test])

    def _branches(self, node: p.Branches, frame: Frame) -> Value:
        def taken(test: p.Node, body: p.Node) -> Value:
            self._assume(test, True, frame)
            return self.value(body, frame)

        def tested() -> Value:
            for test, body in node.cases:
                self.value(test, frame)
                branches.append(frame.branch(partial(taken, test, body), whole=True))
                self._heap.spend(len(branches[-1].last))
                self._assume(test, False, frame)
            return self.value(node.otherwise, frame)

        was_going, frame.goes_on = frame.goes_on, True
        branches: list[Branch] = []
        branches.append(frame.branch(tested))
        self._heap.spend(frame.merge(branches))
        frame.goes_on &= was_going
        return either(*[branch.value for branch in branches])

    def _loop(self, node: p.Loop, frame: Frame) -> Value:
        was_going, is_growing = frame.goes_on, True
        while is_growing:
            frame.goes_on, is_growing = True, False
            for key, value in frame.branch(partial(self.value, node.body, frame)).seen.items():
                before, after = frame.now[key], self._heap.grown(frame.now[key], value, counts=False)
                frame.set(key, after)
                is_growing |= after is not before and not after.outline() <= before.outline()
        frame.goes_on = was_going
        return NOTHING

    def _attempt(self, node: p.Attempt, frame: Frame) -> Value:
        def after_any_step(body: p.Node) -> Value:
            for key, value in tried.seen.items():
                frame.set(key, either(frame.now[key], value))
            self._heap.spend(len(tried.seen))
            return self.value(body, frame)

        was_going, frame.goes_on = frame.goes_on, True
        tried = frame.branch(partial(self.value, node.body, frame))
        handled = [frame.branch(partial(after_any_step, handler)) for handler in node.handlers]
        last = frame.branch(partial(after_any_step, node.finally_)) if node.finally_ else None
        self._heap.spend(frame.merge([tried, *handled]))
        for key, value in last.last.items() if last else ():
            frame.set(key, either(frame.now[key], value))
        frame.goes_on &= was_going
        return NOTHING

    def _leave(self, node: p.Leave, frame: Frame) -> Value:
        value = self.value(node.value, frame).at(node.line)
        if node.how == "raise":
            self._heap.put(self._raised, None, self._heap.blended([value], node.line))
        elif node.how != "jump":
            frame.results.append(value)
            if frame.scope.outer is None:  # The model is given it.
                self._heap.text(value, node.line)
        frame.goes_on &= node.how == "yield"
        return NOTHING
