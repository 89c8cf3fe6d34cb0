"""Work out what names and constant expressions in Python code stand for, without running it."""

import ast
from typing import Any

from kilnfmt.core.giving_up import give_up
from kilnfmt.languages.python.scopes import Definitions

VALUE_PARTS = 100_000
"""Constants that refer to each other can double with every line."""

_EVIDENT: dict[type, str] = {
    ast.JoinedStr: "str",
    ast.Tuple: "tuple",
    ast.Dict: "dict",
    ast.DictComp: "dict",
    ast.List: "list",
    ast.ListComp: "list",
}


class NotConstant(Exception):
    pass


def constant(node: ast.AST | None, names: Definitions) -> Any:
    """The value of a literal, which may use constant names, `+` and `**`. Raises `NotConstant`."""
    budget = VALUE_PARTS

    def value(node: ast.AST | None) -> Any:
        nonlocal budget
        budget -= 1
        if isinstance(node, ast.Constant):
            budget -= len(str(node.value)) // 100  # A long text counts as many parts.
        if budget <= 0:
            give_up(f"a constant has more than {VALUE_PARTS:,} parts")
            raise NotConstant
        match node:
            case ast.Constant(str() | int() | float() | None as plain):
                return plain
            case ast.Name(name):
                return value(names.get(name))
            case ast.List(items) | ast.Tuple(items):
                return [value(item) for item in items]
            case ast.Dict(keys, items):
                merged: dict[Any, Any] = {}
                for key, item in zip(keys, items, strict=True):
                    merged |= {value(key): value(item)} if key else {**value(item)}
                if all(isinstance(key, str) for key in merged):
                    return merged
            case ast.UnaryOp(ast.USub(), operand):
                return -value(operand)
            case ast.BinOp(left, ast.Add(), right):
                return value(left) + value(right)
            case ast.Call(ast.Name("dict"), [], keywords) if "dict" not in names:
                keys = [None if k.arg is None else ast.Constant(k.arg) for k in keywords]
                return value(ast.Dict(keys, [k.value for k in keywords]))
            case ast.Call(ast.Attribute(text, "strip"), [], []):
                return str.strip(value(text))
        raise NotConstant

    try:
        return value(node)
    except (TypeError, ValueError, RecursionError):
        raise NotConstant from None


def constant_text(node: ast.AST | None, names: Definitions) -> str | None:
    try:
        value = constant(node, names)
    except NotConstant:
        return None
    return value if isinstance(value, str) else None


def evident_type(node: ast.AST) -> str | None:
    """The name of an expression's type, if its syntax alone settles that."""
    if isinstance(node, ast.Constant):
        return "None" if node.value is None else type(node.value).__name__
    return _EVIDENT.get(type(node))


def is_none(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def string_in(node: ast.AST | None) -> str | None:
    """The text of a string literal, or None for any other node."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
