"""Containers and objects, the model's arguments, and the count of work that keeps an analysis linear."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.core.shapes import ANY, Shapes
from kilnfmt.review.facts import ARGUMENT, ENVIRONMENT, EVERY_VARIABLE
from kilnfmt.review.flows.ir import Function
from kilnfmt.review.flows.values import (
    ANYWHERE,
    NOTHING,
    SPELT_OUT,
    TEXTS,
    UNKNOWN,
    Atom,
    Box,
    Closure,
    Hole,
    Text,
    Thing,
    TooComplex,
    Value,
    blend,
    concatenated,
    either,
    string,
)

ADDRESS = "<address>"
"""The field of a library's object that says where it connects to."""
RESPONSE = "<response>"
"""The origin of what a host has sent back, and the field that holds it in what an SDK gives."""
PARSED = "<parsed>"
"""The origin of a value that was parsed from the code's own text, by which it is known when it is changed."""
WHOLE_ENVIRONMENT = Hole(ENVIRONMENT, EVERY_VARIABLE)
_NUMERIC = ("integer", "number", "boolean", "null")


class Given(NamedTuple):
    """A call: its place and its arguments."""

    site: Hashable
    line: int
    positional: list[Value]
    keywords: dict[str, Value]
    more: Value = NOTHING
    """Any of those that follow, if their number is not known."""
    mapping: Value = NOTHING
    """What may hold any further keyword."""
    is_statement: bool = False

    def at(self, index: int) -> Value:
        return self.positional[index] if index < len(self.positional) else self.more

    @property
    def all(self) -> list[Value]:
        return [*self.positional, *self.keywords.values(), self.more, self.mapping]

    def after(self, count: int) -> Given:
        return self._replace(positional=self.positional[count:])

    def only(self, *positional: Value, more: Value = NOTHING) -> Given:
        return Given(self.site, self.line, list(positional), {}, more)


class Heap:
    def __init__(self, steps: int, environments: Collection[str], loops_over_pairs: bool) -> None:
        self._steps, self._environments, self._loops_over_pairs = steps, environments, loops_over_pairs
        self.version = 0
        """Rises whenever something that has been read gains what it did not hold."""
        self.whole_environment_at: int | None = None
        self._boxes: dict[Hashable, Box] = {}
        self._shapes: dict[str, Shapes] = {}
        self.environment = Box(False)
        """What the code itself has put into variables."""
        self.added: dict[Hole, Value] = {}
        """What was put into an argument or a response, for whoever else still holds that."""
        self.given_unseen: dict[Function, Value] = {}
        """The results of functions that no call was seen to reach, such as `__str__` and `toJSON`."""

    def spend(self, steps: int) -> None:
        self._steps -= steps
        if self._steps < 0:
            raise TooComplex("it takes too many steps")

    def box(self, site: Hashable, *, is_list: bool = False) -> Box:
        if (site, is_list) not in self._boxes:
            self._boxes[site, is_list] = Box(is_list)
        return self._boxes[site, is_list]

    def grown(self, before: Value, added: Value, *, counts: bool = True) -> Value:
        self.spend(1 + before.size + added.size)
        after = before if added.atoms == before.atoms else either(before, added)
        if after.atoms == before.atoms:
            return before
        self.version += counts and not after.outline() <= before.outline()
        return after

    def put(self, box: Box, key: str | None, value: Value) -> None:
        box.held[key] = self.grown(box.held.get(key, NOTHING), value, counts=box.was_read)

    def put_under(self, box: Box, key: Value, value: Value) -> None:
        if key.literals is None:
            box.keys = self.grown(box.keys, key, counts=box.was_read)
        for word in key.as_keys:
            self.put(box, word, value)

    def is_environment(self, atom: Atom) -> bool:
        return isinstance(atom, Thing) and atom.name in self._environments

    def update(self, box: Box, given: Given) -> None:
        """Put keywords, and the entries of mappings, into `box`."""
        line, other = given.line, either(*given.positional, given.more, given.mapping).at(given.line)
        for name, value in given.keywords.items():
            self.put(box, name, value.at(line))
        for atom in other.atoms:
            if isinstance(atom, Box) and not atom.is_list:
                for key, value in list(atom.fields.items()):
                    self.put(box, key, value)
                box.keys = self.grown(box.keys, atom.keys, counts=box.was_read)
                box.over = self.grown(box.over, atom.over)
            elif self.is_environment(atom):
                box.over = self.grown(box.over, Value([atom], line))
            else:
                text = self.text(Value([atom], 0, (other,)), line)
                self.put_under(box, self.blended([text], line), text)

    def spread(self, values: Iterable[tuple[Value, bool]], line: int) -> tuple[list[Value], Value]:
        """Given values and whether each is spread out: those whose position is known, and the others."""
        placed: list[Value] = []
        others: list[Value] = []
        for value, is_spread in values:
            box = value.atoms[0] if is_spread and len(value.atoms) == 1 else None
            if isinstance(box, Box) and box.is_list and not others:
                self.spend(len(box.fields))
                placed += [held for key, held in box.fields.items() if key is not None]
                others += [box.fields[None]] if None in box.fields else []
            elif is_spread or others:
                others.append(self.items(value, line) if is_spread else value)
            else:
                placed.append(value)
        return placed, either(*others)

    def sequence(self, site: Hashable, values: Iterable[tuple[Value, bool]], line: int) -> Value:
        placed, others = self.spread(values, line)
        box = self.box(site, is_list=True)
        for index, value in enumerate(placed):
            self.put(box, str(index), value.at(line))
        if others.atoms:
            self.put(box, None, others.at(line))
        return Value([box], line)

    def unordered(self, site: Hashable, items: Value, line: int) -> Value:
        box = self.box(site, is_list=True)
        self.put(box, None, items.at(line))
        return Value([box], line)

    def joined(self, values: Sequence[Value], line: int) -> Value:
        texts = [self.text(value, line) for value in values]
        *_, second, most = sorted([0, 0, *(text.size for text in texts)])
        self.spend(most * (len(values) + second))
        return concatenated(texts, line)

    def field(self, box: Box, key: str | None) -> Value:
        """With no key, any of its values."""
        if key is None or (box.is_list and key not in box.fields):
            self.spend(len(box.fields))
            return either(*box.fields.values(), self.text(box.over, box.over.line))
        return either(box.fields.get(key, NOTHING), NOTHING if box.is_list else box.fields.get(None, NOTHING))

    def keys(self, box: Box) -> Value:
        self.spend(len(box.fields))
        return either(
            Value(Text((key,)) for key in box.fields if key is not None),
            box.keys,
            self.text(box.over, box.over.line),
        )

    def items(self, value: Value, line: int) -> Value:
        """What a loop over it gives."""
        found = []
        for atom in value.atoms:
            if isinstance(atom, Box) and not atom.is_list and self._loops_over_pairs:
                pair = [(self.keys(atom), False), (self.field(atom, None), False)]
                found.append(self.sequence(atom, pair, line))
            elif isinstance(atom, Box):
                found.append(self.field(atom, None) if atom.is_list else self.keys(atom))
            elif isinstance(atom, Text):
                found.append(Value(self.part_of(atom, None), line, (value,)))
            elif isinstance(atom, Thing) and not self.is_environment(atom):
                found.append(Value([atom], line, (value,)))
            elif isinstance(atom, Thing):
                found.append(self.text(Value([atom], line, (value,)), line))
        return either(*found)

    def text(self, value: Value, line: int) -> Value:
        """As it is when written out, with all that it holds."""
        texts = value.texts
        if len(texts) == len(value.atoms):
            return value
        found = [Value(texts, 0, (value,))]
        for atom in value.atoms:
            if isinstance(atom, Thing) and atom.box and RESPONSE in atom.box.fields:
                found.append(atom.box.fields[RESPONSE])
            elif not isinstance(atom, Text):
                inside = self._inside(Value([atom], value.line, (value,)), line)
                holes = (hole for held in inside for hole in held.holes)
                whole = Value([blend(holes)], line, inside)
                if isinstance(atom, Thing) and atom.box and ADDRESS in atom.box.fields:
                    whole = concatenated([atom.box.fields[ADDRESS], string("?"), whole], line)
                found.append(whole)
        return either(*found)

    def blended(self, values: list[Value], line: int) -> Value:
        """What an unknown function may make of these."""
        texts = [self.text(value, line) for value in values if value.atoms]
        self.spend(sum(text.size for text in texts))
        return Value([blend(hole for text in texts for hole in text.holes)], line, texts)

    def argument(self, name: str, shapes: Shapes) -> list[Atom]:
        """An argument, or a part of one, as far as its schema limits it."""
        self._shapes[name] = shapes
        if shapes and all(shape.values is not None or shape.type in _NUMERIC for shape in shapes):
            words = [word for shape in shapes for word in shape.values or () if isinstance(word, str)]
            if words and len(words) < TEXTS and all(s.type in ("string", "null") for s in shapes):
                return [Text((word, Hole(ARGUMENT, name, SPELT_OUT))) for word in words]
            return [Text((Hole(ARGUMENT, name, ANYWHERE),))]
        return [Text((Hole(ARGUMENT, name),))]

    def part_of(self, text: Text, key: str | None) -> list[Atom]:
        """A property, or with no key an item, of what may be parsed JSON."""
        if key == "value" and text.literal:  # Of a member of an enum.
            return [text]
        if key == "parent" and text.literal:
            return [Text((posixpath.normpath(f"{text.literal}/.."),))]
        whole = text.parts[0] if len(text.parts) == 1 and not text.rest else UNKNOWN
        if not isinstance(whole, Hole) or whole.origin != ARGUMENT or whole.safe:
            return [blend(text.holes)]
        shapes = [shape for shape in self._shapes.get(whole.name, ANY) if shape.type != "null"]
        if shapes and all(shape.type == "array" for shape in shapes) and (key is None or key.isdecimal()):
            return self.argument(f"{whole.name}[]", tuple(i for shape in shapes for i in shape.items or ANY))
        if key and (not whole.name or any(key in shape.properties for shape in shapes)):
            inner = tuple(each for shape in shapes for each in shape.properties.get(key, ANY))
            return self.argument(f"{whole.name}.{key}".lstrip("."), inner)
        return [blend([whole])]

    def has_properties(self, text: Text) -> bool:
        """Whether it is an argument that its schema makes an object."""
        shapes = (self._shapes.get(hole.name, ()) for hole in text.holes if hole.origin == ARGUMENT)
        return any(shape.properties for each in shapes for shape in each)

    def cannot_give(self, mapping: Value, key: str) -> bool:
        """Whether it is the model's arguments, and their schema forbids this one."""
        shapes = self._shapes.get("", ANY) if mapping.atoms == (Text((Hole(ARGUMENT),)),) else ANY
        return all(shape.is_closed and key not in shape.properties for shape in shapes)

    def _inside(self, start: Value, line: int) -> list[Value]:
        seen: set[Box] = set()

        def onward(value: Value) -> Iterator[Value]:
            self.spend(1 + value.size)
            for atom in value.atoms:
                if self.is_environment(atom):
                    self.whole_environment_at = self.whole_environment_at or value.line or line
                    yield Value([Text((WHOLE_ENVIRONMENT,))], 0, (value,))
                if isinstance(atom, Closure) and atom.function in self.given_unseen:
                    yield self.given_unseen[atom.function]
                box = atom.box if isinstance(atom, Thing) else atom
                if isinstance(box, Box) and box not in seen:
                    seen.add(box)
                    response = box.fields.get(RESPONSE)
                    yield from (
                        (response,) if response else (*box.fields.values(), box.keys, box.bases, box.over)
                    )

        return list(walk([start], onward))
