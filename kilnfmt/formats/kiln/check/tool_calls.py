"""Find where code uses `kiln.tools` and `kiln.async_tools`, through any import or plain alias."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kilnfmt.check.context import RuleContext
from kilnfmt.core.model import AllowedCall
from kilnfmt.core.shapes import Shape, known_arguments
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import call_of

MODULES = ("kiln.tools", "kiln.async_tools")
EXCEPTIONS = ("ToolNotAllowed", "ToolTimeout", "ToolCallError")
NOT_TOOLS = (*EXCEPTIONS, "list_tools")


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
