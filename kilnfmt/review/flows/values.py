"""Abstract values: all that an expression may be.

An `AbstractValue` is a set of atoms. An atom is a `Text` (a string with holes in it, which carry the taint),
a `HeapObject`, a `LibraryObject` or a `Closure`.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakValueDictionary

from kilnfmt.review.facts import ARGUMENT, ENVIRONMENT, REPLY
from kilnfmt.review.flows.ir import UNTRACED, Function

MAX_TEXTS = 50
"""Of the texts that one value may be, this many are told apart. The others count as computed."""
MAX_HOLES = 500
_MAX_PARTS = 12
_MAX_CHARACTERS = 2000

UNTRUSTED = (ARGUMENT, REPLY)
"""The sources whose values the model or another tool chooses."""

ALL_SINKS = "all sinks"
"""A number can do no harm in a command, a query, a path or a host."""
SPELLED_OUT = "spelled out"
"""The text beside the hole is the value, as for each choice of an enum. The hole only names its source."""

# What follows these cannot change which host, file or program is meant.
_END_OF_TARGET = re.compile(r"\S\s|[?&]")
_AUTHORITY = re.compile(r"[^/]*//[^/?#]*[/?#]")


class TooComplex(Exception):
    pass


class Hole(NamedTuple):
    """A stretch of text that is not in the code. One with a `source` is tainted by that."""

    source: str = ""
    name: str = ""
    """That of the argument, the tool, the variable or the file."""
    safe_for: str = ""
    """The one sink for which it was quoted, ALL_SINKS or SPELLED_OUT."""

    def is_dangerous(self, sink: str = "") -> bool:
        """Whether it is untrusted, and has not been sanitized for `sink`."""
        if self.source not in UNTRUSTED:
            return False
        return not self.safe_for or self.safe_for not in (sink, ALL_SINKS, SPELLED_OUT)


UNKNOWN = Hole()
NUMBER = Hole(safe_for=ALL_SINKS)
_NO_HOLES: frozenset[Hole] = frozenset()


class Text:
    """A string. One with a hole may also stand for any other data, such as parsed JSON.

    Equal texts are one object, since to hash and compare their parts would be much of the work.
    """

    __slots__ = ("__weakref__", "holes", "literal", "parts", "rest", "size")
    parts: tuple[str | Hole, ...]
    rest: frozenset[Hole]
    """If it goes on after `parts`: the holes there, in no order."""
    holes: frozenset[Hole]
    literal: str | None
    """The string, if all of it is known."""
    size: int

    def __new__(cls, parts: tuple[str | Hole, ...], rest: frozenset[Hole] = frozenset()) -> Text:
        return _text(parts, rest)

    def __lt__(self, other: Text) -> bool:
        return self.parts < other.parts

    @property
    def written_parts(self) -> list[str | Hole]:
        """Without the holes that take up no room."""
        return [part for part in self.parts if isinstance(part, str) or part.safe_for != SPELLED_OUT]

    def render(self, hole: str = "\0") -> str:
        """With a NUL for each hole, so that a regular expression can take it apart."""
        words = [part.replace("\0", "") if isinstance(part, str) else hole for part in self.written_parts]
        if self.rest:
            words.append(hole)
        return "".join(words)


_TEXTS: WeakValueDictionary[Hashable, Text] = WeakValueDictionary()


@lru_cache(maxsize=16384)
def _text(parts: tuple[str | Hole, ...], rest: frozenset[Hole]) -> Text:
    text = object.__new__(Text)
    text.parts = parts
    text.rest = rest
    text.holes = rest.union([part for part in parts if isinstance(part, Hole)])
    is_known = not rest and all(hole.safe_for == SPELLED_OUT for hole in text.holes)
    text.literal = "".join([part for part in parts if isinstance(part, str)]) if is_known else None
    text.size = len(parts) + len(rest)
    return _TEXTS.setdefault((parts, rest), text)


class HeapObject:
    """All the lists, mappings or instances that are made at one place in the code, or a class.

    What is put in is never taken out.
    """

    __slots__ = (
        "bases",
        "computed_keys",
        "entries",
        "environment",
        "field_names",
        "is_class",
        "is_list",
        "key",
        "keys_read",
        "was_read",
    )

    def __init__(self, is_list: bool) -> None:
        self.is_list = is_list
        self.is_class = False
        self.key: Hashable = None
        """For a class, `ir.Class.key`."""
        self.was_read = False
        self.keys_read: set[str] = set()
        """Those that were looked up one by one, which leaves `was_read` as it is."""
        self.entries: dict[str | None, AbstractValue] = {}
        """Under None is what has a computed key, or no known position. Read it through `fields`."""
        self.computed_keys = NOTHING
        self.bases = NOTHING
        """An instance's class, or a class's bases."""
        self.field_names: Mapping[str, str] = {}
        """See `ir.Class.fields`."""
        self.environment = NOTHING
        """The process's environment, if that was merged into it."""

    @property
    def fields(self) -> Mapping[str | None, AbstractValue]:
        """Whatever is put in after this was asked for makes the program be evaluated again."""
        self.was_read = True
        return self.entries


class LibraryObject(NamedTuple):
    """A library's module, function or object. Each call on the way to it stands as "()" in its name."""

    name: str
    state: HeapObject | None = None
    """What it was given."""

    def result(self, state: HeapObject) -> LibraryObject:
        """What calling it gives. Only the first call is named, since a loop can make calls without end."""
        first, was_called, _ = self.name.partition("()")
        return LibraryObject(f"{first}()()" if was_called else f"{first}()", state)


class Scope:
    """The variables of all calls from one place, as inner functions see them: these may run at any time."""

    __slots__ = ("assigned", "captured", "key", "outer", "set_by_inner")

    def __init__(self, key: Hashable = None, outer: Scope | None = None) -> None:
        self.key = key
        self.outer = outer
        self.captured: dict[Hashable, AbstractValue] = {}
        """For each that an inner function has used, all that it has ever held."""
        self.assigned: dict[Hashable, list[AbstractValue]] = {}
        """The same for the others. Most are never captured, so their union is put off."""
        self.set_by_inner: dict[Hashable, AbstractValue] = {}

    def capture(self, key: Hashable) -> AbstractValue:
        if key not in self.captured:
            self.captured[key] = union(*self.assigned.pop(key, ()))
        return self.captured[key]

    def of_function(self, key: Hashable) -> Scope:
        """The nearest scope, this one or one around it, that belongs to that function."""
        scope = self
        while scope.key != key and scope.outer:
            scope = scope.outer
        return scope


class Closure(NamedTuple):
    function: Function
    scope: Scope
    receiver: HeapObject | None = None
    wraps_method: bool = False
    """Whether a decorator has put it in a method's place, so that its first argument is the receiver."""


Atom = Text | HeapObject | LibraryObject | Closure


class AbstractValue:
    """Any one of `atoms`. `parents` are the values that it was made of, by which a flow is traced back."""

    __slots__ = ("_holes", "atoms", "line", "parents", "size", "texts")
    atoms: tuple[Atom, ...]
    texts: Sequence[Text]
    _holes: frozenset[Hole] | None

    def __init__(self, atoms: Collection[Atom], line: int = 0, parents: Sequence[AbstractValue] = ()) -> None:
        self.line = line
        self.parents = parents
        if len(atoms) == 1:  # Most are, and making values is much of the work.
            self.atoms = (atom,) = tuple(atoms)
            if type(atom) is not Text:
                self.texts, self.size, self._holes = (), 1, _NO_HOLES
                return
            if atom.size <= MAX_HOLES:
                self.texts, self.size, self._holes = (atom,), 1 + atom.size // 4, atom.holes
                return
        self.atoms, self.texts, self.size = _normalized(atoms)
        self._holes = None

    def __bool__(self) -> bool:
        return bool(self.atoms)

    @property
    def objects(self) -> list[HeapObject]:
        return [atom for atom in self.atoms if isinstance(atom, HeapObject)]

    @property
    def lists(self) -> list[HeapObject]:
        return [atom for atom in self.atoms if isinstance(atom, HeapObject) and atom.is_list]

    @property
    def library_objects(self) -> list[LibraryObject]:
        return [atom for atom in self.atoms if isinstance(atom, LibraryObject)]

    @property
    def closures(self) -> list[Closure]:
        return [atom for atom in self.atoms if isinstance(atom, Closure)]

    @property
    def holes(self) -> frozenset[Hole]:
        """Those of its texts, and not of what its containers hold."""
        if self._holes is None:
            texts = self.texts
            self._holes = texts[0].holes if len(texts) == 1 else frozenset().union(*[t.holes for t in texts])
        return self._holes

    @property
    def is_tainted(self) -> bool:
        return any(hole.source for hole in self.holes)

    @property
    def is_untrusted(self) -> bool:
        return any(hole.source in UNTRUSTED for hole in self.holes)

    @property
    def is_opaque(self) -> bool:
        """Whether it may be a container that is not the code's own, such as an argument or parsed JSON."""
        return any(text.literal is None for text in self.texts)

    @property
    def literals(self) -> list[str] | None:
        """All the strings that it may be, if it can be nothing else."""
        found = []
        for atom in self.atoms:
            if not isinstance(atom, Text) or (literal := atom.literal) is None:
                return None
            found.append(literal)
        return found or None

    @property
    def as_keys(self) -> Sequence[str | None]:
        """None stands for a key that is computed."""
        return self.literals or (None,)

    def narrowed(self, atoms: Collection[Atom]) -> AbstractValue:
        """A value of these atoms, whose flows are traced back through this one."""
        if atoms == self.atoms:
            return self
        return AbstractValue(atoms, 0, (self,))

    def without(self, kind: type) -> AbstractValue:
        return AbstractValue([atom for atom in self.atoms if not isinstance(atom, kind)], 0, (self,))

    def at(self, line: int) -> AbstractValue:
        """The same value, with `line` as one more step of its flows."""
        moved = object.__new__(AbstractValue)
        moved.line = line
        moved.parents = (self,)
        moved.atoms = self.atoms
        moved.texts = self.texts
        moved._holes = self._holes
        moved.size = self.size
        return moved

    def outline(self) -> set[Hashable]:
        """All of it that can matter at a sink. A loop is followed until this stops growing."""
        found: set[Hashable] = set(self.holes)
        for atom in self.atoms:
            if isinstance(atom, Text):
                start = _cut_after_host(atom).render("")
                found.add("" if _END_OF_TARGET.search(start) else start)
            else:
                found.add(atom)
        return found


def is_untraced(atom: Atom) -> bool:
    return isinstance(atom, LibraryObject) and atom.name.startswith(UNTRACED)


def union(*values: AbstractValue) -> AbstractValue:
    present = []
    for value in values:  # Quicker than a comprehension, for the two that most calls have.
        if value.atoms:
            present.append(value)
    if not present:
        return NOTHING
    first = present[0]
    if len(present) == 1:
        return first
    for value in present:
        if value.atoms != first.atoms:
            return AbstractValue([atom for value in present for atom in value.atoms], 0, present)
    # Most branches leave a variable as it was.
    same = first.at(0)
    same.parents = present
    return same


@lru_cache(maxsize=4096)
def string(text: str) -> AbstractValue:
    return AbstractValue([Text((text,))])


def tainted(source: str, names: Iterable[str], line: int = 0) -> AbstractValue:
    """A value that comes straight from a source, under any of these names."""
    return AbstractValue([Text((Hole(source, name),)) for name in names], line)


@lru_cache(maxsize=4096)
def mixture(holes: frozenset[Hole]) -> Text:
    """Text that is made of these in some way that is not known."""
    mixed = {UNKNOWN}
    for hole in holes:
        mixed.add(hole._replace(safe_for=ALL_SINKS) if hole.safe_for == SPELLED_OUT else hole)
    if len(mixed) > _MAX_PARTS // 3:
        return Text((), frozenset(mixed))
    return Text(tuple(sorted(mixed, key=_worst_first)))


def _worst_first(hole: Hole) -> tuple[bool, bool, bool, Hole]:
    """The start of a text decides most, so the worst that may stand there does. A setting is not taken to."""
    return bool(hole.safe_for), hole.source == ENVIRONMENT, not hole.source, hole


def sanitized(value: AbstractValue, sink: str = ALL_SINKS) -> AbstractValue:
    """It can do no harm at `sink`, yet keeps its taint: a number is still sent where it is sent."""
    holes = {
        hole if hole.safe_for == ALL_SINKS else hole._replace(safe_for=sink)
        for hole in value.holes
        if hole.source
    }
    return value.narrowed([Text(tuple(sorted(holes)) or (NUMBER,))])


def concatenated(values: Sequence[AbstractValue], line: int = 0) -> AbstractValue:
    """`values` hold only texts. `Heap.concatenate` takes any."""
    starts: Sequence[Text] = (Text(()),)
    for value in values:
        starts = _all_continuations(starts, value.texts or ANYTHING.texts)
    return AbstractValue(starts, line, values)


@lru_cache(maxsize=4096)
def _all_continuations(starts: Sequence[Text], ends: Sequence[Text]) -> Sequence[Text]:
    holes = frozenset([UNKNOWN]).union(*[end.holes for end in ends])
    longer: list[Text] = []
    for start in starts:
        longer += _continuations(start, ends, holes)
    _, texts, _ = _normalized(list(map(_cut_after_target, longer)) if len(starts) > 1 else longer)
    return texts


def _continuations(start: Text, ends: Sequence[Text], holes: frozenset[Hole]) -> Iterator[Text]:
    """`start` with each of `ends` after it; or if it has no room for them, with just their `holes`."""
    last = start.parts[-1] if start.parts else None
    if (
        start.rest
        or len(start.parts) >= _MAX_PARTS
        or (isinstance(last, str) and len(last) > _MAX_CHARACTERS)
    ):
        yield Text(start.parts, start.rest | holes)
        return
    for end in ends:
        yield _joined(start, end)


def _joined(start: Text, end: Text) -> Text:
    return Text(_joined_parts(start.parts, end.parts), end.rest)


def _joined_parts(start: tuple[str | Hole, ...], end: tuple[str | Hole, ...]) -> tuple[str | Hole, ...]:
    last = start[-1] if start else None
    if isinstance(last, str) and end and isinstance(end[0], str):
        return (*start[:-1], last + end[0][:_MAX_CHARACTERS], *end[1:])
    if isinstance(last, Hole) and all(isinstance(part, Hole) and part in start for part in end):
        return start  # More of the same holes say nothing new.
    return tuple([part for part in start + end if part != ""])


@lru_cache(maxsize=4096)
def _cut_after_target(text: Text) -> Text:
    """Without the end that no longer matters. Else each `if` that adds to a text would double the texts."""
    for index, part in enumerate(text.parts):
        if isinstance(part, str) and (match := _END_OF_TARGET.search(part)):
            return _cut(text, index, part[: match.end()])
    return text


@lru_cache(maxsize=4096)
def _cut_after_host(text: Text) -> Text:
    """Up to where the host ends, if it is a URL."""
    for index, part in enumerate(text.parts):
        if not isinstance(part, str):
            continue
        if match := _AUTHORITY.match(part):
            return _cut(text, index, match[0])
        if index and part.startswith(("/", "?", "#")):
            return _cut(text, index, part[0])
    return text


def _cut(text: Text, index: int, kept: str) -> Text:
    """Of the part at `index` only `kept` stays, and of those after it only the holes."""
    end = Text(text.parts[index:], text.rest)
    return Text((*text.parts[:index], kept), end.holes | {UNKNOWN})


def _normalized(atoms: Collection[Atom]) -> tuple[tuple[Atom, ...], Sequence[Text], int]:
    """Each atom once, the texts first, and widened until there are at most MAX_TEXTS of those.

    Then those texts alone, and the size of it all in steps of the heap's budget.
    """
    texts = []
    others = []
    parts = rests = 0
    for atom in atoms if len(atoms) < 2 else dict.fromkeys(atoms):
        if type(atom) is Text:
            texts.append(atom)
            parts += atom.size
            rests += bool(atom.rest)
        else:
            others.append(atom)
    if rests > 1 or len(texts) > MAX_TEXTS or parts > MAX_HOLES:
        texts = _merged(texts)
        if len(texts) > MAX_TEXTS:
            texts = _widened(texts)
        parts = sum([text.size for text in texts])
    return (*texts, *others), tuple(texts), len(texts) + len(others) + parts // 4


def _widened(texts: list[Text]) -> list[Text]:
    """First forget the paths of URLs. If that is not enough, one computed text stands for the excess."""
    texts = _merged(map(_cut_after_host, texts))
    if len(texts) <= MAX_TEXTS:
        return texts
    others = frozenset(hole for text in texts[MAX_TEXTS - 1 :] for hole in text.holes)
    return _merged([*texts[: MAX_TEXTS - 1], Text((), others | {UNKNOWN})])


def _merged(texts: Iterable[Text]) -> list[Text]:
    """Texts that start alike and go on in unknown ways are one."""
    merged: dict[Hashable, Text] = {}
    for text in texts:
        key = text.parts, bool(text.rest)
        earlier = merged.setdefault(key, text)
        if earlier is not text and not text.rest <= earlier.rest:
            text = merged[key] = Text(text.parts, earlier.rest | text.rest)
        if len(text.rest) > MAX_HOLES:
            raise TooComplex(f"one is made of more than {MAX_HOLES} others")
    return list(merged.values())


NOTHING = AbstractValue(())
"""No value at all, or `None`. It is false."""
ANYTHING = AbstractValue([Text((UNKNOWN,))])
"""A value of which nothing is known, and that is not tainted."""
