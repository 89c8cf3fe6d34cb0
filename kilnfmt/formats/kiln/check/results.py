"""Find the expressions that make up the entry point's result, and whatever else must become JSON."""

import ast
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from kilnfmt.check.context import RuleContext
from kilnfmt.core.graph import walk
from kilnfmt.formats.kiln.check.entry_point import entry_point
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.values.pieces import taken_apart

_DUMPERS = ("json.dumps", "json.dump")


class Part(NamedTuple):
    node: ast.expr
    depth: int
    """0 for the result itself, 1 for a value in it, and 2 for any that lies deeper."""
    is_key: bool = False
    whole: ast.Call | None = None
    """The call that serialises it, unless Kiln does."""


def result_parts(context: RuleContext) -> list[Part]:
    """The result, taken apart as far as the code shows it being put together."""
    entry = context.derived(entry_point)
    if entry is None or not entry.gives_result:
        return []
    return _all_parts(context.code, [Part(value, 0) for value in context.code.returned(entry.function)])


def dumped_parts(context: RuleContext) -> list[Part]:
    """Likewise for what `json.dumps` is given, unless it is told how to deal with other types."""
    code = context.code
    starts = []
    for call in code.calls(*_DUMPERS):
        is_plain = all(keyword.arg not in ("default", "cls", "skipkeys", None) for keyword in call.keywords)
        if call.args and is_plain and not code.is_dormant(call.lineno):
            starts.append(Part(call.args[0], 1, whole=call))
    return _all_parts(code, starts)


def _all_parts(code: PythonCode, starts: list[Part]) -> list[Part]:
    """These parts and all inside them, less those that only stand for others, as a variable does."""
    stands_for_others: dict[Hashable, bool] = {}

    def identity(part: Part) -> Hashable:
        """A variable is taken apart once, however often it is named."""
        if isinstance(part.node, ast.Name):
            return code.owner(part.node), part.node.id, part.depth, part.is_key
        return part

    def onward(part: Part) -> Iterator[Part]:
        if identity(part) in stands_for_others:
            return
        same, inner, keys = taken_apart(code, part.node)
        stands_for_others[identity(part)] = bool(same)
        depth = min(part.depth + 1, 2)
        yield from (part._replace(node=node) for node in same)
        yield from (Part(node, depth, whole=part.whole) for node in inner)
        yield from (Part(node, depth, is_key=True, whole=part.whole) for node in keys)

    parts = list(walk(starts, onward, key=lambda part: (part.node, part.depth, part.is_key)))
    return [part for part in parts if not stands_for_others[identity(part)]]
