"""How a BaseTool's `execute` uses its parameters."""

import ast
from collections.abc import Iterator
from typing import Any, NamedTuple

from kilnfmt.check.context import RuleContext
from kilnfmt.formats.basetool.classes import ToolClass, tool_classes
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import statement_of
from kilnfmt.languages.python.signatures import Function

_READ_ONLY = ("get", "keys", "values", "items", "copy")
_HANDLERS = {"KeyError", "LookupError", "Exception", "BaseException"}


class Lookup(NamedTuple):
    """`params["key"]`, or `params.get("key")`."""

    node: ast.Subscript | ast.Call
    key: str
    is_guarded: bool
    """Whether the code may have tested for the key first, may have added it, or catches its absence."""
    is_as_given: bool
    """Whether the value is surely the one that the model gave."""


def tool_class(context: RuleContext) -> ToolClass | None:
    """The first tool class, with the nodes of `context.code`."""
    return context.derived(_first_class)


def lookups(context: RuleContext) -> list[Lookup]:
    return context.derived(_lookups)


def host_parameters(execute: Function) -> list[ast.arg]:
    """Those that `params` and `ctx` arrive in, as far as it declares them."""
    is_static = any(
        isinstance(node, ast.Name) and node.id == "staticmethod" for node in execute.decorator_list
    )
    return [*execute.args.posonlyargs, *execute.args.args][0 if is_static else 1 :][:2]


def declared(schema: Any) -> tuple[dict[str, Any], list[Any]] | None:
    """A schema's properties and its required names. None if other keywords may add to them."""
    others = {
        "$ref",
        "allOf",
        "anyOf",
        "oneOf",
        "if",
        "patternProperties",
        "dependentRequired",
        "dependentSchemas",
    }
    if not isinstance(schema, dict) or schema.keys() & others:
        return None
    properties, required = schema.get("properties", {}), schema.get("required", [])
    return (properties, required) if isinstance(properties, dict) and isinstance(required, list) else None


def _first_class(context: RuleContext) -> ToolClass | None:
    return next(iter(tool_classes(context.code.module)), None)


def _lookups(context: RuleContext) -> list[Lookup]:
    found, code = tool_class(context), context.code
    parameters = host_parameters(found.execute) if found and found.execute else []
    if not parameters:
        return []
    name = parameters[0].arg
    uses = [use for use in code.uses(name) if code.visible_bindings(use) == parameters[:1]]
    keyed = [(use, pair) for use in uses if (pair := code.keyed(use))]
    tests: dict[str | None, list[int]] = {}
    changed: set[str | None] = set()
    for use in uses:
        for key, changes in _effects(code, use):
            tests.setdefault(key, []).append(use.lineno)
            changed |= {key} if changes else set()
    results = []
    for use, (node, key) in keyed:
        # `params["a"] if "a" in params else 0` has its test last, so all of the statement counts.
        statement = statement_of(code, node)
        last = use.lineno if hasattr(statement, "body") else statement.end_lineno or 0
        before = [line for line in (*tests.get(key, ()), *tests.get(None, ())) if line <= last]
        is_tested = len(before) > isinstance(node, ast.Call)
        is_guarded = is_tested or bool(code.caught(node) & _HANDLERS) or _is_under_other_key(code, node, uses)
        results.append(Lookup(node, key, is_guarded, not changed & {key, None}))
    return results


def _effects(code: PythonCode, use: ast.Name) -> Iterator[tuple[str | None, bool]]:
    """The key that this use of `params` tests or sets (None for any), and whether it may set it."""
    above = code.parent(use)
    match above, above and code.parent(above):
        case ast.Subscript(ctx=ast.Load()), _:
            pass
        case ast.Subscript(slice=key), _:
            yield string_in(key), True
        case ast.Compare(left=key), _:
            yield string_in(key), False
        case ast.Attribute(attr="get" | "setdefault" | "pop" as method), ast.Call(args=[key, *_]):
            yield string_in(key), method != "get"
        case ast.Attribute(attr=method), _:
            yield None, method not in _READ_ONLY
        case ast.Call(func=function), _ if code.dotted(function) in ("print", "str", "repr", "json.dumps"):
            pass
        case _:
            yield None, isinstance(above, ast.Call | ast.keyword | ast.Assign)


def _is_under_other_key(code: PythonCode, node: ast.AST, uses: list[ast.Name]) -> bool:
    """Whether it is in a branch such as `if params["action"] == "add":`, where a key is often needed."""
    for above, child in code.ancestors(node):
        test = above.test if isinstance(above, ast.If) else getattr(above, "subject", None)
        if isinstance(test, ast.Compare | ast.Subscript | ast.Name) and child is not test:
            names = [part for part in ast.walk(test) if isinstance(part, ast.Name)]
            values = [part for name in names for part in ast.walk(code.resolved(name))]
            is_choice = not isinstance(above, ast.If) or isinstance(
                getattr(test, "ops", [None])[0], ast.Eq | ast.In
            )
            if is_choice and any(use in values for use in uses):
                return True
    return False
