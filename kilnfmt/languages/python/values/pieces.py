"""What a list or a dict is made of, as far as the code shows it being put together."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import arguments_given, call_of, own_function

_MAKERS = ("dict", "list", "collections.defaultdict", "collections.OrderedDict")
_READERS = ("len", "bool", "str", "print", "sorted", "dict", "json.dumps")
_Display = ast.Dict | ast.List | ast.ListComp | ast.DictComp


class Pieces(NamedTuple):
    same: Sequence[ast.expr] = ()
    """The expressions that it stands for."""
    inner: Sequence[ast.expr] = ()
    keys: Sequence[ast.expr] = ()


def taken_apart(code: PythonCode, node: ast.expr) -> Pieces:
    match node:
        case ast.Dict(keys, values):
            return Pieces(
                (), [v for k, v in zip(keys, values, strict=True) if k], [key for key in keys if key]
            )
        case ast.DictComp(key, value):
            return Pieces((), [value], [key])
        case ast.List(items) | ast.Tuple(items):
            return Pieces((), [item for item in items if not isinstance(item, ast.Starred)])
        case ast.ListComp(item):
            return Pieces((), [item])
        case ast.IfExp(_, first, second):
            return Pieces([first, second])
        case ast.Name():
            return _variable(code, node)
        case ast.Call(ast.Name("dict"), [], keywords):
            return Pieces((), [keyword.value for keyword in keywords if keyword.arg])
        case ast.Call(ast.Name("dict"), [ast.Name() as copied], []) if is_a_dict(code, copied):
            return Pieces([copied])
        case ast.Call(name) | ast.Await(ast.Call(name)) if helper := own_function(code, name):
            is_run = isinstance(helper, ast.AsyncFunctionDef) == isinstance(node, ast.Await)
            return Pieces(code.returned(helper) if is_run and not code.yields(helper) else ())
    return Pieces()


def is_a_dict(code: PythonCode, node: ast.expr) -> bool:
    value = code.resolved(node)
    return (
        isinstance(value, ast.Dict) or code.dotted(getattr(value, "func", node)) == "collections.defaultdict"
    )


def _variable(code: PythonCode, name: ast.Name) -> Pieces:
    """For one that is only ever added to and read: its first value, and what is added at any depth."""
    first, bindings = code.assigned_value(name), code.visible_bindings(name)
    if len(bindings) == 1 and isinstance(bindings[0], ast.arg):
        # A helper that does more than hand it on may well be converting it.
        is_handed_on = sum(code.visible_bindings(use) is bindings for use in code.uses(name.id)) == 1
        return Pieces(arguments_given(code, bindings[0]) if is_handed_on else ())
    made = getattr(first.value if isinstance(first, ast.Await) else first, "func", None)
    is_filled = isinstance(first, ast.DictComp | ast.ListComp) or bool(made and own_function(code, made))
    if first is None or not (
        is_filled or isinstance(first, _Display) or (made and code.dotted(made) in _MAKERS)
    ):
        return Pieces()
    same, inner, keys = [first], list[ast.expr](), list[ast.expr]()
    others = [use for use in code.uses(name.id) if use is not name and code.visible_bindings(use) is bindings]
    stored = _keys_in(first) if others else set()
    for use in others:
        part = _outermost_part(code, use)
        above = code.parent(part)
        match above, above and code.parent(above):
            case ast.Assign(targets, value), _ if isinstance(part, ast.Subscript) and part in targets:
                # A second store under one key may be the very conversion that makes the whole fit.
                is_computed = not isinstance(part.slice, ast.Constant)
                if is_filled or ast.dump(part.slice) in stored or (is_computed and (stored or inner or made)):
                    return Pieces()
                stored |= {ast.dump(part.slice), *_keys_in(value)}
                inner.append(value)
                keys += [part.slice] if part.value is use and isinstance(first, ast.Dict) else []
            case ast.Attribute(attr="append" | "insert"), ast.Call(args=[*_, item]):
                stored |= _keys_in(item)
                inner.append(item)
            case ast.Attribute(attr="extend" | "update"), ast.Call(args=[more]) if isinstance(more, _Display):
                if (
                    is_filled
                    or not stored.isdisjoint(_keys_in(more))
                    or (stored and isinstance(more, ast.DictComp))
                ):
                    return Pieces()
                (same if part is use else inner).append(more)
            case ast.Attribute(attr="update"), ast.Call(args=[], keywords=given) if not is_filled and all(
                k.arg for k in given
            ):
                if not stored.isdisjoint(ast.dump(ast.Constant(k.arg)) for k in given):
                    return Pieces()
                inner += [k.value for k in given]
            case ast.Attribute(attr="add"), ast.Call() if part is not use:
                inner.append(part)  # It is a set.
            case _ if not _only_reads(code, above):
                return Pieces()
    return Pieces(same, inner, keys)


def _keys_in(node: ast.expr) -> set[str]:
    return {ast.dump(key) for part in ast.walk(node) for key in getattr(part, "keys", ()) if key}


def _outermost_part(code: PythonCode, node: ast.expr) -> ast.expr:
    """The whole of `node[a].get(b).setdefault(c)`, if that is how `node` is used."""
    while True:
        above = code.parent(node)
        if isinstance(above, ast.Subscript) and above.value is node:
            node = above
        elif (
            isinstance(above, ast.Attribute)
            and above.attr in ("get", "setdefault")
            and (call := call_of(code, above))
        ):
            node = call
        else:
            return node


def _only_reads(code: PythonCode, user: ast.AST | None) -> bool:
    match user:
        case ast.Call(function):
            return code.dotted(function) in _READERS
        case ast.Attribute(attr=method):
            return method in ("sort", "reverse", "keys")
        case ast.Dict():
            return isinstance(code.parent(user), ast.Return | ast.Call)
    return isinstance(
        user, ast.Return | ast.If | ast.UnaryOp | ast.BinOp | ast.Compare | ast.FormattedValue | ast.AugAssign
    )
