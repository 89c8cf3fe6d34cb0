"""Build Python source around someone's code, keeping their comments. No name or text becomes code."""

import ast
import keyword
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

from kilnfmt.core.decoding import split_lines

_PIECE = 72


def literal(value: Any) -> str:
    """An expression for a JSON value. Long text is split over lines, which `ruff format` would not do."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(literal, value)) + "]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, str) and len(value) > _PIECE:
        pieces = re.findall(rf"[^\n]{{0,{_PIECE}}}(?:\n|\Z)|[^\n]{{1,{_PIECE}}} |[^\n]{{{_PIECE}}}", value)
        return "(\n" + "\n".join(repr(piece) for piece in pieces if piece) + "\n)"
    return repr(value)


def unused_name(wanted: str, *texts: str) -> str:
    """An identifier like `wanted` that is no word of `texts`, no keyword and no built-in."""
    import builtins

    taken = {word for text in texts for word in re.findall(r"\w+", text)} | set(dir(builtins))
    stem = re.sub(r"[^A-Za-z0-9_]", "_", wanted)
    name = stem = stem if stem.isidentifier() else f"_{stem}"
    number = 1
    while name in taken or keyword.iskeyword(name):
        number += 1
        name = f"{stem}_{number}"
    return name


def replaced(text: str, edits: Iterable[tuple[ast.AST, str]]) -> str:
    """`text` with each node's source replaced. The nodes must not overlap."""
    lines = [f"{line}\n".encode() for line in split_lines(text)]
    starts = [0]
    for line in lines:
        starts.append(starts[-1] + len(line))
    data = b"".join(lines)[:-1]
    for (first, start, last, end), new in sorted(((_span(node), new) for node, new in edits), reverse=True):
        before, after = data[: starts[first - 1] + start], data[starts[last - 1] + end :]
        if not new and not start and after.startswith(b"\n"):
            # Whole lines go with their line end, and leave one gap rather than two.
            after = after[1:]
            before = before[:-1] if before.endswith(b"\n\n") and after.startswith(b"\n") else before
        data = before + new.encode() + after
    return data.decode()


def _span(node: Any) -> tuple[int, int, int, int]:
    # A definition's own position leaves out its decorators.
    line = min([node.lineno, *(decorator.lineno for decorator in getattr(node, "decorator_list", ()))])
    return line, node.col_offset, node.end_lineno, node.end_col_offset
