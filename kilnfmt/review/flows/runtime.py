"""What the models of library functions work with: the heap, the sinks, and calls into the tool's code."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from kilnfmt.languages.library import Row
from kilnfmt.review import facts
from kilnfmt.review.flows.heap import ADDRESS, Arguments, Heap
from kilnfmt.review.flows.sinks import Sinks
from kilnfmt.review.flows.tables import Tables
from kilnfmt.review.flows.values import (
    NOTHING,
    AbstractValue,
    Atom,
    Closure,
    HeapObject,
    LibraryObject,
    string,
    union,
)

# The names of library objects that the analysis makes up.
OPEN_FILE = "<file>"
PARTIAL = "<partial>"
"""A function that has some of its arguments."""
RESOLVER = "<resolver>"
"""A promise's `resolve`, which keeps what it is given and also stands for the promise."""

_MUTATORS = re.compile(r"set|append|add|write\w*|update|push|put|set[A-Z_]\w*|add_\w+")
# On what a package has given back, these are most likely the methods of plain data.
_OF_TABLES = re.compile(
    r"head|tail|sort_(?:values|index)|n(?:larg|small)est|groupby|isin|contains|(?:drop|fill)na|astype|round"
    r"|resample|rolling|reset_index|strftime|(?:starts|ends)with|to_\w+|iterrows|i?loc|slice|item|tolist"
)
_OF_DATA = frozenset({*dir(str), *dir(bytes), *dir(dict), *dir(list), "json", "dict", "model_dump", "close"})
_SINK_EFFECTS = ("requests", "shell", "argv", "eval", "opens", "reads", "deletes", "env")


class Runtime(NamedTuple):
    heap: Heap
    sinks: Sinks
    tables: Tables
    call: Callable[[AbstractValue, Arguments], AbstractValue]
    """`Functions.call`."""
    member: Callable[[AbstractValue, AbstractValue, int], AbstractValue]
    """`Functions.member`."""

    def pick(self, args: Arguments, picks: str) -> AbstractValue:
        """Each pick is a position or a keyword, or after a dot a property of that: "0 url 0.url"."""
        found = []
        for pick in picks.split():
            argument, _, key = pick.partition(".")
            if argument.isdecimal():
                value = args.at(int(argument))
            else:
                value = args.keywords.get(argument) or self._entry(args.mapping, argument, args.line)
            if key:
                value = self._entry(value, key, args.line)
            elif f" {argument}." in f" {picks}":  # If it is an object, another pick looks inside it.
                value = value.without(HeapObject)
            found.append(value)
        return union(*found)

    def _entry(self, mapping: AbstractValue, key: str, line: int) -> AbstractValue:
        owners = [owner for owner in mapping.objects if key in owner.fields]
        return self.member(AbstractValue(owners), string(key), line) if owners else NOTHING

    def callbacks_in(self, args: Arguments) -> AbstractValue:
        found = [
            atom for value in args.all for atom in value.atoms[len(value.texts) :] if self._is_callback(atom)
        ]
        return AbstractValue(found) if found else NOTHING

    def _is_callback(self, atom: Atom) -> bool:
        if isinstance(atom, LibraryObject):
            return atom.name in (PARTIAL, RESOLVER) or self.tables.rule(atom.name).effect in _SINK_EFFECTS
        return isinstance(atom, Closure)

    def call_back(self, data: AbstractValue, args: Arguments) -> AbstractValue:
        """Call the functions among `args` with any of the data."""
        callbacks = self.callbacks_in(args)
        if not callbacks:
            return NOTHING
        data = data.narrowed([atom for atom in data.atoms if atom not in callbacks.atoms])
        return self.call(callbacks, args.only(more=data))

    def unknown_call(self, receiver: AbstractValue, args: Arguments) -> AbstractValue:
        """The result of a method that has no rule may be made of anything that went in."""
        data = union(receiver, *args.all)
        if self.callbacks_in(args):
            items = self.heap.items(data, args.line)
            data = union(data, self.call_back(union(receiver, items), args))
        return self.heap.mix([data], args.line)

    def opaque_result(self, callee: LibraryObject, args: Arguments) -> AbstractValue:
        """The object that a library's function with no rule gives. It holds all that went in."""
        heap, line = self.heap, args.line
        inputs = self.unknown_call(NOTHING, args)
        if package := self.tables.unknown_package(callee.name):
            words = facts.UNLIKELY if is_on_table(callee) else ""
            self.sinks.hand_over(inputs, facts.PACKAGE, package, line, words)
            if callee.state:
                self.sinks.note_keys(callee.state.entries.get(None, NOTHING), package, line)
        elif package := self.tables.driver(callee.name):
            self.sinks.give_arguments(inputs, package, line)
        if package and not _is_on_data(callee, inputs):
            self.sinks.record(facts.CALLED, called_name(callee), line, package)
        if any(args.all) and (is_mutation(callee, args) or callee.name.startswith((RESOLVER, OPEN_FILE))):
            self._store_in_objects(callee, args, inputs)
        receiver = NOTHING
        if callee.state:
            receiver = AbstractValue([callee], line)
            inputs = union(inputs, self.call_back(receiver, args))
            if args.is_statement:  # To read the object, as at each line of a log, would cost another pass.
                return NOTHING
            # A client or a file stays the same object through a call without arguments, such as `cursor()`.
            if (ADDRESS in callee.state.fields or callee.name.startswith(OPEN_FILE)) and not any(args.all):
                return AbstractValue([callee.result(callee.state)], line)
        state = heap.object_at(args.site)
        heap.put(state, None, heap.mix([inputs, receiver], line))
        return AbstractValue([callee.result(state)], line)

    def _store_in_objects(self, callee: LibraryObject, args: Arguments, inputs: AbstractValue) -> None:
        """A call may write to its receiver, or as `json.dump(data, file)` does, to an argument."""
        passed = [each for value in args.all for each in value.library_objects]
        for target in (callee, *passed):
            if target.state:
                self.heap.put(target.state, None, inputs)

    def partial(self, function: AbstractValue, args: Arguments) -> AbstractValue:
        state = self.heap.object_at((PARTIAL, args.site))
        for key, value in ((PARTIAL, function), *enumerate(args.positional), *args.keywords.items()):
            self.heap.put(state, str(key), value)
        return AbstractValue([LibraryObject(PARTIAL, state)], args.line)

    def join_path(self, steps: list[AbstractValue], line: int) -> AbstractValue:
        parts = separated([step for step in steps if step], string("/"))
        return self.heap.concatenate(parts or [string(".")], line)


class LibraryCall(NamedTuple):
    """All that an effect is given."""

    runtime: Runtime
    callee: LibraryObject
    rule: Row
    args: Arguments

    @property
    def heap(self) -> Heap:
        return self.runtime.heap

    @property
    def sinks(self) -> Sinks:
        return self.runtime.sinks

    @property
    def line(self) -> int:
        return self.args.line

    def pick(self, picks: str) -> AbstractValue:
        return self.runtime.pick(self.args, picks)

    @property
    def subject(self) -> AbstractValue:
        """The argument that the rule picks.

        Unless the picks start with "?" it must be there, and so may hide in a mapping whose keys are unknown.
        """
        picks = self.rule.picks
        found = self.pick(picks)
        if found or picks.startswith("?") or not picks:
            return found
        mapping = union(self.args.mapping, self.args.at(0) if "0." in picks else NOTHING)
        keyword = picks.split()[-1].rpartition(".")[2]
        return self.runtime.member(mapping, string(keyword), self.line)


Effect = Callable[[LibraryCall], AbstractValue]


def is_mutation(callee: LibraryObject, args: Arguments) -> bool:
    """Whether a call is likely to put its arguments into the object that it is made on."""
    return args.is_statement or bool(_MUTATORS.fullmatch(last_name(callee)))


def last_name(callee: LibraryObject) -> str:
    """That of the method or class; empty for a module that is called."""
    return callee.name.rpartition(".")[2].rpartition("/")[2] if "." in callee.name else ""


def is_on_table(callee: LibraryObject) -> bool:
    return bool(callee.state and _OF_TABLES.fullmatch(last_name(callee)))


def _is_on_data(callee: LibraryObject, inputs: AbstractValue) -> bool:
    name = last_name(callee)
    if not callee.state or (name == "get" and re.search(r"\.[A-Z]\w*\(\)\.", callee.name)):
        return False
    return is_on_table(callee) or (name in _OF_DATA and not inputs.is_untrusted)


def called_name(callee: LibraryObject) -> str:
    """Such as "search" or "Client.search". The steps between a package and its method are not all kept."""
    maker, _, method = callee.name.rpartition("().")
    cls = maker.rpartition(".")[2]
    if cls[:1].isupper() and cls.isidentifier() and method.isidentifier():
        return f"{cls}.{method}"
    return (last_name(callee) or callee.name).removeprefix("node:").partition("(")[0]


def separated(values: list[AbstractValue], separator: AbstractValue) -> list[AbstractValue]:
    parts: list[AbstractValue] = []
    for value in values:
        parts += (separator, value)
    return parts[1:]
