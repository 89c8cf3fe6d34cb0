"""The tool's own functions, classes and objects: look up their members and follow calls into them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator

from kilnfmt.core.graph import walk
from kilnfmt.review.flows import ir as p
from kilnfmt.review.flows import library, methods
from kilnfmt.review.flows.frames import Frame
from kilnfmt.review.flows.heap import Given, Heap
from kilnfmt.review.flows.runtime import Outside
from kilnfmt.review.flows.sinks import Exits
from kilnfmt.review.flows.tables import Tables
from kilnfmt.review.flows.values import (
    ANYTHING,
    NOTHING,
    Box,
    Closure,
    Scope,
    Text,
    Thing,
    TooComplex,
    Value,
    either,
    made_safe,
    string,
)

CALL_DEPTH = 40
_EXACT_RECURSION = 3
_CONSTRUCTORS = ("__init__", "constructor")
_IMPLICIT = ("__str__", "__repr__", "__iter__", "__getitem__", "__call__", "toJSON", "toString")
_AFTERWARDS = ("__post_init__", "model_post_init")


class Functions:
    def __init__(
        self, heap: Heap, exits: Exits, tables: Tables, evaluate: Callable[[p.Node, Frame], Value]
    ) -> None:
        self._heap, self._evaluate = heap, evaluate
        self.outside = Outside(heap, exits, tables, self.call, self.member)
        self._scopes: dict[Hashable, Scope] = {}
        self._defined: dict[p.Function, Closure] = {}
        self._called: set[p.Function] = set()
        self._classes: dict[p.Function, Box] = {}
        self._instances: dict[Box, Box] = {}
        self._known: dict[Hashable, Value] = {}
        self._under_way: set[Hashable] = set()
        self._depths: Counter[p.Function] = Counter()
        self._recursive: dict[p.Function, Value] = {}

    def define(self, closure: Closure) -> Value:
        self._defined[closure.function] = closure
        return Value([closure])

    def define_class(self, box: Box) -> Value:
        members = (atom for value in box.held.values() for atom in value.atoms)
        self._classes |= {atom.function: box for atom in members if isinstance(atom, Closure)}
        return Value([box])

    def bind(self, frame: Frame, key: Hashable, value: Value) -> None:
        frame.set(key, value)
        if key in frame.scope.shared:
            frame.scope.shared[key] = self._heap.grown(frame.scope.shared[key], value)
        else:
            frame.scope.assigned.setdefault(key, []).append(value)

    def call_the_rest(self) -> None:
        """What no call was seen to reach may still be reached, with arguments that are not known."""
        while rest := [
            closure for function, closure in self._defined.items() if function not in self._called
        ]:
            self._heap.spend(len(self._defined))
            for closure in sorted(rest, key=lambda closure: closure.function.is_mentioned):
                function = closure.function
                given = Given(function, function.line, [], {}, ANYTHING, ANYTHING)
                if (owner := self._classes.get(function)) and owner not in self._instances:
                    self.call(Value([owner]), given)
                if function not in self._called:
                    result = self._invoke(closure._replace(receiver=owner and self._instances[owner]), given)
                    if function.name in _IMPLICIT or function.role == "property":
                        unseen = self._heap.given_unseen
                        unseen[function] = self._heap.grown(unseen.get(function, NOTHING), result)
        self._called.clear()
        self._known.clear()

    def member(self, owner: Value, key: Value, line: int) -> Value:
        found = []
        for name in key.as_keys:
            self._heap.spend(len(owner.atoms))
            for atom in owner.atoms:
                if isinstance(atom, Box):
                    found.append(self._field(atom, name, atom, line))
                    found += [self.member(atom.over, key, line)] if atom.over and name else []
                elif isinstance(atom, Text):
                    parts = Value(self._heap.part_of(atom, name), line, (owner,))
                    found.append(
                        made_safe(parts)
                        if name == "length" and not self._heap.has_properties(atom)
                        else parts
                    )
                elif isinstance(atom, Thing):
                    found.append(library.member(self.outside, Value([atom], 0, (owner,)), atom, name, line))
        return either(*found)

    def call(self, callee: Value, given: Given) -> Value:
        results = []
        for atom in callee.atoms:
            if isinstance(atom, Closure):
                results.append(self._invoke(atom, given))
            elif isinstance(atom, Thing):
                results.append(library.call(self.outside, atom, given))
            elif isinstance(atom, Box) and atom.is_class:
                results.append(self._construct(atom, given))
            elif isinstance(atom, Box) and atom.bases.atoms:
                results.append(self.call_method(Value([atom]), string("__call__"), given))
        return either(*results) if results else self.outside.unknown(callee, given)

    def entered(self, value: Value, given: Given) -> Value:
        """What `with` binds. A library's object is taken to give itself."""
        found = [value]
        for box in (atom for atom in value.atoms if isinstance(atom, Box)):
            methods_ = (self._field(box, name, box, given.line) for name in ("__enter__", "__aenter__"))
            found += [
                self._invoke(a, given) for each in methods_ for a in each.atoms if isinstance(a, Closure)
            ]
        return either(*found)

    def call_method(self, owner: Value, key: Value, given: Given, receiver: Value | None = None) -> Value:
        results = []
        selves = [atom for atom in receiver.atoms if isinstance(atom, Box)] if receiver else []
        for name in key.as_keys:
            if owner.texts or not owner.atoms:
                results.append(
                    methods.of_text(self.outside, Value(owner.texts, 0, (owner,)), name or "", given)
                )
            for atom in owner.atoms:
                alone = Value([atom], owner.line, (owner,))
                if isinstance(atom, Box):
                    results += [self._own_method(atom, name, self_, given) for self_ in selves or [atom]]
                elif isinstance(atom, Closure):
                    results.append(methods.of_function(self.outside, alone, name or "", given))
                elif isinstance(atom, Thing):
                    results.append(library.call_method(self.outside, alone, atom, name, given))
        return either(*results)

    def _own_method(self, box: Box, name: str | None, receiver: Box, given: Given) -> Value:
        found = self._field(box, name, receiver, given.line)
        if box.bases.atoms or box.is_class or name is None:
            is_own = any(not isinstance(atom, Text) for atom in found.atoms)
        else:
            is_own = name in box.fields and not found.texts
        return self.call(found, given) if is_own else methods.of_box(self.outside, box, name or "", given)

    def _field(self, box: Box, name: str | None, receiver: Box, line: int) -> Value:
        """With what its class and the bases of that hold, and with methods bound to `receiver`."""
        found: list[Value] = []
        inherited: list[Thing] = []

        def onward(level: Box) -> Iterator[Box]:
            found.append(self._heap.field(level, name))
            is_method = any(isinstance(atom, Closure) for atom in found[-1].atoms)
            for base in () if is_method and name else level.bases.atoms:
                if isinstance(base, Box):
                    yield base
                elif isinstance(base, Thing):
                    inherited.append(base)

        self._heap.spend(len(list(walk([box], onward))))
        value = either(*found)
        if not value.atoms and name:
            return Value([Thing(f"{base.name}().{name}", receiver) for base in inherited], line)
        bound = [Value((atom for atom in value.atoms if not isinstance(atom, Closure)), 0, (value,))]
        for atom in value.atoms:
            if isinstance(atom, Closure):
                is_free = atom.receiver or not atom.function.receiver
                is_unbound = is_free or (receiver.is_class and atom.function.role != "")
                closure = atom if is_unbound else atom._replace(receiver=receiver)
                is_read = atom.function.role == "property" and not is_unbound
                bound.append(
                    self._invoke(closure, Given(name, line, [], {})) if is_read else Value([closure])
                )
        return either(*bound)

    def _construct(self, kind: Box, given: Given) -> Value:
        roles = [
            self.outside.tables.rule(base.name).effect for base in kind.bases.atoms if isinstance(base, Thing)
        ]
        if "enumerates" in roles:
            self._instances[kind] = kind
            return self._heap.field(kind, None).without(Closure)
        instance = self._instances[kind] = self._heap.box((kind, given.site))
        instance.bases = Value([kind])
        own = {
            name: Value(
                a for a in self._field(kind, name, instance, given.line).atoms if isinstance(a, Closure)
            )
            for name in (*_CONSTRUCTORS, *_AFTERWARDS)
        }
        if not any(own[name].atoms for name in _CONSTRUCTORS):
            for name, value in (*zip(kind.names, given.positional, strict=False), *given.keywords.items()):
                self._heap.put(instance, name, value.at(given.line))
            for name in kind.names:
                if "configures" in roles:
                    self._heap.put(
                        instance, name, self.outside.exits.variable(string(name.upper()), given.line)
                    )
                self._heap.put(instance, name, self.member(given.mapping, string(name), given.line))
            if not kind.names:
                self._heap.put(instance, "args", either(*given.positional, given.mapping))
        for method in own.values():
            if method.atoms:
                self.call(method, given)
        return Value([instance], given.line)

    def _invoke(self, closure: Closure, given: Given) -> Value:
        function = closure.function
        self._called.add(function)
        receiver = Value([closure.receiver]) if closure.receiver else NOTHING
        if function.role == "method" and not closure.receiver:
            receiver, given = given.at(0), given.after(1)
        site = _outermost(given.site)
        scope = self._scopes.setdefault((function, site, closure.scope), Scope(function.key, closure.scope))
        frame = Frame(scope, site)
        if function.receiver:
            self.bind(frame, function.receiver.key, receiver)
        values = [receiver]
        is_exact = self._depths[function] < _EXACT_RECURSION
        for index, parameter in enumerate(function.parameters):
            value = self._argument(function, index, given, frame)
            value = value if is_exact or not value.literals else ANYTHING
            values.append(value.at(given.line).at(function.line))
            self.bind(frame, parameter.variable.key, values[-1])
        outline = (function, *(_for_recursion(value, is_exact) for value in values))
        if outline in self._under_way:
            return self._recursive.setdefault(function, NOTHING)
        # If a container has gained something since, the whole program is evaluated again anyway.
        key = (function, closure.scope, *(value.atoms for value in values))
        if key in self._known:
            return Value(self._known[key].atoms, given.line, (*values, self._known[key]))
        if len(self._under_way) >= CALL_DEPTH:
            raise TooComplex(f"calls nest more than {CALL_DEPTH} deep")
        self._under_way.add(outline)
        self._depths[function] += 1
        self._evaluate(function.body, frame)
        self._depths[function] -= 1
        self._under_way.remove(outline)
        result = self._known[key] = either(*frame.results)
        if function in self._recursive:
            self._recursive[function] = self._heap.grown(self._recursive[function], result)
        return result.at(given.line)

    def _argument(self, function: p.Function, index: int, given: Given, frame: Frame) -> Value:
        parameter, line = function.parameters[index], given.line
        if parameter.takes == "rest":
            values = [(value, False) for value in given.positional[index:]]
            rest = self._heap.sequence((parameter, given.site), values, line)
            if given.more:
                self._heap.put(rest.lists[0], None, given.more)
            return rest
        if parameter.takes == "keywords":
            box, named = (
                self._heap.box((parameter, given.site)),
                {other.name for other in function.parameters},
            )
            for name in sorted(given.keywords.keys() - named):
                self._heap.put(box, name, given.keywords[name])
            return either(Value([box]) if box.fields or not given.mapping.atoms else NOTHING, given.mapping)
        if parameter.takes == "one" and index < len(given.positional):
            return given.positional[index]
        if parameter.name in given.keywords:
            return given.keywords[parameter.name]
        default = self._evaluate(parameter.default, frame) if parameter.default else NOTHING
        if parameter.default and self._heap.cannot_give(given.mapping, parameter.name):
            return default
        more = given.more if parameter.takes == "one" else NOTHING
        return either(more, self.member(given.mapping, string(parameter.name), function.line), default)


def _for_recursion(value: Value, is_exact: bool) -> Hashable:
    """A recursive call is followed for as long as this is new."""
    kept = (a for a in value.without(Text).atoms if not (isinstance(a, Thing) and a.box))
    return value.holes, tuple(kept), tuple(value.literals or ()) if is_exact else ()


def _outermost(site: Hashable) -> Hashable:
    """The call alone, without the call that led to it. Otherwise there would be no end to the places."""
    while isinstance(site, tuple):
        site = site[0]
    return site
