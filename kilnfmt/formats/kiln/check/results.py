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
    entry, code = context.derived(entry_point), context.code
    return (
        _all_parts(code, [Part(v, 0) for v in code.returned(entry.function)])
        if entry and entry.gives_result
        else []
    )


def dumped_parts(context: RuleContext) -> list[Part]:
    """Likewise for what `json.dumps` is given, unless it is told how to deal with other types."""
    code = context.code
    calls = [call for call in code.calls(*_DUMPERS) if call.args and not code.is_dormant(call.lineno)]
    plain = (
        call
        for call in calls
        if all(k.arg not in ("default", "cls", "skipkeys", None) for k in call.keywords)
    )
    return _all_parts(code, [Part(call.args[0], 1, whole=call) for call in plain])


def _all_parts(code: PythonCode, starts: list[Part]) -> list[Part]:
    stands_for_others: set[Part] = set()
    known: dict[Hashable, bool] = {}

    def onward(part: Part) -> Iterator[Part]:
        # A variable is taken apart once, however often it is named.
        variable = (
            (code.owner(part.node), part.node.id, *part[1:3]) if isinstance(part.node, ast.Name) else part
        )
        if variable in known:
            stands_for_others.update([part] if known[variable] else [])
            return
        same, inner, keys = taken_apart(code, part.node)
        known[variable] = bool(same)
        stands_for_others.update([part] if same else [])
        yield from (part._replace(node=node) for node in same)
        for nodes, is_key in ((inner, False), (keys, True)):
            yield from (Part(node, min(part.depth + 1, 2), is_key, part.whole) for node in nodes)

    parts = list(walk(starts, onward, key=lambda part: part[:3]))
    return [part for part in parts if part not in stands_for_others]
