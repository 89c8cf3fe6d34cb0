"""Replace and insert text in Python source, leaving every other byte as it is."""

import ast
import re
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from kilnfmt.core.decoding import split_lines


class Edit(NamedTuple):
    """Places are as `ast` gives them: a line from 1, and an offset in bytes of UTF-8."""

    start: tuple[int, int]
    end: tuple[int, int]
    order: tuple[int, ...]
    """Among insertions at one place, the lowest comes first."""
    text: str


def edited(text: str, edits: Iterable[Edit]) -> str:
    """The edits must not overlap. Whole lines that are removed take their line end with them."""
    data = text.encode()
    result = bytearray()
    done = 0
    starts = [0, *accumulate(map(len, data.splitlines(keepends=True)))]
    for (first, start), (last, end), _, new in sorted(edits):
        result += data[done : starts[first - 1] + start] + new.encode()
        done = starts[last - 1] + end
        if not new and not start and data.startswith(b"\n", done):
            # What stood between two blank lines leaves only one of them.
            is_between_blanks = result.endswith(b"\n\n") and data.startswith(b"\n\n", done)
            done += 2 if is_between_blanks else 1
    return (result + data[done:]).decode()


def first_line(node: Any) -> int:
    """A definition's own position leaves out its decorators."""
    line: int = min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", ()))])
    return line


def replacing(node: Any, text: str) -> Edit:
    return Edit((first_line(node), node.col_offset), (node.end_lineno, node.end_col_offset), (), text)


def renaming(lines: Sequence[str], old: str, nodes: Iterable[tuple[Any, str]]) -> set[Edit]:
    """In each node, put its text in the place of the word `old`: an attribute's last, any other's first."""
    word = re.compile(rb"\b%b\b" % re.escape(old.encode()))
    edits = set()
    for node, new in nodes:
        is_attribute = isinstance(node, ast.Attribute)
        number = node.end_lineno if is_attribute else node.lineno
        line = lines[number - 1].encode()
        end = node.end_col_offset if node.end_lineno == number else len(line)
        start = end - len(old.encode()) if is_attribute else node.col_offset
        if found := word.search(line, start, end):
            edits.add(Edit((number, found.start()), (number, found.end()), (), new))
    return edits


def replaced(text: str, nodes: Iterable[tuple[ast.AST, str]]) -> str:
    """`text` with each node's source replaced, and LF for every line end."""
    return edited("\n".join(split_lines(text)), (replacing(node, new) for node, new in nodes))
