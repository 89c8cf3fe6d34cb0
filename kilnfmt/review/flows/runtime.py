"""What every stand-in for a library needs: its arguments, the functions that it is handed, its result."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from kilnfmt.review import facts
from kilnfmt.review.flows.heap import ADDRESS, Given, Heap
from kilnfmt.review.flows.sinks import Exits
from kilnfmt.review.flows.tables import Tables
from kilnfmt.review.flows.values import NOTHING, Box, Closure, Thing, Value, either, string
from kilnfmt.review.support import CallRule

FILE, PARTIAL, KEEPER = "<file>", "<partial>", "<keeper>"
"""An open file, a function that has some of its arguments, and a function that keeps what it is given."""

_CHANGING = re.compile(r"set|append|add|write\w*|update|push|put|set[A-Z_]\w*|add_\w+")
_EXITS = ("requests", "shell", "argv", "eval", "opens", "reads", "deletes", "env")


class Outside(NamedTuple):
    heap: Heap
    exits: Exits
    tables: Tables
    call: Callable[[Value, Given], Value]
    member: Callable[[Value, Value, int], Value]

    def pick(self, given: Given, picks: str) -> Value:
        """Each pick is a position or a keyword, or after a dot a property of that: "0 url 0.url"."""
        found = []
        for pick in picks.split():
            first, _, key = pick.partition(".")
            if first.isdecimal():
                value = given.at(int(first))
            else:
                value = given.keywords.get(first) or self._entry(given.mapping, first, given.line)
            if key:
                value = self._entry(value, key, given.line)
            elif f" {first}." in f" {picks}":
                value = value.without(Box)
            found.append(value)
        return either(*found)

    def functions_in(self, given: Given) -> Value:
        def is_function(atom: object) -> bool:
            if isinstance(atom, Thing):
                return atom.name in (PARTIAL, KEEPER) or self.tables.rule(atom.name).effect in _EXITS
            return isinstance(atom, Closure)

        return Value(atom for value in given.all for atom in value.atoms if is_function(atom))

    def call_back(self, data: Value, given: Given) -> Value:
        """A function that is handed over may be called with any of the data."""
        if not (functions := self.functions_in(given)):
            return NOTHING
        data = Value((atom for atom in data.atoms if atom not in functions.atoms), 0, (data,))
        return self.call(functions, given.only(more=data))

    def unknown(self, receiver: Value, given: Given) -> Value:
        """The result of a method that has no rule may be made of anything that went in."""
        data = either(receiver, *given.all)
        if self.functions_in(given):
            data = either(data, self.call_back(either(receiver, self.heap.items(data, given.line)), given))
        return self.heap.blended([data], given.line)

    def made_by(self, thing: Thing, given: Given) -> Value:
        """The object that a function with no rule gives. It holds all that went in."""
        heap, line = self.heap, given.line
        taken = self.unknown(NOTHING, given)
        if package := self.tables.unknown_package(thing.name):
            self.exits.hand(taken, facts.PACKAGE, package, line)
        if changes(thing, given) or thing.name.startswith((KEEPER, FILE)):
            others = [atom.box for value in given.all for atom in value.atoms if isinstance(atom, Thing)]
            for box in filter(None, [thing.box, *others]):
                heap.put(box, None, taken)
        held = Value([thing] if thing.box else [], line)
        taken = either(taken, self.call_back(held, given) if held else NOTHING)
        if thing.box and (ADDRESS in thing.box.fields or thing.name.startswith(FILE)) and not any(given.all):
            return Value([thing.called(thing.box)], line)
        box = heap.box(given.site)
        heap.put(box, None, heap.blended([taken, held], line))
        return Value([thing.called(box)], line)

    def partly_applied(self, function: Value, given: Given) -> Value:
        box = self.heap.box((PARTIAL, given.site))
        for key, value in ((PARTIAL, function), *enumerate(given.positional), *given.keywords.items()):
            self.heap.put(box, str(key), value)
        return Value([Thing(PARTIAL, box)], given.line)

    def joined_path(self, steps: list[Value], line: int) -> Value:
        parts = [part for step in steps if step for part in (string("/"), step)]
        return self.heap.joined(parts[1:] or [string(".")], line)

    def _entry(self, mapping: Value, key: str, line: int) -> Value:
        boxes = (atom for atom in mapping.atoms if isinstance(atom, Box) and key in atom.fields)
        return self.member(Value(boxes), string(key), line)


class LibraryCall(NamedTuple):
    outside: Outside
    thing: Thing
    rule: CallRule
    given: Given

    @property
    def heap(self) -> Heap:
        return self.outside.heap

    @property
    def exits(self) -> Exits:
        return self.outside.exits

    @property
    def line(self) -> int:
        return self.given.line

    def pick(self, picks: str) -> Value:
        return self.outside.pick(self.given, picks)

    @property
    def subject(self) -> Value:
        """The argument that the rule is about. If it must be there, it may hide among the keywords."""
        picks, mapping = self.rule.picks, self.given.mapping
        if (found := self.pick(picks)) or picks.startswith("?") or not picks:
            return found
        mapping = either(mapping, self.given.at(0) if "0." in picks else NOTHING)
        return self.outside.member(mapping, string(picks.split()[-1].rpartition(".")[2]), self.line)


Effect = Callable[[LibraryCall], Value]


def changes(thing: Thing, given: Given) -> bool:
    """Whether a call is likely to put its arguments into the object that it is made on."""
    return given.is_statement or bool(_CHANGING.fullmatch(last_name(thing)))


def last_name(thing: Thing) -> str:
    """That of the method or class; empty for a module that is called."""
    return re.split(r"[./]", thing.name)[-1] if "." in thing.name else ""
