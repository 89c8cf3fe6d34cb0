"""What one use of a list, a dict or a set does to it: reads it, changes it, or lets other code have it."""

import ast
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import call_of


class Effect(Enum):
    PRINTS = auto()  # str(x), json.dumps(x), f"{x}"
    INSPECTS = auto()  # len(x), if x, key in x, x.keys()
    INDEXES = auto()  # x[key]
    GETS = auto()  # x.get(key)
    ITERATES = auto()  # for item in x, x.values(), list(x)
    COPIES = auto()  # sorted(x), x | y, {**x}, f(**x)
    RETURNS = auto()  # return x
    REORDERS = auto()  # x.sort()
    ADDS = auto()  # x[key] = value, x.append(item)
    UPDATES = auto()  # x[key] += 1, which needs the key to be there already
    REMOVES = auto()  # del x[key], x.pop()
    ESCAPES = auto()  # Anything else, such as f(x) or y = x. Other code may then change it.


ADDERS = {
    "__setitem__": "object",
    "update": "object",
    "setdefault": "object",
    "append": "array",
    "extend": "array",
    "insert": "array",
    "appendleft": None,
    "add": None,
}
"""Each method that adds to a container, and the JSON type that has it, if one does."""
_REMOVERS = ("pop", "popleft", "remove")
_TAKE_A_KEY = ("get", "pop", "setdefault")
_METHODS = {
    "keys": Effect.INSPECTS,
    "get": Effect.GETS,
    **dict.fromkeys(("values", "items", "copy"), Effect.ITERATES),
    **dict.fromkeys(("sort", "reverse"), Effect.REORDERS),
    **dict.fromkeys(ADDERS, Effect.ADDS),
    **dict.fromkeys(_REMOVERS, Effect.REMOVES),
}
_FUNCTIONS = {
    **dict.fromkeys(("print", "str", "repr", "json.dumps"), Effect.PRINTS),
    **dict.fromkeys(("len", "bool"), Effect.INSPECTS),
    **dict.fromkeys(("sorted", "dict"), Effect.COPIES),
    "list": Effect.ITERATES,
}
_PARENTS: dict[type, Effect] = {
    ast.FormattedValue: Effect.PRINTS,
    ast.If: Effect.INSPECTS,
    ast.UnaryOp: Effect.INSPECTS,
    ast.Compare: Effect.INSPECTS,
    ast.For: Effect.ITERATES,
    ast.comprehension: Effect.ITERATES,
    ast.BinOp: Effect.COPIES,
    ast.Return: Effect.RETURNS,
}


class Usage(NamedTuple):
    effect: Effect
    node: ast.AST | None
    """What uses the container. For a method that is called, this is the call."""
    key: ast.expr | None = None
    """The key or index, if the use is about only one."""
    method: str = ""

    @property
    def key_text(self) -> str | None:
        return string_in(self.key)

    @property
    def changes(self) -> bool:
        """Whether the container then holds something else."""
        return self.effect in (Effect.ADDS, Effect.UPDATES, Effect.REMOVES)

    @property
    def only_reads(self) -> bool:
        """Whether it surely keeps its keys and its order. What it holds may be handed out."""
        return not self.changes and self.effect not in (Effect.REORDERS, Effect.ESCAPES)


def usage_of(code: PythonCode, container: ast.expr) -> Usage:
    """What is done, at this one place, to the container that an expression gives."""
    above = code.parent(container)
    match above:
        case ast.Subscript() if above.value is container:
            return Usage(_subscript_effect(code, above), above, above.slice)
        case ast.Attribute():
            return _method_usage(code, above)
        case ast.Compare(key, [ast.In() | ast.NotIn()]) if key is not container:
            return Usage(Effect.INSPECTS, above, key)
    return Usage(_other_effect(code, container, above), above)


def changes_in(code: PythonCode) -> Iterator[tuple[ast.expr, Usage]]:
    """Each expression whose container is changed there, with how."""
    for subscript in code.nodes(ast.Subscript):
        if not isinstance(subscript.ctx, ast.Load):
            yield subscript.value, usage_of(code, subscript.value)
    for method in (*ADDERS, *_REMOVERS):
        for attribute in code.attributes(method):
            yield attribute.value, _method_usage(code, attribute)


def _subscript_effect(code: PythonCode, subscript: ast.Subscript) -> Effect:
    if isinstance(subscript.ctx, ast.Load):
        return Effect.INDEXES
    if isinstance(subscript.ctx, ast.Del):
        return Effect.REMOVES
    return Effect.UPDATES if isinstance(code.parent(subscript), ast.AugAssign) else Effect.ADDS


def _method_usage(code: PythonCode, method: ast.Attribute) -> Usage:
    call = call_of(code, method)
    key = call.args[0] if call and call.args and method.attr in _TAKE_A_KEY else None
    return Usage(_METHODS.get(method.attr, Effect.ESCAPES), call or method, key, method.attr)


def _other_effect(code: PythonCode, container: ast.expr, above: ast.AST | None) -> Effect:
    match above:
        case ast.Call(ast.Attribute(attr="debug" | "info" | "warning" | "error")):
            return Effect.PRINTS
        case ast.keyword(None):
            return Effect.COPIES
        case ast.Call(function):
            return _FUNCTIONS.get(code.dotted(function) or "", Effect.ESCAPES)
        case ast.IfExp() if above.test is container:
            return Effect.INSPECTS
        case ast.IfExp() if isinstance(code.parent(above), ast.Return):
            return Effect.RETURNS
        case ast.Dict(keys, values) if container in values and keys[values.index(container)] is None:
            return Effect.COPIES
    return _PARENTS.get(type(above), Effect.ESCAPES)
