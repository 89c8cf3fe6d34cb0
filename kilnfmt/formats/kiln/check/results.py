"""Find the expressions that make up the entry point's result, and whatever else must become JSON."""

import ast
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from kilnfmt.check.context import RuleContext
from kilnfmt.core.graph import walk
from kilnfmt.formats.kiln.check.entry_point import entry_point
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.paths import call_of, own_function

_MAKERS = ("dict", "list", "collections.defaultdict", "collections.OrderedDict")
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
        same, inner, keys = _taken_apart(code, part.node)
        known[variable] = bool(same)
        stands_for_others.update([part] if same else [])
        yield from (part._replace(node=node) for node in same)
        for nodes, is_key in ((inner, False), (keys, True)):
            yield from (Part(node, min(part.depth + 1, 2), is_key, part.whole) for node in nodes)

    parts = list(walk(starts, onward, key=lambda part: part[:3]))
    return [part for part in parts if part not in stands_for_others]


def _taken_apart(code: PythonCode, node: ast.expr) -> tuple[list[ast.expr], list[ast.expr], list[ast.expr]]:
    """The expressions that it stands for, those that it holds, and its keys."""
    match node:
        case ast.Dict(keys, values):
            return [], [v for k, v in zip(keys, values, strict=True) if k], [key for key in keys if key]
        case ast.DictComp(key, value):
            return [], [value], [key]
        case ast.List(items) | ast.Tuple(items):
            return [], [item for item in items if not isinstance(item, ast.Starred)], []
        case ast.ListComp(item):
            return [], [item], []
        case ast.IfExp(_, first, second):
            return [first, second], [], []
        case ast.Name():
            return *_built_from(code, node), []
        case ast.Call(ast.Name("dict"), [], keywords):
            return [], [keyword.value for keyword in keywords if keyword.arg], []
        case ast.Call(name) | ast.Await(ast.Call(name)) if helper := own_function(code, name):
            is_run = isinstance(helper, ast.AsyncFunctionDef) == isinstance(node, ast.Await)
            return code.returned(helper) if is_run and not code.yields(helper) else [], [], []
    return [], [], []


def _built_from(code: PythonCode, name: ast.Name) -> tuple[list[ast.expr], list[ast.expr]]:
    """For a variable that is only ever added to and read: its first value, and what is added at any depth."""
    first, bindings = code.assigned_value(name), code.visible_bindings(name)
    made = getattr(first.value if isinstance(first, ast.Await) else first, "func", None)
    is_made = made and (code.dotted(made) in _MAKERS or own_function(code, made))
    if first is None or not (is_made or isinstance(first, ast.Dict | ast.List | ast.ListComp | ast.DictComp)):
        return [], []
    keys = {ast.dump(key) for node in ast.walk(first) for key in getattr(node, "keys", ()) if key}
    is_filled = isinstance(first, ast.DictComp | ast.ListComp) or bool(made and own_function(code, made))
    same, added = [first], list[ast.expr]()
    for use in (
        use for use in code.uses(name.id) if use is not name and code.visible_bindings(use) is bindings
    ):
        part: ast.AST = use
        while (inner := _part_of(code, part)) is not None:
            part = inner
        above = code.parent(part)
        match above, above and code.parent(above):
            case ast.Assign(targets, value), _ if isinstance(part, ast.Subscript) and part in targets:
                # A second store under one key may be the very conversion that makes the result fit.
                is_again = any(isinstance(n, ast.Name) and n.id == name.id for n in ast.walk(value))
                if (
                    is_again
                    or is_filled
                    or ast.dump(part.slice) in keys
                    or (keys and not isinstance(part.slice, ast.Constant))
                ):
                    return [], []
                keys.add(ast.dump(part.slice))
                added.append(value)
            case ast.Attribute(attr="append" | "insert"), ast.Call(args=[*_, item]):
                added.append(item)
                keys.update(ast.dump(key) for key in getattr(item, "keys", ()) if key)
            case ast.Attribute(attr="extend" | "update"), ast.Call(
                args=[ast.List() | ast.ListComp() | ast.Dict() as more]
            ):
                if any(ast.dump(key) in keys for key in getattr(more, "keys", ()) if key):
                    return [], []
                (same if part is use else added).append(more)
            case _ if not _only_reads(code, above):
                return [], []
    return same, added


def _part_of(code: PythonCode, node: ast.AST) -> ast.AST | None:
    """`node[key]` or `node.setdefault(...)`, if that is how `node` is used."""
    above = code.parent(node)
    if isinstance(above, ast.Attribute) and above.attr == "setdefault":
        return call_of(code, above)
    return above if isinstance(above, ast.Subscript) and above.value is node else None


def _only_reads(code: PythonCode, user: ast.AST | None) -> bool:
    if isinstance(user, ast.Call):
        return code.dotted(user.func) in ("len", "bool", "str", "print", "sorted", "json.dumps")
    if isinstance(user, ast.Attribute):
        return user.attr in ("sort", "reverse", "add", "keys")
    is_put = isinstance(user, ast.Dict) and isinstance(code.parent(user), ast.Return | ast.Call)
    return is_put or isinstance(
        user, ast.Return | ast.If | ast.UnaryOp | ast.Compare | ast.FormattedValue | ast.AugAssign
    )
