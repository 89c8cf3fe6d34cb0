"""One JavaScript function body, parsed once, with the look-ups that rules and reviews need."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from kilnfmt.core.giving_up import give_up
from kilnfmt.core.graph import grouped
from kilnfmt.languages.javascript.nodes import ACCESSES, Node, OverLimit, parse, unescaped
from kilnfmt.languages.javascript.scopes import ALIAS_HOPS, TOO_MANY_HOPS, Scopes
from kilnfmt.languages.javascript.syntax import first_fault

_NAME_LENGTH = 1000
"""Text is worked out only to serve as a name, and each `a + a` could double it."""
_LOADERS = ("require", "import", "module.require")
_GLOBAL_OBJECTS = ("globalThis", "global", "this")


class Fault(NamedTuple):
    message: str
    place: tuple[int, int, int] = (1, 1, 1)
    over_limit: bool = False


class Script:
    """With a `fault`, the nodes are those that could be made out, or none."""

    def __init__(self, text: str) -> None:
        # Tree-sitter takes NUL for the end of the text, and needs valid UTF-8.
        self._code = text.replace("\0", "\x01").encode("utf-8", "replace")
        self.fault: Fault | None = None
        try:
            self.all, has_error = parse(self._code)
        except OverLimit as excess:
            self.all, has_error = parse(b"")
            self.fault = Fault(f"the code {excess}", over_limit=True)
        self.root = self.all[0]
        self._following: set[Node] = set()
        self._strings: dict[Node, str | None] = {}
        self.scopes = Scopes(self.all)
        if found := first_fault(self.all, self.scopes, has_error):
            self.fault = Fault(found[1], self.place(found[0]))

    def nodes(self, *types: str) -> list[Node]:
        return sorted((node for type in types for node in self._by_type.get(type, ())), key=_start)

    def line(self, node: Node) -> int:
        return bisect_right(self._line_starts, node.start)

    def place(self, node: Node) -> tuple[int, int, int]:
        """The node's line, column and width, in characters from 1."""
        line = self.line(node)
        before = self._code[self._line_starts[line - 1] : node.start].decode("utf-8", "replace")
        return line, len(before) + 1, len(node.text)

    def returns(self, function: Node | None = None) -> list[Node]:
        """The `return` statements of a function, or of the script itself."""
        return self._returns.get(function, [])

    def string(self, node: Node, _hops: int = 0) -> str | None:
        """The text that an expression always stands for, if it is made of literals and constants."""
        node = self.scopes.followed(node)
        if node not in self._strings:
            if _hops > ALIAS_HOPS:
                give_up(TOO_MANY_HOPS)
                return None
            self._strings[node] = None  # Text that depends on itself is not known.
            pieces: list[str | None] = [None]
            if node.type in ("string", "template_string"):
                pieces = [self._piece(child, _hops + 1) for child in node.children]
            elif _is_sum(node):
                pieces = [self.string(term, _hops + 1) for term in _terms(node)]
            text = "".join(filter(None, pieces))
            self._strings[node] = None if None in pieces or len(text) > _NAME_LENGTH else text
        return self._strings.get(node)

    def key(self, node: Node) -> str | None:
        """The property that an access or an entry of a pattern or an object names, if that is fixed."""
        if node.type == "subscript_expression":
            return self.string(node["index"])
        key = node.field("property") or node.field("key") or node.field("left") or node
        if key.type == "computed_property_name":
            return self.string(key.children[0]) if key.children else None
        return unescaped(key.text) if "property_identifier" in key.type else self.string(key)

    def dotted(self, node: Node, _hops: int = 0) -> str | None:
        """What an expression names through plain aliases, such as "process.env" or "node:fs.rm".

        A module that is loaded stands as "node:" and its name. `globalThis.x` and `this.x` are just "x".
        """
        node = node.bare
        if node in self._following:
            return None  # As in `var name = name`.
        if _hops > ALIAS_HOPS:
            give_up(TOO_MANY_HOPS)
            return None
        self._following.add(node)
        try:
            return self._dotted(node, _hops)
        finally:
            self._following.remove(node)

    def _dotted(self, node: Node, hops: int) -> str | None:
        match node.type:
            case "await_expression" | "sequence_expression" if node.children:
                return self.dotted(node.children[-1], hops + 1)
            case "import":
                return "import"
            case "this":
                return "this" if node.this_owner is None else None
            case "call_expression":
                module = self.loaded_module(node, hops + 1)
                return module and f"node:{module.removeprefix('node:')}"
            case "object_pattern":
                return self._dotted_pattern(node, hops)
        if node.type in ACCESSES:
            return _joined(self.dotted(node["object"], hops + 1), self.key(node))
        return self._dotted_name(node, hops) if self.scopes.is_name(node) else None

    def _dotted_pattern(self, pattern: Node, hops: int) -> str | None:
        """The object that it takes apart."""
        if pattern.role == "value" and pattern.parent.type == "pair_pattern":
            return self._dotted_entry(pattern.parent, hops)
        source = pattern.parent.field("value") or pattern.parent.field("right")
        return self.dotted(source, hops + 1) if source else None

    def _dotted_name(self, name: Node, hops: int) -> str | None:
        variable = self.scopes.variable(name)
        if not variable.declarations and not variable.writes:
            return variable.name
        if entry := variable.pattern_entry:
            return self._dotted_entry(entry, hops)
        return self.dotted(variable.value, hops + 1) if variable.value else None

    def loaded_module(self, call: Node, _hops: int = 0) -> str | None:
        """The module that a call of `require` or `import` loads, if it is one and the name is fixed."""
        arguments = call["arguments"].children
        called = call["function"].bare
        if called.type in ACCESSES and self.key(called) != "require":
            return None  # So a long chain of methods is not followed to its start.
        if arguments and self.dotted(call["function"], _hops) in _LOADERS:
            return self.string(arguments[0])
        return None

    def _dotted_entry(self, entry: Node, hops: int) -> str | None:
        return _joined(self.dotted(entry.parent, hops + 1), self.key(entry))

    def _piece(self, node: Node, hops: int) -> str | None:
        if node.type != "template_substitution":
            return unescaped(node.text)
        return self.string(node.children[0], hops) if node.children else None

    @cached_property
    def _by_type(self) -> dict[str, list[Node]]:
        return grouped((node.type, node) for node in self.all)

    @cached_property
    def _returns(self) -> dict[Node | None, list[Node]]:
        return grouped((node.function, node) for node in self.nodes("return_statement"))

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(end.end() for end in re.finditer(rb"\r\n|\r|\n", self._code))]


def _joined(base: str | None, key: str | None) -> str | None:
    if base is None or key is None:
        return None
    return key if base in _GLOBAL_OBJECTS else f"{base}.{key}"


def _start(node: Node) -> int:
    return node.start


def _is_sum(node: Node) -> bool:
    return node.type == "binary_expression" and node.has("+")


def _terms(node: Node) -> list[Node]:
    """The operands of `a + b + c`, which is a tree as deep as it is long."""
    terms = []
    while _is_sum(node):
        terms.append(node["right"])
        node = node["left"]
    return [node, *reversed(terms)]
