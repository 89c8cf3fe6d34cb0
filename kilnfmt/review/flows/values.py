"""What an expression may be: texts with holes in them, containers, functions and a library's objects."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from kilnfmt.review.facts import ENVIRONMENT
from kilnfmt.review.flows.ir import Function

TEXTS = 50
"""Of the texts that one value may be, this many are told apart. The others count as computed."""
HOLES = 500
_PARTS, _CHARACTERS = 12, 2000

ANYWHERE = "anywhere"
"""A number can do no harm in a command, a query, a path or a host."""
SPELT_OUT = "spelt out"
"""The text beside the hole is the value, as for each choice of an enum. The hole only says whose it is."""

# What follows these cannot change which host, file or program is meant.
_SETTLED = re.compile(r"\S\s|[?&]")
_AUTHORITY = re.compile(r"[^/]*//[^/?#]*[/?#]")


class TooComplex(Exception):
    pass


class Hole(NamedTuple):
    """A stretch of text that is not in the code."""

    origin: str = ""
    name: str = ""
    safe: str = ""
    """The one sink for which it was quoted, ANYWHERE or SPELT_OUT."""

    def can_harm(self, sink: str = "") -> bool:
        return not self.safe or self.safe not in (sink, ANYWHERE, SPELT_OUT)


UNKNOWN, NUMBER = Hole(), Hole(safe=ANYWHERE)


class Text(NamedTuple):
    parts: tuple[str | Hole, ...]
    rest: frozenset[Hole] = frozenset()
    """If it goes on after `parts`: the holes there, in no order."""

    @property
    def holes(self) -> frozenset[Hole]:
        return self.rest.union(part for part in self.parts if isinstance(part, Hole))

    @property
    def shown(self) -> list[str | Hole]:
        return [part for part in self.parts if isinstance(part, str) or part.safe != SPELT_OUT]

    @property
    def literal(self) -> str | None:
        shown = self.shown
        words = [part for part in shown if isinstance(part, str)]
        return "".join(words) if len(words) == len(shown) and not self.rest else None

    def spelt(self, hole: str = "\0") -> str:
        words = (part.replace("\0", "") if isinstance(part, str) else hole for part in self.shown)
        return "".join(words) + hole * bool(self.rest)


class Box:
    """All the containers or objects that are made at one place. What is put in is never taken out."""

    __slots__ = ("bases", "held", "is_class", "is_list", "keys", "names", "over", "was_read")

    def __init__(self, is_list: bool) -> None:
        self.is_list, self.is_class, self.was_read = is_list, False, False
        self.held: dict[str | None, Value] = {}
        """Under None is what has a computed key, or no known position."""
        self.keys = self.bases = NOTHING
        """The computed keys; and an object's class, or a class's bases."""
        self.names: Sequence[str] = ()
        self.over = NOTHING
        """The environment, if that was merged into it."""

    @property
    def fields(self) -> Mapping[str | None, Value]:
        """Whatever is put in after this was asked for makes the program be evaluated again."""
        self.was_read = True
        return self.held


class Thing(NamedTuple):
    """A library's module, function or object. Each call on the way to it stands as "()" in its name."""

    name: str
    box: Box | None = None
    """What it was given."""

    def called(self, box: Box) -> Thing:
        """Only the first call is kept by name, since a loop can make calls without end."""
        made, is_made, _ = self.name.partition("()")
        return Thing(f"{made}()()" if is_made else f"{made}()", box)


class Scope:
    """The variables of all calls from one place, as inner functions see them: these may run at any time."""

    __slots__ = ("assigned", "from_within", "key", "outer", "shared")

    def __init__(self, key: Hashable = None, outer: Scope | None = None) -> None:
        self.key, self.outer = key, outer
        self.assigned: dict[Hashable, list[Value]] = {}
        self.from_within: dict[Hashable, Value] = {}
        self.shared: dict[Hashable, Value] = {}
        """For each that an inner function has used, all that it has ever held."""

    def ever(self, key: Hashable) -> Value:
        if key not in self.shared:
            self.shared[key] = either(*self.assigned.pop(key, ()))
        return self.shared[key]

    def owning(self, key: Hashable) -> Scope:
        scope = self
        while scope.key != key and scope.outer:
            scope = scope.outer
        return scope


class Closure(NamedTuple):
    function: Function
    scope: Scope
    receiver: Box | None = None


Atom = Text | Box | Thing | Closure


class Value:
    """One of `atoms`. `sources` are the values that it was made of, by which its way is traced back."""

    __slots__ = ("_holes", "_size", "atoms", "line", "sources")

    def __init__(self, atoms: Iterable[Atom], line: int = 0, sources: Sequence[Value] = ()) -> None:
        self.atoms, self.line, self.sources = _fewest(atoms), line, sources
        self._holes: frozenset[Hole] | None = None
        self._size = 0

    def __bool__(self) -> bool:
        return bool(self.atoms)

    @property
    def texts(self) -> list[Text]:
        return [atom for atom in self.atoms if isinstance(atom, Text)]

    @property
    def lists(self) -> list[Box]:
        return [atom for atom in self.atoms if isinstance(atom, Box) and atom.is_list]

    @property
    def holes(self) -> frozenset[Hole]:
        if self._holes is None:
            self._holes = frozenset().union(*(text.holes for text in self.texts))
        return self._holes

    @property
    def size(self) -> int:
        """For the count of work."""
        if not self._size and self.atoms:
            self._size = len(self.atoms) + sum([len(text.parts) + len(text.rest) for text in self.texts]) // 4
        return self._size

    @property
    def is_opaque(self) -> bool:
        """Whether it may be a container that is not the code's own, such as an argument or parsed JSON."""
        return any(text.literal is None for text in self.texts)

    @property
    def as_keys(self) -> Sequence[str | None]:
        """None stands for a key that is computed."""
        return self.literals or (None,)

    def without(self, kind: type) -> Value:
        return Value((atom for atom in self.atoms if not isinstance(atom, kind)), 0, (self,))

    @property
    def literals(self) -> list[str] | None:
        """All that it may be, if that is known."""
        found = [atom.literal if isinstance(atom, Text) else None for atom in self.atoms]
        return [word for word in found if word is not None] if found and None not in found else None

    def at(self, line: int) -> Value:
        moved = Value((), line, (self,))
        moved.atoms, moved._holes, moved._size = self.atoms, self._holes, self._size
        return moved

    def outline(self) -> set[Hashable]:
        """All of it that can matter at an exit. A loop is followed until this stops growing."""
        found: set[Hashable] = set(self.holes)
        for atom in self.atoms:
            if isinstance(atom, Text):
                start = _shortened(atom).spelt("")
                found.add("" if _SETTLED.search(start) else start)
            else:
                found.add(atom)
        return found


def either(*values: Value) -> Value:
    present = [value for value in values if value.atoms]
    if len(present) < 2:
        return present[0] if present else NOTHING
    return Value([atom for value in present for atom in value.atoms], 0, present)


def string(text: str) -> Value:
    return Value([Text((text,))])


def blend(holes: Iterable[Hole]) -> Text:
    """Text that is made of these in some way that is not known."""
    shown = {hole._replace(safe=ANYWHERE) if hole.safe == SPELT_OUT else hole for hole in holes} | {UNKNOWN}
    # The start of a text decides most, so the worst that may stand there does. A setting is not taken to.
    ordered = sorted(shown, key=lambda h: (bool(h.safe), h.origin == ENVIRONMENT, not h.origin, h))
    return Text(tuple(ordered)) if len(ordered) <= _PARTS // 3 else Text((), frozenset(ordered))


def made_safe(value: Value, sink: str = ANYWHERE) -> Value:
    holes = (hole if hole.safe == ANYWHERE else hole._replace(safe=sink) for hole in value.holes)
    return Value([Text(tuple(sorted({hole for hole in holes if hole.origin})) or (NUMBER,))], 0, (value,))


def concatenated(values: Sequence[Value], line: int = 0) -> Value:
    """`values` hold only texts."""
    texts: Sequence[Atom] = [Text(())]
    for value in values:
        ends, holes = value.texts or [Text((UNKNOWN,))], value.holes | {UNKNOWN}
        longer = [
            text for start in texts if isinstance(start, Text) for text in _continued(start, ends, holes)
        ]
        texts = _fewest(map(_settled, longer) if len(texts) > 1 else longer)
    return Value(texts, line, values)


def _continued(start: Text, ends: list[Text], holes: frozenset[Hole]) -> Iterator[Text]:
    last = start.parts[-1] if start.parts else None
    if start.rest or len(start.parts) >= _PARTS or (isinstance(last, str) and len(last) > _CHARACTERS):
        yield Text(start.parts, start.rest | holes)
        return
    for end in ends:
        first = end.parts[0] if end.parts else None
        if isinstance(last, str) and isinstance(first, str):
            yield Text((*start.parts[:-1], last + first[:_CHARACTERS], *end.parts[1:]), end.rest)
        elif isinstance(last, Hole) and all(isinstance(p, Hole) and p in start.parts for p in end.parts):
            yield Text(start.parts, end.rest)
        else:
            yield Text(tuple(part for part in start.parts + end.parts if part != ""), end.rest)


def _settled(text: Text) -> Text:
    """Without the end that no longer matters. Else each `if` that adds to a text would double the texts."""
    for index, part in enumerate(text.parts):
        if isinstance(part, str) and (match := _SETTLED.search(part)):
            end = Text(text.parts[index:], text.rest)
            return Text((*text.parts[:index], part[: match.end()]), end.holes | {UNKNOWN})
    return text


def _shortened(text: Text) -> Text:
    """Up to where the host ends, if it is a URL."""
    for index, part in enumerate(text.parts):
        if isinstance(part, str) and (
            match := _AUTHORITY.match(part) or (index and re.match(r"[/?#]", part))
        ):
            return Text(
                (*text.parts[:index], match[0]), Text(text.parts[index:], text.rest).holes | {UNKNOWN}
            )
    return text


def _fewest(atoms: Iterable[Atom]) -> tuple[Atom, ...]:
    if not atoms:
        return ()
    distinct = tuple(dict.fromkeys(atoms))
    if not distinct or (len(distinct) == 1 and len(getattr(distinct[0], "rest", ())) <= HOLES):
        return distinct
    texts = _merged(atom for atom in distinct if isinstance(atom, Text))
    if len(texts) > TEXTS:
        texts = _merged(map(_shortened, texts))
    if len(texts) > TEXTS:
        others = frozenset(hole for text in texts[TEXTS - 1 :] for hole in text.holes)
        texts = _merged([*texts[: TEXTS - 1], Text((), others | {UNKNOWN})])
    return (*texts, *(atom for atom in distinct if not isinstance(atom, Text)))


def _merged(texts: Iterable[Text]) -> list[Text]:
    """Texts that start alike and go on in unknown ways are one."""
    rests: dict[tuple[tuple[str | Hole, ...], bool], frozenset[Hole]] = {}
    for text in texts:
        key = text.parts, bool(text.rest)
        rests[key] = rests[key] | text.rest if key in rests else text.rest
        if len(rests[key]) > HOLES:
            raise TooComplex(f"one is made of more than {HOLES} others")
    return [Text(parts, rest) for (parts, _), rest in rests.items()]


NOTHING = Value(())
ANYTHING = Value([Text((UNKNOWN,))])
