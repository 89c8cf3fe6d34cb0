"""What a list or a dict is made of, as far as the code shows it being put together."""

import ast
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import arguments_given, own_function
from kilnfmt.languages.python.values.usage import Effect, Usage, usage_of

_MAKERS = ("dict", "list", "collections.defaultdict", "collections.OrderedDict")
_HARMLESS = (Effect.PRINTS, Effect.INSPECTS, Effect.COPIES, Effect.RETURNS, Effect.REORDERS)
_Display = ast.Dict | ast.List | ast.ListComp | ast.DictComp


class Pieces(NamedTuple):
    same: Sequence[ast.expr] = ()
    """The expressions that it stands for."""
    inner: Sequence[ast.expr] = ()
    keys: Sequence[ast.expr] = ()


def taken_apart(code: PythonCode, node: ast.expr) -> Pieces:
    match node:
        case ast.IfExp(_, first, second):
            return Pieces(same=[first, second])
        case ast.Name():
            return _variable(code, node)
        case ast.Call(ast.Name("dict"), [], keywords):
            return Pieces(inner=[keyword.value for keyword in keywords if keyword.arg])
        case ast.Call(ast.Name("dict"), [ast.Name() as copied], []) if is_a_dict(code, copied):
            return Pieces(same=[copied])
        case ast.Call(name) | ast.Await(ast.Call(name)) if helper := own_function(code, name):
            is_run = isinstance(helper, ast.AsyncFunctionDef) == isinstance(node, ast.Await)
            return Pieces(same=code.returned(helper) if is_run and not code.yields(helper) else ())
    return _display(node)


def is_a_dict(code: PythonCode, node: ast.expr) -> bool:
    value = code.resolved(node)
    return (
        isinstance(value, ast.Dict) or code.dotted(getattr(value, "func", node)) == "collections.defaultdict"
    )


def _display(node: ast.expr) -> Pieces:
    match node:
        case ast.Dict(keys, values):
            inner = [value for key, value in zip(keys, values, strict=True) if key]
            return Pieces(inner=inner, keys=[key for key in keys if key])
        case ast.DictComp(key, value):
            return Pieces(inner=[value], keys=[key])
        case ast.List(items) | ast.Tuple(items):
            return Pieces(inner=[item for item in items if not isinstance(item, ast.Starred)])
        case ast.ListComp(item):
            return Pieces(inner=[item])
    return Pieces()


def _variable(code: PythonCode, name: ast.Name) -> Pieces:
    """For one that is only ever added to and read: its first value, and what is added at any depth."""
    bindings = code.visible_bindings(name)
    if len(bindings) != 1:
        return Pieces()
    others = [use for use in code.uses(name.id) if use is not name and code.visible_bindings(use) is bindings]
    if isinstance(bindings[0], ast.arg):
        # A helper that does more than hand it on may well be converting it.
        return Pieces() if others else Pieces(same=arguments_given(code, bindings[0]))
    first = code.assigned_value(name)
    if first is None:
        return Pieces()
    contents = _Contents(code, first)
    if contents.is_a_container and all(map(contents.take_in, others)):
        return Pieces(contents.same, contents.inner, contents.keys)
    return Pieces()


class _Contents:
    """What a variable's container holds.

    A second store under one key may be the very conversion that makes the whole fit. So each method that
    takes in a use returns False if that may replace something, and nothing is known from then on.
    """

    def __init__(self, code: PythonCode, first: ast.expr) -> None:
        self._code = code
        self._first = first
        maker = getattr(first.value if isinstance(first, ast.Await) else first, "func", None)
        is_from_a_helper = maker is not None and own_function(code, maker) is not None
        self._is_from_a_call = maker is not None
        self._has_unseen_keys = is_from_a_helper or isinstance(first, ast.DictComp | ast.ListComp)
        is_made = maker is not None and code.dotted(maker) in _MAKERS
        self.is_a_container = is_from_a_helper or is_made or isinstance(first, _Display)
        self.same = [first]
        self.inner: list[ast.expr] = []
        self.keys: list[ast.expr] = []

    @cached_property
    def _stored(self) -> set[str]:
        """The dump of each key that has been given a value, at any depth."""
        return _keys_in(self._first)

    def take_in(self, use: ast.Name) -> bool:
        part = _outermost_part(self._code, use)
        usage = usage_of(self._code, part)
        match usage.node:
            case ast.Assign(targets, value) if isinstance(part, ast.Subscript) and part in targets:
                return self._store(part, value, is_outermost=part.value is use)
            case ast.Call() as call if usage.effect is Effect.ADDS:
                return self._add(usage.method, call, part, is_outermost=part is use)
        return _is_harmless(self._code, usage)

    def _store(self, target: ast.Subscript, value: ast.expr, *, is_outermost: bool) -> bool:
        key = ast.dump(target.slice)
        if self._has_unseen_keys or key in self._stored:
            return False
        may_hold_keys = self._stored or self.inner or self._is_from_a_call
        if may_hold_keys and not isinstance(target.slice, ast.Constant):
            return False
        self._stored.update({key}, _keys_in(value))
        self.inner.append(value)
        if is_outermost and isinstance(self._first, ast.Dict):
            self.keys.append(target.slice)
        return True

    def _add(self, method: str, call: ast.Call, part: ast.expr, *, is_outermost: bool) -> bool:
        match method, call.args:
            case "append" | "insert", [*_, item]:
                self._stored.update(_keys_in(item))
                self.inner.append(item)
                return True
            case "extend" | "update", [more] if isinstance(more, _Display):
                (self.same if is_outermost else self.inner).append(more)
                is_computed = isinstance(more, ast.DictComp)
                return self._are_new(_keys_in(more)) and not (is_computed and self._stored)
            case "update", [] if all(keyword.arg for keyword in call.keywords):
                self.inner += [keyword.value for keyword in call.keywords]
                return self._are_new({ast.dump(ast.Constant(keyword.arg)) for keyword in call.keywords})
            case "add", _ if not is_outermost:
                self.inner.append(part)  # It is a set.
                return True
        return False

    def _are_new(self, keys: set[str]) -> bool:
        return not self._has_unseen_keys and self._stored.isdisjoint(keys)


def _keys_in(node: ast.expr) -> set[str]:
    return {ast.dump(key) for part in ast.walk(node) for key in getattr(part, "keys", ()) if key}


def _outermost_part(code: PythonCode, node: ast.expr) -> ast.expr:
    """The whole of `node[a].get(b).setdefault(c)`, if that is how `node` is used."""
    while True:
        usage = usage_of(code, node)
        match usage.node:
            case ast.Subscript() as part if part.value is node:
                node = part
            case ast.Call() as call if usage.method in ("get", "setdefault"):
                node = call
            case _:
                return node


def _is_harmless(code: PythonCode, usage: Usage) -> bool:
    """Whether a use leaves the types in the container as they are."""
    if isinstance(usage.node, ast.Dict) and isinstance(code.parent(usage.node), ast.Return | ast.Call):
        return True
    return usage.effect in _HARMLESS or isinstance(usage.node, ast.AugAssign)
