"""The little of a program that moves values about. Every node is an expression."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal

Takes = Literal["one", "keyword", "rest", "keywords"]


@dataclass(eq=False)
class Node:
    """By itself it gives nothing, as None and False do."""


@dataclass(eq=False)
class String(Node):
    text: str


@dataclass(eq=False)
class Number(Node):
    """Some number, worked out from its parts."""

    parts: Sequence[Node] = ()


@dataclass(eq=False)
class Outside(Node):
    """Something of a library's or the host's, by its dotted name."""

    name: str
    line: int


@dataclass(eq=False)
class Arguments(Node):
    """What the model passes, as a whole."""

    name: str = ""
    has_schema: bool = True


@dataclass(eq=False)
class Variable(Node):
    key: Hashable
    owner: Hashable
    """The `Function.key` of the function that it belongs to, or None at the top level."""


@dataclass(eq=False)
class Either(Node):
    parts: Sequence[Node]
    skips_empty: bool = False
    """As `or` does with all but its last part."""


@dataclass(eq=False)
class Block(Node):
    """Its value is that of its last part."""

    parts: Sequence[Node]


@dataclass(eq=False)
class Concatenation(Node):
    parts: Sequence[Node]
    line: int


@dataclass(eq=False)
class Member(Node):
    owner: Node
    key: Node
    line: int


@dataclass(eq=False)
class Items(Node):
    """Any of what a loop over `owner` gives."""

    owner: Node
    line: int


@dataclass(eq=False)
class Entered(Node):
    """What a `with` statement binds."""

    owner: Node
    line: int


@dataclass(eq=False)
class Spread(Node):
    """Among arguments or entries: all that `owner` holds."""

    owner: Node


@dataclass(eq=False)
class Collection(Node):
    """In a list no entry has a key. In a mapping only a `Spread` has none."""

    entries: Sequence[tuple[Node | None, Node]]
    is_list: bool
    line: int


@dataclass(eq=False)
class Call(Node):
    callee: Node
    arguments: Sequence[Node]
    line: int
    keywords: Sequence[tuple[str | None, Node]] = ()
    is_statement: bool = False
    """Whether its result is dropped, so that it must be made for what it changes."""
    receiver: Node | None = None
    """For a call through `super`: the object that it is made on."""


@dataclass(eq=False)
class Assignment(Node):
    target: Variable | Member
    value: Node
    line: int


@dataclass(eq=False)
class Parameter:
    name: str
    variable: Variable
    default: Node | None = None
    takes: Takes = "one"


@dataclass(eq=False)
class Function(Node):
    key: Hashable
    parameters: Sequence[Parameter]
    body: Node
    line: int
    receiver: Variable | None = None
    """Its `self` or `this`."""
    role: Literal["", "method", "property"] = ""
    """A "method" takes its receiver from the arguments if it is called on the class."""
    name: str = ""
    is_mentioned: bool = True


@dataclass(eq=False)
class Class(Node):
    bases: Sequence[Node]
    members: Sequence[tuple[str, Node]]
    line: int
    fields: Sequence[str] = ()
    """What it is given, in order, if it has no constructor of its own."""


@dataclass(eq=False)
class Not(Node):
    test: Node


@dataclass(eq=False)
class All(Node):
    """A test that holds if all of its parts do."""

    parts: Sequence[Node]


@dataclass(eq=False)
class OneOf(Node):
    """A test that `subject` is among `choices`."""

    subject: Node
    choices: Node
    line: int


@dataclass(eq=False)
class Branches(Node):
    """The first whose test holds is taken. Its value is theirs."""

    cases: Sequence[tuple[Node, Node]]
    otherwise: Node = field(default_factory=Node)


@dataclass(eq=False)
class Loop(Node):
    body: Node


@dataclass(eq=False)
class Attempt(Node):
    body: Node
    handlers: Sequence[Node]
    finally_: Node | None


@dataclass(eq=False)
class Leave(Node):
    how: Literal["return", "yield", "raise", "jump"]
    value: Node
    line: int


@dataclass(eq=False)
class Caught(Node):
    """Anything that is raised."""


def listed(items: Sequence[Node], line: int) -> Collection:
    return Collection([(None, item) for item in items], True, line)


def unordered(item: Node, line: int) -> Node:
    """A list of any number of these."""
    return Call(Member(listed([item], line), String("sort"), line), [], line)


def starting(start: str, line: int) -> Node:
    """As the choices of a test: any text that starts so."""
    return listed([Concatenation([String(start), Number()], line)], line)


def for_effect(*parts: Node) -> Block:
    return Block([*parts, Node()])
