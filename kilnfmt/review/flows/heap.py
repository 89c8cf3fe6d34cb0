"""The abstract heap: containers and objects, the model's arguments, and the budget of an analysis."""

from __future__ import annotations

import posixpath
import sys
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.core.shapes import ANY, Shapes
from kilnfmt.review.facts import ARGUMENT, ENVIRONMENT, EVERY_VARIABLE
from kilnfmt.review.flows.ir import Function
from kilnfmt.review.flows.values import (
    ALL_SINKS,
    MAX_TEXTS,
    NOTHING,
    SPELLED_OUT,
    AbstractValue,
    Atom,
    Closure,
    HeapObject,
    Hole,
    LibraryObject,
    Text,
    TooComplex,
    concatenated,
    mixture,
    string,
    union,
)

ADDRESS = "<address>"
"""The field of a library's object that says where it connects to."""
RESPONSE = "<response>"
"""The source of what a host has sent back, and the field that holds it in what an SDK gives."""
PARSED = "<parsed>"
"""The source of a value that was parsed from the code's own text, by which it is known when it is changed."""
_WHOLE_ENVIRONMENT = Text((Hole(ENVIRONMENT, EVERY_VARIABLE),))
_ALL_ARGUMENTS = Text((Hole(ARGUMENT),))
_HARMLESS_TYPES = ("integer", "number", "boolean", "null")

Element = tuple[AbstractValue, bool]
"""An item of a list or an argument of a call, and whether it is spread out, as `*items` is."""


class Arguments(NamedTuple):
    """The arguments of one call, and where it is made."""

    site: Hashable
    """The key under which the call allocates its result. `(site,)` is the key for a second object."""
    line: int
    positional: list[AbstractValue]
    keywords: dict[str, AbstractValue]
    more: AbstractValue = NOTHING
    """Any of the positional ones that follow, if their number is not known."""
    mapping: AbstractValue = NOTHING
    """What may hold any further keyword."""
    is_statement: bool = False

    def at(self, index: int) -> AbstractValue:
        return self.positional[index] if index < len(self.positional) else self.more

    @property
    def all(self) -> list[AbstractValue]:
        return [*self.positional, *self.keywords.values(), self.more, self.mapping]

    @property
    def number(self) -> int:
        """How many of them have a value."""
        return sum(map(bool, self.all))

    def after(self, count: int) -> Arguments:
        return self._replace(positional=self.positional[count:])

    def only(self, *positional: AbstractValue, more: AbstractValue = NOTHING) -> Arguments:
        """Those of another call from the same place."""
        return Arguments(self.site, self.line, list(positional), {}, more)


class Heap:
    def __init__(self, steps: int, environments: Collection[str], iterates_entries: bool) -> None:
        """`iterates_entries` says that a loop over a mapping gives pairs, as in JavaScript, and not keys."""
        self.steps_left = steps
        self._environments = environments
        self._iterates_entries = iterates_entries
        self._objects: dict[Hashable, HeapObject] = {}
        self._argument_shapes: dict[str, Shapes] = {}
        self._written_out: dict[HeapObject, AbstractValue] = {}
        self.version = 0
        """Rises whenever something that has been read gains what it did not hold."""
        self.whole_environment_at: int | None = None
        """The line on which the whole environment was first turned into text."""
        self.environment = HeapObject(is_list=False)
        """What the code itself has put into environment variables."""
        self.added_to: dict[Hole, AbstractValue] = {}
        """What was put into an argument or a response, for whoever else still holds that."""
        self.implicit_results: dict[Function, AbstractValue] = {}
        """The results of functions that the language calls by itself, such as `__str__` and `toJSON`."""

    def spend(self, steps: int) -> None:
        """Count work against the budget, which keeps the analysis linear in the size of the code."""
        self.steps_left -= steps
        if self.steps_left < 0:
            raise TooComplex("it takes too many steps")

    def is_environment(self, atom: Atom) -> bool:
        return isinstance(atom, LibraryObject) and atom.name in self._environments

    # Writing

    def object_at(self, site: Hashable, *, is_list: bool = False) -> HeapObject:
        """The one object that stands for all that are allocated at `site`."""
        if (site, is_list) not in self._objects:
            self._objects[site, is_list] = HeapObject(is_list)
        return self._objects[site, is_list]

    def grow(self, before: AbstractValue, added: AbstractValue, *, was_read: bool = True) -> AbstractValue:
        """Their union. If `before` was read and this matters, the program will be evaluated again."""
        self.spend(1 + before.size + added.size)
        after = before if added.atoms == before.atoms else union(before, added)
        if after.atoms == before.atoms:
            return before
        if was_read and not after.outline() <= before.outline():
            self.version += 1
            self._written_out.clear()
        return after

    def put(self, target: HeapObject, key: str | None, value: AbstractValue) -> None:
        was_read = target.was_read or (bool(target.keys_read) if key is None else key in target.keys_read)
        target.entries[key] = self.grow(target.entries.get(key, NOTHING), value, was_read=was_read)

    def set_item(self, target: HeapObject, key: AbstractValue, value: AbstractValue) -> None:
        """As `put`, under each key that `key` may be."""
        if key.literals is None:
            target.computed_keys = self.grow(target.computed_keys, key, was_read=target.was_read)
        for name in key.as_keys:
            self.put(target, name, value)

    def update(self, target: HeapObject, args: Arguments) -> None:
        """Put keywords, and the entries of mappings, into `target`."""
        line = args.line
        mappings = union(*args.positional, args.more, args.mapping).at(line)
        for name, value in args.keywords.items():
            self.put(target, name, value.at(line))
        for atom in mappings.atoms:
            if isinstance(atom, HeapObject) and not atom.is_list:
                self._copy_entries(atom, target)
            elif self.is_environment(atom):
                target.environment = self.grow(target.environment, AbstractValue([atom], line))
            else:
                text = self.as_text(mappings.narrowed([atom]), line)
                self.set_item(target, self.mix([text], line), text)

    def _copy_entries(self, mapping: HeapObject, target: HeapObject) -> None:
        for key, value in list(mapping.fields.items()):
            self.put(target, key, value)
        target.computed_keys = self.grow(
            target.computed_keys, mapping.computed_keys, was_read=target.was_read
        )
        target.environment = self.grow(target.environment, mapping.environment)

    # Lists

    def flatten(self, elements: Iterable[Element], line: int) -> tuple[list[AbstractValue], AbstractValue]:
        """The values whose position is known, and the union of those that follow."""
        placed: list[AbstractValue] = []
        others: list[AbstractValue] = []
        for value, is_spread in elements:
            if not is_spread:
                (others if others else placed).append(value)
            elif not others and len(value.atoms) == 1 and value.lists:
                fields = value.lists[0].fields
                self.spend(len(fields))
                for key, item in fields.items():
                    (others if key is None else placed).append(item)
            elif not others and _are_lists_with_a_first(value):
                placed.append(union(*[each.fields["0"] for each in value.lists]))
                rest = [item for each in value.lists for key, item in each.fields.items() if key != "0"]
                self.spend(len(rest))
                others.append(union(*rest))
            else:
                others.append(self.items(value, line))
        return placed, union(*others)

    def unpack(self, value: AbstractValue, line: int) -> tuple[list[AbstractValue], AbstractValue]:
        """As `flatten`, for `*value`."""
        return self.flatten([(value, True)], line)

    def build_list(self, site: Hashable, elements: Iterable[Element], line: int) -> AbstractValue:
        placed, others = self.flatten(elements, line)
        made = self.object_at(site, is_list=True)
        for index, value in enumerate(placed):
            self.put(made, str(index), value.at(line))
        if others.atoms:
            self.put(made, None, others.at(line))
        return AbstractValue([made], line)

    def list_of(self, site: Hashable, items: Iterable[AbstractValue], line: int) -> AbstractValue:
        return self.build_list(site, [(item, False) for item in items], line)

    def chain(self, site: Hashable, lists: Iterable[AbstractValue], line: int) -> AbstractValue:
        """A list of all that these hold, in order."""
        return self.build_list(site, [(each, True) for each in lists], line)

    def unordered_list(self, site: Hashable, item: AbstractValue, line: int) -> AbstractValue:
        """A list of any number of these."""
        made = self.object_at(site, is_list=True)
        self.put(made, None, item.at(line))
        return AbstractValue([made], line)

    # Reading

    def field(self, owner: HeapObject, key: str | None) -> AbstractValue:
        """With no key, any of its values."""
        if key is not None and not owner.is_list:
            owner.keys_read.add(key)
            return union(owner.entries.get(key, NOTHING), owner.entries.get(None, NOTHING))
        fields = owner.fields
        if key is None or key not in fields:
            self.spend(len(fields))
            return union(*fields.values(), self.as_text(owner.environment, owner.environment.line))
        return fields[key] or NOTHING

    def keys(self, owner: HeapObject) -> AbstractValue:
        self.spend(len(owner.fields))
        return union(
            AbstractValue([Text((key,)) for key in owner.fields if key is not None]),
            owner.computed_keys,
            self.as_text(owner.environment, owner.environment.line),
        )

    def items(self, value: AbstractValue, line: int) -> AbstractValue:
        """What a loop over it gives."""
        found = []
        for atom in value.atoms:
            if isinstance(atom, HeapObject):
                found.append(self._items_of_object(atom, line))
            elif isinstance(atom, Text):
                found.append(AbstractValue(self.part_of(atom, None), line, (value,)))
            elif isinstance(atom, LibraryObject):
                itself = AbstractValue([atom], line, (value,))
                found.append(self.as_text(itself, line) if self.is_environment(atom) else itself)
        return union(*found)

    def _items_of_object(self, owner: HeapObject, line: int) -> AbstractValue:
        if owner.is_list:
            return self.field(owner, None)
        if self._iterates_entries:
            return self.list_of(owner, [self.keys(owner), self.field(owner, None)], line)
        return self.keys(owner)

    # Turning values into text

    def as_text(self, value: AbstractValue, line: int) -> AbstractValue:
        """As it is when written out, tainted by all that it holds."""
        texts = value.texts
        if len(texts) == len(value.atoms):
            return value
        others = [self._pieces_of(atom, value, line) for atom in value.atoms if not isinstance(atom, Text)]
        joined = [concatenated(pieces, line) if len(pieces) > 1 else pieces[0] for pieces in others]
        return union(value.narrowed(texts), *joined)

    def _pieces_of(self, atom: Atom, parent: AbstractValue, line: int) -> list[AbstractValue]:
        """The texts that it is written out as, one after the other."""
        state = atom.state.fields if isinstance(atom, LibraryObject) and atom.state else {}
        if RESPONSE in state:
            return [state[RESPONSE]]
        text = self._mixture_of(AbstractValue([atom], parent.line, (parent,)), line)
        if ADDRESS in state:  # As a URL, it keeps its host.
            return [state[ADDRESS], string("?"), text]
        return [text]

    def _mixture_of(self, alone: AbstractValue, line: int) -> AbstractValue:
        """For one atom. A large object, such as a client, is walked again only when something has grown."""
        [atom] = alone.atoms
        owner = atom.state if isinstance(atom, LibraryObject) else atom
        if isinstance(owner, HeapObject) and (known := self._written_out.get(owner)):
            return AbstractValue(known.atoms, line, (alone, *known.parents))
        contents = self._contents(alone, line)
        holes = frozenset().union(*[value.holes for value in contents])
        text = AbstractValue([mixture(holes)], line, contents)
        if isinstance(owner, HeapObject) and holes.isdisjoint(_WHOLE_ENVIRONMENT.holes):
            self._written_out[owner] = AbstractValue(text.atoms, 0, [each for each in contents if each.holes])
        return text

    def _contents(self, start: AbstractValue, line: int) -> list[AbstractValue]:
        """`start`, and all that can be reached from it."""
        seen: set[HeapObject] = set()

        def held_by(value: AbstractValue) -> Iterator[AbstractValue]:
            self.spend(1 + value.size)
            for atom in value.atoms:
                if self.is_environment(atom):
                    self.whole_environment_at = self.whole_environment_at or value.line or line
                    yield value.narrowed([_WHOLE_ENVIRONMENT])
                if isinstance(atom, Closure) and atom.function in self.implicit_results:
                    yield self.implicit_results[atom.function]
                owner = atom.state if isinstance(atom, LibraryObject) else atom
                if isinstance(owner, HeapObject) and owner not in seen:
                    seen.add(owner)
                    yield from self._held_in_class(owner) if owner.is_class else _held_in(owner)

        return list(walk([start], held_by))

    def holes_within(self, value: AbstractValue) -> set[Hole]:
        """At any depth. This is no step of the analysis, and leaves no trace in it."""
        before = self.whole_environment_at, self.steps_left
        self.steps_left = sys.maxsize
        found = {hole for each in self._contents(value, 0) for hole in each.holes}
        self.whole_environment_at, self.steps_left = before
        return found

    def _held_in_class(self, cls: HeapObject) -> list[AbstractValue]:
        """Without its methods, of which there may be hundreds."""
        return [
            value
            for value in _held_in(cls)
            if value.atoms and (self.implicit_results or not isinstance(value.atoms[0], Closure))
        ]

    def concatenate(self, values: Sequence[AbstractValue], line: int) -> AbstractValue:
        texts = [self.as_text(value, line) for value in values]
        *_, second_largest, largest = sorted([0, 0, *[text.size for text in texts]])
        self.spend(largest * (len(values) + second_largest))
        return concatenated(texts, line)

    def mix(self, values: list[AbstractValue], line: int) -> AbstractValue:
        """What an unknown function may make of these: a text that is tainted by them all."""
        texts = [value for value in values if value.atoms]
        for value in values:
            for atom in value.atoms[len(value.texts) :]:
                texts += self._pieces_of(atom, value, line)
        self.spend(sum([len(text.atoms) + len(text.holes) // 4 for text in texts]))
        return AbstractValue([mixture(frozenset().union(*[text.holes for text in texts]))], line, texts)

    # The model's arguments

    def argument(self, name: str, shapes: Shapes) -> list[Atom]:
        """An argument, or a part of one, as far as its schema limits it."""
        self._argument_shapes[name] = shapes
        if not shapes or any(shape.values is None and shape.type not in _HARMLESS_TYPES for shape in shapes):
            return [Text((Hole(ARGUMENT, name),))]
        if choices := _string_choices(shapes):
            return [Text((choice, Hole(ARGUMENT, name, SPELLED_OUT))) for choice in choices]
        return [Text((Hole(ARGUMENT, name, ALL_SINKS),))]

    def part_of(self, text: Text, key: str | None) -> list[Atom]:
        """A property, or with no key an item, of what may be parsed JSON."""
        if key == "value" and text.literal:  # Of a member of an enum.
            return [text]
        if key == "parent" and text.literal:  # Of a path.
            return [Text((posixpath.normpath(f"{text.literal}/.."),))]
        match text.parts:
            case [Hole() as hole] if hole.source == ARGUMENT and not hole.safe_for and not text.rest:
                return self._part_of_argument(hole, key)
        return [mixture(text.holes)]

    def _part_of_argument(self, whole: Hole, key: str | None) -> list[Atom]:
        shapes = tuple(shape for shape in self._argument_shapes.get(whole.name, ANY) if shape.type != "null")
        if (key is None or key.isdecimal()) and (items := _item_shapes(shapes)):
            return self.argument(f"{whole.name}[]", items)
        if key and (not whole.name or any(key in shape.properties for shape in shapes)):
            return self.argument(f"{whole.name}.{key}".lstrip("."), _property_shapes(shapes, key))
        return [mixture(frozenset([whole]))]

    def is_object_argument(self, text: Text) -> bool:
        """Whether it is an argument to which its schema gives properties."""
        arguments = (
            self._argument_shapes.get(hole.name, ()) for hole in text.holes if hole.source == ARGUMENT
        )
        return any(shape.properties for shapes in arguments for shape in shapes)

    def schema_forbids(self, mapping: AbstractValue, key: str) -> bool:
        """Whether `mapping` is the model's arguments, and their schema does not allow this one."""
        shapes = self._argument_shapes.get("", ANY) if mapping.atoms == (_ALL_ARGUMENTS,) else ANY
        return all(shape.is_closed and key not in shape.properties for shape in shapes)


def _are_lists_with_a_first(value: AbstractValue) -> bool:
    lists = value.lists
    return bool(lists) and len(lists) == len(value.atoms) and all("0" in each.fields for each in lists)


def _held_in(owner: HeapObject) -> Sequence[AbstractValue]:
    """What a service has sent back is not tainted by the key and the arguments that it was sent."""
    if response := owner.fields.get(RESPONSE):
        return (response,)
    return (*owner.fields.values(), owner.computed_keys, owner.bases, owner.environment)


def _string_choices(shapes: Shapes) -> list[str]:
    """The values of an enum of strings, if they are few enough to be told apart."""
    if any(shape.type not in ("string", "null") for shape in shapes):
        return []
    choices = [value for shape in shapes for value in shape.values or () if isinstance(value, str)]
    return choices if len(choices) < MAX_TEXTS else []


def _item_shapes(shapes: Shapes) -> Shapes:
    """Empty unless it can only be an array."""
    if any(shape.type != "array" for shape in shapes):
        return ()
    return tuple(item for shape in shapes for item in shape.items or ANY)


def _property_shapes(shapes: Shapes, key: str) -> Shapes:
    return tuple(inner for shape in shapes for inner in shape.properties.get(key, ANY))
