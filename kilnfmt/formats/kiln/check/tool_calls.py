"""Where code uses `kiln.tools` and `kiln.async_tools`, through any import or plain alias.

The values that a call writes out are held to the callee's schema here, as mypy's types are too coarse.
"""

import ast
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from kilnfmt.check.context import RuleContext
from kilnfmt.core.model import AllowedCall
from kilnfmt.core.schema import json_type
from kilnfmt.core.shapes import Shape, Shapes, describe, known_arguments
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import call_of

MODULES = ("kiln.tools", "kiln.async_tools")
EXCEPTIONS = ("ToolNotAllowed", "ToolTimeout", "ToolCallError")
NOT_TOOLS = (*EXCEPTIONS, "list_tools")
_Bounds = dict[str, tuple[Callable[[Any, Any], Any], str]]
_NUMBER_BOUNDS: _Bounds = {
    "minimum": (operator.ge, "be at least {}"),
    "maximum": (operator.le, "be at most {}"),
    "exclusiveMinimum": (operator.gt, "be more than {}"),
    "exclusiveMaximum": (operator.lt, "be less than {}"),
}
_LENGTH_BOUNDS: _Bounds = {
    "minLength": (operator.ge, "have at least {} characters"),
    "maxLength": (operator.le, "have at most {} characters"),
}
Violation = tuple[ast.expr, str]


class Use(NamedTuple):
    """A place that names another tool."""

    name: str
    node: ast.expr
    is_async: bool
    call: ast.Call | None
    callees: list[AllowedCall]
    """The allowlist entries of that name."""
    arguments: Shape | None
    """What it takes, if the name is of one tool and its schema is known."""


def uses(context: RuleContext) -> list[Use]:
    return uses_in(context.code, context.allowed_calls)


def uses_in(code: PythonCode, allowed_calls: Sequence[AllowedCall]) -> list[Use]:
    if "kiln" not in code.source.text:
        return []
    found = []
    shapes: dict[str, Shape | None] = {}
    for node, module, name in _tools_named(code):
        callees = [callee for callee in allowed_calls if callee.name == name and callee.found]
        if name not in shapes:
            shapes[name] = known_arguments(callees[0].schema) if len(callees) == 1 else None
        found.append(
            Use(name, node, module == "kiln.async_tools", call_of(code, node), callees, shapes[name])
        )
    return sorted(found, key=lambda use: (use.node.lineno, use.node.col_offset))


def names_are_computed(code: PythonCode) -> bool:
    """Whether the code may call tools that it does not name, as with `getattr(tools, name)`."""
    modules: list[ast.expr] = [*code.nodes(ast.Name), *code.nodes(ast.Attribute)]
    for node in modules:
        above = code.parent(node)
        if isinstance(above, ast.Attribute | ast.Assign) or code.dotted(node) not in MODULES:
            continue
        if not (isinstance(above, ast.Call) and _target(code, above)):
            return True
    return False


def _tools_named(code: PythonCode) -> Iterator[tuple[ast.expr, str, str]]:
    """Each expression that runs and stands for a tool, with its module and the tool's name."""
    for node in _candidates(code):
        module, _, name = (_target(code, node) or "").rpartition(".")
        if module not in MODULES or name in NOT_TOOLS or name.startswith("__"):
            continue
        is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if is_read and not code.is_dormant(node.lineno):
            yield node, module, name


def _candidates(code: PythonCode) -> list[ast.expr]:
    nodes: list[ast.expr] = [*code.nodes(ast.Attribute), *code.nodes(ast.Call)]
    nodes += [call.func for call in code.nodes(ast.Call) if isinstance(call.func, ast.Name)]
    for alias in _imported_tools(code):
        nodes += code.uses(alias.asname or alias.name)
    return list(dict.fromkeys(nodes))


def _imported_tools(code: PythonCode) -> list[ast.alias]:
    return [
        alias
        for statement in code.nodes(ast.ImportFrom)
        if statement.module in MODULES
        for alias in statement.names
    ]


def _target(code: PythonCode, node: ast.expr) -> str | None:
    match node:
        case ast.Call(func=ast.Name(id="getattr"), args=[holder, ast.Constant(value=str(name)), *_]):
            return f"{code.dotted(holder)}.{name}"
    return code.dotted(node)


def keyword_values(code: PythonCode, call: ast.Call) -> tuple[dict[str, tuple[ast.AST, ast.expr]], bool]:
    """Each keyword's place and value, also from a `**{...}` that is written out, and whether that is all."""
    given: dict[str, tuple[ast.AST, ast.expr]] = {}
    is_complete = True
    for keyword in call.keywords:
        if keyword.arg is not None:
            given[keyword.arg] = keyword, keyword.value
        elif (members := _members(_written_out(code, keyword.value))) is not None:
            given |= members
        else:
            is_complete = False
    return given, is_complete


def violations(code: PythonCode, node: ast.expr, shapes: Shapes) -> Iterator[Violation]:
    """Where `node` is certain to fail every one of `shapes`, and what it must be instead."""
    value = _written_out(code, node)
    is_bytes = isinstance(value, ast.Constant) and isinstance(value.value, bytes)
    if is_bytes or isinstance(value, ast.Set | ast.SetComp | ast.GeneratorExp):
        yield node, "cannot be turned into JSON"
    elif isinstance(value, ast.IfExp):
        yield from violations(code, value.body, shapes)
        yield from violations(code, value.orelse, shapes)
    elif (kind := _kind(value)) and not any(shape.type == "any" for shape in shapes):
        for place, fault in _against_all(code, value, kind, shapes):
            yield node if place is value else place, fault


def _against_all(code: PythonCode, value: ast.expr, kind: str, shapes: Shapes) -> list[Violation]:
    """Nothing if one shape may accept a literal. Otherwise, what the first of its type has against it."""
    fitting = [shape for shape in shapes if shape.type == kind or (kind, shape.type) == ("integer", "number")]
    if not fitting:
        return [(value, f"must be {describe(shapes)}, not {describe((Shape(kind),))}")]
    faults = [list(_against(code, value, shape)) for shape in fitting]
    return faults[0] if all(faults) else []


def _against(code: PythonCode, node: ast.expr, shape: Shape) -> Iterator[Violation]:
    if isinstance(node, ast.List | ast.Tuple):
        for item in node.elts:
            for place, fault in violations(code, item, shape.items):
                yield place, f"holds an item that {fault}"
    elif isinstance(node, ast.Constant | ast.UnaryOp):
        for fault in _constant_faults(ast.literal_eval(node), shape):
            yield node, fault
    else:
        yield from _dict_faults(code, node, shape)


def _dict_faults(code: PythonCode, node: ast.expr, shape: Shape) -> Iterator[Violation]:
    if (members := _members(node)) is None:
        return
    for name in sorted(shape.required - members.keys()):
        yield node, f"lacks the key {name!r}"
    for name, (_, value) in members.items():
        if name not in shape.properties and shape.is_closed:
            yield value, f"must not have the key {name!r}"
        for place, fault in violations(code, value, shape.properties.get(name, shape.extra)):
            yield place, f"has a {name!r} that {fault}"


def _constant_faults(constant: Any, shape: Shape) -> Iterator[str]:
    if shape.values is not None and constant not in shape.values:
        yield f"must be {describe((shape,))}, not {constant!r:.60}"
    if shape.type == "string":
        yield from _bound_faults(len(constant), shape, _LENGTH_BOUNDS)
    elif shape.type in ("integer", "number"):
        yield from _bound_faults(constant, shape, _NUMBER_BOUNDS)


def _bound_faults(number: float, shape: Shape, bounds: _Bounds) -> Iterator[str]:
    for keyword, (holds, demand) in bounds.items():
        bound = shape.keywords.get(keyword)
        if type(bound) in (int, float) and not holds(number, bound):
            yield f"must {demand.format(bound)}"


def _kind(node: ast.expr) -> str | None:
    match node:
        case (
            ast.Constant(value=value)
            | ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as value))
        ):
            # For JSON Schema, 2.0 is an integer.
            kind = "integer" if isinstance(value, float) and value.is_integer() else json_type(value)
            return None if kind == "any" else kind
        case ast.List() | ast.Tuple():
            return "array"
    return "object" if isinstance(node, ast.Dict) else None


def _written_out(code: PythonCode, node: ast.expr) -> ast.expr:
    """What a variable was set to, if it cannot have changed since."""
    value = code.assigned_value(node)
    if value is None or not isinstance(node, ast.Name):
        return node
    return value if isinstance(value, ast.Constant) or len(code.uses(node.id)) == 1 else node


def _members(node: ast.expr) -> dict[str, tuple[ast.AST, ast.expr]] | None:
    if not isinstance(node, ast.Dict):
        return None
    pairs = zip(node.keys, node.values, strict=True)
    members: dict[str, tuple[ast.AST, ast.expr]] = {
        key.value: (key, value)
        for key, value in pairs
        if isinstance(key, ast.Constant) and isinstance(key.value, str)
    }
    return members if len(members) == len(node.keys) else None
