"""Tree-sitter's tree as plain objects. Its own nodes look for their parent from the root each time."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Tree, TreeCursor

SCRIPT_BYTES = 256 * 1024
"""Room for a bundled library. A syntax tree takes some hundred times the memory of its text."""
SCRIPT_DEPTH = 1000
"""Each `+` or `else if` of a chain is a level, so this is far more than brackets alone would need."""
PARSE_SECONDS = 3
"""Of CPU time. Real code of the largest size takes a small part of it."""

FUNCTIONS = frozenset(
    {"function_declaration", "function_expression", "arrow_function", "method_definition"}
    | {"generator_function", "generator_function_declaration", "class_static_block", "field_definition"}
)
"""All that has a `this` of its own or runs later than the code around it."""
ACCESSES = ("member_expression", "subscript_expression")

_ESCAPE = (
    r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{0*(10[0-9a-fA-F]{4}|[0-9a-fA-F]{1,5})\}|(\r\n|[\s\S]))"
)
_SHORT_ESCAPES = dict(zip("ntrbfv0", "\n\t\r\b\f\v\0", strict=True)) | {"\n": "", "\r": "", "\r\n": ""}


class Node:
    __slots__ = ("_code", "children", "end", "function", "parent", "role", "start", "tokens", "type")

    def __init__(self, code: bytes, type: str, span: tuple[int, int], parent: Node | None, role: str) -> None:
        self._code = code
        self.type = type
        self.start, self.end = span
        """In bytes of UTF-8."""
        self.parent: Node = parent or self
        """The root is its own parent."""
        self.role = role
        """The field of its parent that it fills, such as "condition", if that has a name."""
        self.function: Node | None = parent and (parent if parent.type in FUNCTIONS else parent.function)
        """The function that holds it; None at the top level."""
        self.children: list[Node] = []
        self.tokens: dict[str, int] = {}
        """How often it has each keyword, operator and mark of its own, in the order of their first use."""

    @property
    def encoded(self) -> bytes:
        return self._code[self.start : self.end]

    @property
    def text(self) -> str:
        return self.encoded.decode("utf-8", "replace")

    @property
    def bare(self) -> Node:
        """The expression without the parentheses around it."""
        node = self
        while node.type == "parenthesized_expression" and node.children:
            node = node.children[0]
        return node

    @property
    def wrapped(self) -> Node:
        """The expression with all the parentheses around it."""
        node = self
        while node.parent.type == "parenthesized_expression":
            node = node.parent
        return node

    @property
    def is_called(self) -> bool:
        return self.wrapped.role in ("function", "constructor")

    @property
    def keyword(self) -> str:
        return next(iter(self.tokens), "")

    @property
    def this_owner(self) -> Node | None:
        """The function whose `this` is seen here; None for the one that the host gives the script."""
        function = self.function
        while function and function.type == "arrow_function":
            function = function.function
        return function

    def field(self, role: str) -> Node | None:
        # Only lists have many children, and those have no fields.
        for child in self.children[:8]:
            if child.role == role:
                return child
        return None

    def __getitem__(self, role: str) -> Node:
        """A field that the grammar demands. Where broken code lacks it, an empty node."""
        return self.field(role) or Node(self._code, "missing", (self.end, self.end), self, role)

    def has(self, *tokens: str) -> bool:
        return not self.tokens.keys().isdisjoint(tokens)

    def ancestors(self) -> Iterator[Node]:
        node = self
        while node.parent is not node:
            node = node.parent
            yield node


def unescaped(text: str) -> str:
    """A piece of a string literal, or a name, with its escapes worked out."""

    def character(escape: re.Match[str]) -> str:
        digits = escape[1] or escape[2] or escape[3]
        return chr(int(digits, 16)) if digits else _SHORT_ESCAPES.get(escape[4], escape[4])

    return re.sub(_ESCAPE, character, text) if "\\" in text else text


class OverLimit(Exception):
    """Its text completes "the code ..."."""


def parse(code: bytes) -> tuple[list[Node], bool]:
    """Every named node in source order, the root first, and whether tree-sitter met an error.

    Where it assumed a token, there is a node of type "MISSING", with that token.
    """
    tree = _tree(code)
    if tree.root_node.has_error and (respelled := _respelled(code)) != code:
        tree = _tree(respelled)
    cursor = tree.walk()
    nodes: list[Node] = []
    above: list[Node] = []
    while True:
        if node := _add_to(above[-1] if above else None, cursor, code):
            nodes.append(node)
            if cursor.goto_first_child():
                above.append(node)
                if len(above) > SCRIPT_DEPTH:
                    raise OverLimit(f"nests more than {SCRIPT_DEPTH:,} levels deep")
                continue
        while not cursor.goto_next_sibling():
            if not cursor.goto_parent():
                return nodes, tree.root_node.has_error
            above.pop()


def _add_to(parent: Node | None, cursor: TreeCursor, code: bytes) -> Node | None:
    """Add what is under the cursor to `parent`, as a child or as a token. Returns it if it is a child."""
    raw = cursor.node
    assert raw is not None
    kind = raw.type
    if raw.is_missing:
        node = Node(code, "MISSING", raw.byte_range, parent, cursor.field_name or "")
        node.tokens[kind] = 1
    elif not raw.is_named:
        if parent:
            parent.tokens[kind] = parent.tokens.get(kind, 0) + 1
        return None
    elif kind in ("comment", "html_comment"):
        return None
    else:
        node = Node(code, kind, raw.byte_range, parent, cursor.field_name or "")
    if parent:
        parent.children.append(node)
    return node


def tokens(text: str) -> list[tuple[bool, bytes]] | None:
    """Each token but the comments, with whether a line ends before it, which may end a statement.

    None for code that does not parse.
    """
    code = text.encode("utf-8", "surrogatepass")
    root = _tree(code).root_node
    if root.has_error:
        return None
    found = []
    end = 0
    pending = [root]
    while pending:
        node = pending.pop()
        if node.child_count and node.type not in ("string", "template_string", "regex"):
            pending += reversed(node.children)
        elif node.type not in ("comment", "program"):
            starts_line = bool(end) and b"\n" in code[end : node.start_byte]
            found.append((starts_line, code[node.start_byte : node.end_byte]))
            end = node.end_byte
    return found


def _tree(code: bytes) -> Tree:
    """Tree-sitter can take minutes over text that is not code. Ending its input early is what stops it."""
    if len(code) > SCRIPT_BYTES:
        raise OverLimit(f"is larger than {SCRIPT_BYTES >> 10} KiB")
    import tree_sitter
    import tree_sitter_javascript

    deadline = time.thread_time() + PARSE_SECONDS

    def read(offset: int, _point: object) -> bytes:
        return code[offset : offset + 512] if time.thread_time() < deadline else b""

    tree = tree_sitter.Parser(tree_sitter.Language(tree_sitter_javascript.language())).parse(read)
    if time.thread_time() >= deadline:
        raise OverLimit(f"takes more than {PARSE_SECONDS} seconds to parse")
    return tree


def _respelled(code: bytes) -> bytes:
    """Respell, at the same length, two line starts before which tree-sitter fails to assume a semicolon."""
    code = re.sub(rb"(?<=\n)([ \t]*)in(?=[_$0-9])", rb"\1In", code)
    return re.sub(rb"(?m)^([ \t]*\})[\r\n](?=\s*\[\.\.\.)", rb"\1;", code)
