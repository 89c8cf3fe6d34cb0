"""The abstract interpreter: evaluate the IR on abstract values. Nothing in the program is run.

Every branch is taken, a loop is repeated until it brings nothing new, and each call of one of the tool's
own functions is followed with the values that it is given there.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable
from functools import partial
from typing import Any

from kilnfmt.core.graph import grouped
from kilnfmt.core.shapes import ANY, Shapes
from kilnfmt.review.facts import ENVIRONMENT
from kilnfmt.review.flows import ir, library
from kilnfmt.review.flows.ambient import Ambient, Definitions, SharedRun
from kilnfmt.review.flows.effects.data import model_input
from kilnfmt.review.flows.frames import Branch, Frame
from kilnfmt.review.flows.functions import Functions
from kilnfmt.review.flows.heap import Arguments, Heap
from kilnfmt.review.flows.sinks import Sinks
from kilnfmt.review.flows.tables import Tables
from kilnfmt.review.flows.values import (
    ANYTHING,
    NOTHING,
    NUMBER,
    SPELLED_OUT,
    UNTRUSTED,
    AbstractValue,
    Closure,
    HeapObject,
    LibraryObject,
    Scope,
    Text,
    concatenated,
    is_untraced,
    sanitized,
    string,
    union,
)

_LIST_MUTATORS = frozenset({"append", "extend", "insert", "add", "push", "unshift"})
_MUTATORS = _LIST_MUTATORS | {"update", "set", "setdefault", "__setitem__"}
_SOME_NUMBER = AbstractValue([Text((NUMBER,))])
_EMPTY_STRING = Text(("",))


class Interpreter:
    def __init__(self, heap: Heap, sinks: Sinks, tables: Tables, argument_shapes: Shapes = ANY) -> None:
        self._tables = tables
        self._top = Scope()
        self._heap = heap
        self._sinks = sinks
        self._argument_shapes = argument_shapes
        self._functions = Functions(heap, sinks, tables, self.evaluate)
        self._ambient: Ambient | None = None
        self._raised = HeapObject(is_list=True)
        self._has_caught = False
        self._narrowings: dict[ir.OneOf, tuple[Hashable, AbstractValue]] = {}
        """For each test, the variable that it narrows where it holds, and to what."""
        self._evaluators: dict[type[ir.Node], Callable[[Any, Frame], AbstractValue]] = {
            ir.And: self._and,
            ir.AnyItem: self._any_item,
            ir.Assignment: self._assignment,
            ir.Block: self._block,
            ir.Call: self._call,
            ir.CaughtException: self._caught_exception,
            ir.Class: self._class,
            ir.Collection: self._collection,
            ir.Concatenation: self._concatenation,
            ir.Decorated: self._decorated,
            ir.Either: self._either,
            ir.Empty: self._empty,
            ir.Enter: self._enter,
            ir.Fallback: self._fallback,
            ir.Function: self._function,
            ir.If: self._if,
            ir.Jump: self._jump,
            ir.LibraryName: self._library_name,
            ir.Loop: self._loop,
            ir.Member: self._member,
            ir.ModelArguments: self._model_arguments,
            ir.Not: self._not,
            ir.Number: self._number,
            ir.OneOf: self._one_of,
            ir.Spread: self._spread,
            ir.String: self._string,
            ir.Try: self._try,
            ir.Unknown: self._unknown,
            ir.Variable: self._variable,
        }

    def link(self, definitions: Definitions, shared_run: SharedRun) -> Ambient:
        """Let the program use variables that it does not set itself."""
        functions = self._functions
        ambient = Ambient(definitions, shared_run, functions.runtime, functions.evaluate_muted, self._top)
        self._ambient = functions.ambient = ambient
        return ambient

    def run(self, program: ir.Node, *, with_uncalled: bool = True, skipped: Container[Hashable] = ()) -> None:
        """To a fixed point, since what one part puts into a container may be taken out by an earlier one.

        `with_uncalled` also follows the functions that nothing calls, except those whose keys are `skipped`.
        """
        version = -1
        while version != self._heap.version:
            version = self._heap.version
            self._raised.was_read = False
            self.evaluate(program, Frame(self._top))
            if with_uncalled:
                self._raised.was_read = self._has_caught  # These may have run within any `try`.
                self._functions.call_uncalled(skipped)
            self._functions.finish_pass()

    def evaluate(self, node: ir.Node, frame: Frame) -> AbstractValue:
        value = self._evaluators[type(node)](node, frame)
        heap = self._heap
        heap.steps_left -= 1 + value.size  # As `spend`, without a call for each node.
        if heap.steps_left < 0:
            heap.spend(0)
        return value

    # Values

    def _empty(self, node: ir.Empty, frame: Frame) -> AbstractValue:
        return NOTHING

    def _unknown(self, node: ir.Unknown, frame: Frame) -> AbstractValue:
        return ANYTHING

    def _string(self, node: ir.String, frame: Frame) -> AbstractValue:
        return string(node.text)

    def _number(self, node: ir.Number, frame: Frame) -> AbstractValue:
        parts = union(*[self.evaluate(part, frame) for part in node.parts])
        return sanitized(parts) if parts.atoms else _SOME_NUMBER

    def _library_name(self, node: ir.LibraryName, frame: Frame) -> AbstractValue:
        rule = self._tables.rule(node.name)
        if rule.effect == "input":
            return union(model_input(self._heap, rule, node.line), AbstractValue([LibraryObject(node.name)]))
        return AbstractValue([LibraryObject(node.name)], node.line)

    def _model_arguments(self, node: ir.ModelArguments, frame: Frame) -> AbstractValue:
        shapes = self._argument_shapes if node.has_schema else ANY
        return AbstractValue(self._heap.argument(node.name, node.shapes or shapes))

    def _caught_exception(self, node: ir.CaughtException, frame: Frame) -> AbstractValue:
        """What is raised later cannot be caught here, so this read alone calls for no further pass."""
        self._has_caught = True
        return union(ANYTHING, *self._raised.entries.values())

    def _variable(self, node: ir.Variable, frame: Frame) -> AbstractValue:
        scope = frame.scope if frame.scope.key is node.owner else frame.scope.of_function(node.owner)
        if (
            self._ambient
            and scope is self._top
            and not (scope is frame.scope and frame.variables.get(node.key))
        ):
            return self._ambient.value_of(node.key)
        if scope is frame.scope:
            value = frame.variables.get(node.key, NOTHING)
            frame.reads.append((node.key, value))
            return union(value, scope.set_by_inner[node.key]) if node.key in scope.set_by_inner else value
        return scope.capture(node.key)

    def _fallback(self, node: ir.Fallback, frame: Frame) -> AbstractValue:
        first = self.evaluate(node.first, frame)
        traced = [atom for atom in first.atoms if not is_untraced(atom)]
        if traced and len(traced) == len(first.atoms):
            return first
        otherwise = self.evaluate(node.otherwise, frame)
        return union(first.narrowed(traced), otherwise) if otherwise else first

    def _either(self, node: ir.Either, frame: Frame) -> AbstractValue:
        values = [self.evaluate(part, frame) for part in node.parts]
        if node.skips_empty:
            values[:-1] = map(_without_empty_string, values[:-1])
        return union(*values)

    def _concatenation(self, node: ir.Concatenation, frame: Frame) -> AbstractValue:
        parts = [self.evaluate(part, frame) for part in node.parts]
        if not parts[0].lists:
            return self._heap.concatenate(parts, node.line)
        chained = self._heap.chain((node, frame.site), parts, node.line)
        return union(chained, self._heap.concatenate(parts, node.line)) if parts[0].texts else chained

    def _member(self, node: ir.Member, frame: Frame) -> AbstractValue:
        owner = self.evaluate(node.owner, frame)
        key = self.evaluate(node.key, frame)
        # See `_narrowing_key`.
        if len(owner.atoms) == 1 and (narrowed := frame.variables.get((owner.atoms, key.atoms))):
            return narrowed
        return self._functions.member(owner, key, node.line)

    def _any_item(self, node: ir.AnyItem, frame: Frame) -> AbstractValue:
        return self._heap.items(self.evaluate(node.owner, frame), node.line)

    def _enter(self, node: ir.Enter, frame: Frame) -> AbstractValue:
        return self._functions.enter(self.evaluate(node.owner, frame), Arguments(node, node.line, [], {}))

    def _spread(self, node: ir.Spread, frame: Frame) -> AbstractValue:
        return self.evaluate(node.owner, frame)

    def _collection(self, node: ir.Collection, frame: Frame) -> AbstractValue:
        site = node, frame.site
        if node.is_list:
            items = [(self.evaluate(item, frame), isinstance(item, ir.Spread)) for _, item in node.entries]
            return self._heap.build_list(site, items, node.line)
        mapping = self._heap.object_at(site)
        for key, item in node.entries:
            value = self.evaluate(item, frame).at(node.line)
            if key is None:
                self._heap.update(mapping, Arguments(node, node.line, [value], {}))
            else:
                self._heap.set_item(mapping, self.evaluate(key, frame), value)
        return AbstractValue([mapping], node.line)

    # Functions and calls

    def _function(self, node: ir.Function, frame: Frame) -> AbstractValue:
        return self._functions.define(Closure(node, frame.scope))

    def _decorated(self, node: ir.Decorated, frame: Frame) -> AbstractValue:
        value = self.evaluate(node.function, frame)
        for decorator, line in node.decorators:
            args = Arguments((decorator, frame.site), line, [value], {})
            result = self._functions.call(self.evaluate(decorator, frame), args)
            # One that ends in a library, as with `wraps(f)(inner)`, must not make the function vanish.
            value = result if result.closures or result.objects else union(result, value)
        if node.function.role != "method":
            return value
        wrappers = [each._replace(wraps_method=not each.function.receiver) for each in value.closures]
        return union(value.without(Closure), AbstractValue(wrappers))

    def _class(self, node: ir.Class, frame: Frame) -> AbstractValue:
        cls = self._heap.object_at(node)
        cls.is_class = True
        cls.key = node.key
        cls.field_names = node.fields
        bases = union(*[self.evaluate(base, frame) for base in node.bases])
        cls.bases = self._heap.grow(cls.bases, bases, was_read=cls.was_read or bool(cls.keys_read))
        for name, member in node.members:
            self._heap.put(cls, name, self.evaluate(member, frame))
        return self._functions.define_class(cls)

    def _call(self, node: ir.Call, frame: Frame) -> AbstractValue:
        callee = node.callee
        if not isinstance(callee, ir.Member):
            function = self.evaluate(callee, frame)
            return self._functions.call(function, self._arguments(node, frame))
        owner = self.evaluate(callee.owner, frame)
        key = self.evaluate(callee.key, frame)
        args = self._arguments(node, frame)
        if isinstance(callee.key, ir.String) and callee.key.text in _MUTATORS:
            is_list = callee.key.text in _LIST_MUTATORS
            owner = self._as_container(callee.owner, owner, union(*args.all), frame, node.line, is_list)
        receiver = self.evaluate(node.receiver, frame) if node.receiver else None
        return self._functions.call_method(owner, key, args, receiver)

    def _arguments(self, node: ir.Call, frame: Frame) -> Arguments:
        positional = [self.evaluate(argument, frame) for argument in node.arguments]
        more = mapping = NOTHING
        if ir.Spread in map(type, node.arguments):
            spread = [isinstance(argument, ir.Spread) for argument in node.arguments]
            positional, more = self._heap.flatten(zip(positional, spread, strict=True), node.line)
        keywords = {}
        for name, argument in node.keywords:
            if name is None:
                mapping = union(mapping, self.evaluate(argument, frame))
            else:
                keywords[name] = self.evaluate(argument, frame)
        site = node, frame.site
        return Arguments(site, node.line, positional, keywords, more, mapping, node.is_statement)

    # Assignment

    def _assignment(self, node: ir.Assignment, frame: Frame) -> AbstractValue:
        value = self.evaluate(node.value, frame).at(node.line)
        self._store(node.target, value, frame, node.line)
        return value

    def _store(self, target: ir.Node, value: AbstractValue, frame: Frame, line: int) -> None:
        if isinstance(target, ir.Member):
            owner = self._as_container(target.owner, self.evaluate(target.owner, frame), value, frame, line)
            library.assign(self._functions.runtime, owner, self.evaluate(target.key, frame), value, line)
        elif isinstance(target, ir.Variable):
            key = target.key
            scope = frame.scope.of_function(target.owner)
            if scope is frame.scope:
                self._functions.bind(frame, key, value)
            else:
                scope.captured[key] = self._heap.grow(scope.capture(key), value)
                scope.set_by_inner[key] = self._heap.grow(scope.set_by_inner.get(key, NOTHING), value)

    def _as_container(
        self,
        node: ir.Node,
        owner: AbstractValue,
        added: AbstractValue,
        frame: Frame,
        line: int,
        is_list: bool = False,
    ) -> AbstractValue:
        """`owner`, the value of `node`, made ready to have `added` put into it.

        An argument or parsed JSON is a text, which can hold nothing. So `node` gets a container beside it.
        """
        heap = self._heap
        if not owner.is_opaque:
            return owner
        for hole in owner.holes:
            # A client may be tainted by dozens of variables, and is no alias of any.
            if hole.source and hole.source != ENVIRONMENT:
                heap.added_to[hole] = heap.grow(heap.added_to.get(hole, NOTHING), added)
        if not any(container.is_list == is_list for container in owner.objects):
            owner = union(owner, AbstractValue([heap.object_at((node, frame.site), is_list=is_list)]))
            self._store(node, owner, frame, line)
        return owner

    # Tests, and what they narrow

    def _not(self, node: ir.Not, frame: Frame) -> AbstractValue:
        self.evaluate(node.test, frame)
        return NOTHING

    def _and(self, node: ir.And, frame: Frame) -> AbstractValue:
        values = [self.evaluate(part, frame) for part in node.parts]
        return values[-1]

    def _one_of(self, node: ir.OneOf, frame: Frame) -> AbstractValue:
        subject = self.evaluate(node.subject, frame)
        choices = self.evaluate(node.choices, frame)
        self._narrowings.pop(node, None)
        if any(map(self._heap.is_environment, choices.atoms)):
            self._sinks.variable(subject, node.line)
        elif subject.is_untrusted and choices and not choices.texts:
            key = self._narrowing_key(node.subject, frame)
            if key and (narrowed := self._narrow(subject, choices, node.line)):
                frame.set(key, subject)
                self._narrowings[node] = key, narrowed
        return NOTHING

    def _narrow(self, subject: AbstractValue, choices: AbstractValue, line: int) -> AbstractValue:
        """The choices, marked as chosen by the subject's sources. Nothing if they are untrusted too."""
        items = self._heap.as_text(self._heap.items(choices, line), line)
        if not items or items.is_untrusted:
            return NOTHING
        marks = [hole._replace(safe_for=SPELLED_OUT) for hole in subject.holes if hole.source in UNTRUSTED]
        return concatenated([items, subject.narrowed([Text(tuple(sorted(marks)))])])

    def _narrowing_key(self, node: ir.Node, frame: Frame) -> Hashable:
        """Its key in the frame, if it is a variable of this call or a property of one argument."""
        match node:
            case ir.Variable() if frame.scope.of_function(node.owner) is frame.scope:
                return node.key
            case ir.Member(ir.Variable(), ir.String(name)):
                owner = self.evaluate(node.owner, frame)
                # A test of one item of a list says nothing of the others.
                is_one = len(owner.atoms) == 1 and all("[]" not in hole.name for hole in owner.holes)
                if is_one and owner.texts:
                    return owner.atoms, string(name).atoms
        return None

    def _assume(self, test: ir.Node, holds: bool, frame: Frame) -> None:
        """A value that has been found among constants is one of them from there on."""
        if isinstance(test, ir.Not):
            self._assume(test.test, not holds, frame)
        elif isinstance(test, ir.And) and holds:
            for part in test.parts:
                self._assume(part, True, frame)
        elif isinstance(test, ir.OneOf) and holds and test in self._narrowings:
            frame.set(*self._narrowings[test])

    # Control flow

    def _block(self, node: ir.Block, frame: Frame) -> AbstractValue:
        # What follows a `return` is evaluated too: a wrong guess at what is dead must hide nothing.
        value = NOTHING
        for part in node.parts:
            value = self.evaluate(part, frame)
        return value

    def _if(self, node: ir.If, frame: Frame) -> AbstractValue:
        branches: list[Branch] = []

        def take(test: ir.Node, body: ir.Node) -> AbstractValue:
            self._assume(test, True, frame)
            return self.evaluate(body, frame)

        def fail_every_test() -> AbstractValue:
            """The way to `else`, from which each case branches off."""
            for test, body in node.cases:
                self.evaluate(test, frame)
                branches.append(frame.branch(partial(take, test, body), with_outer=True))
                self._heap.spend(len(branches[-1].at_end))
                self._assume(test, False, frame)
            return self.evaluate(node.otherwise, frame)

        was_reachable = frame.is_reachable
        frame.is_reachable = True
        branches.append(frame.branch(fail_every_test))
        self._heap.spend(frame.merge(branches))
        frame.is_reachable &= was_reachable
        return union(*[branch.value for branch in branches])

    def _loop(self, node: ir.Loop, frame: Frame) -> AbstractValue:
        was_reachable = frame.is_reachable
        has_grown = True
        while has_grown:
            has_grown = False
            frame.is_reachable = True
            first_read = len(frame.reads)
            iteration = frame.branch(partial(self.evaluate, node.body, frame))
            reads = grouped(frame.reads[first_read:])
            for key, value in iteration.at_any_point.items():
                before = frame.variables[key]
                after = self._heap.grow(before, value, was_read=False)
                frame.set(key, after)
                # Most variables are set before they are read, and then another round would see the same.
                if not has_grown and any(read.atoms != after.atoms for read in reads.get(key, ())):
                    has_grown = after is not before and not after.outline() <= before.outline()
        frame.is_reachable = was_reachable
        return NOTHING

    def _try(self, node: ir.Try, frame: Frame) -> AbstractValue:
        def after_exception(body: ir.Node) -> AbstractValue:
            frame.add(tried.at_any_point)
            self._heap.spend(len(tried.at_any_point))
            return self.evaluate(body, frame)

        was_reachable = frame.is_reachable
        frame.is_reachable = True
        tried = frame.branch(partial(self.evaluate, node.body, frame))
        handled = [frame.branch(partial(after_exception, handler)) for handler in node.handlers]
        cleanup = frame.branch(partial(after_exception, node.finally_)) if node.finally_ else None
        self._heap.spend(frame.merge([tried, *handled]))
        if cleanup:
            frame.add(cleanup.at_end)
        frame.is_reachable &= was_reachable
        return NOTHING

    def _jump(self, node: ir.Jump, frame: Frame) -> AbstractValue:
        value = self.evaluate(node.value, frame).at(node.line)
        if node.kind == "raise":
            self._heap.put(self._raised, None, self._heap.mix([value], node.line))
        elif node.kind in ("return", "yield"):
            frame.results.append(value)
            if frame.scope.outer is None:
                self._sinks.result(union(value, self._heap.field(self._raised, None)), node.line)
        if node.kind != "yield":
            frame.is_reachable = False
        return NOTHING


def _without_empty_string(value: AbstractValue) -> AbstractValue:
    return value.narrowed([atom for atom in value.atoms if atom != _EMPTY_STRING])
