"""Take a function out of the agent framework that it was written for."""

import ast
import copy
import re
from contextlib import suppress
from typing import NamedTuple

from kilnfmt.core.schema import PYTHON_TYPES, Schema
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.annotations import Annotations, NoSchema
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import NotConstant, constant, constant_text, string_in
from kilnfmt.languages.python.edits import Edit, edited, replaced
from kilnfmt.languages.python.rewriting import parsed, with_header, without
from kilnfmt.languages.python.scopes import names_in
from kilnfmt.languages.python.signatures import Function, definitions, parameters_of

_FRAMEWORK = re.compile(
    r"(fastmcp|mcp|smolagents|langchain\w*|langgraph|langsmith|langfuse|llama_index|crewai\w*|agents|agno|phi"
    r"|pydantic_ai|strands|semantic_kernel|autogen\w*|agent_framework|google\.adk|haystack|arcade\w*|dspy"
    r"|livekit|letta|modal|gradio|fastapi|flask|click|typer)\b"
)
# Whoever defines them, these only tell some host of a function.
_REGISTERS = re.compile(r"(?:\w+_)?tool(?:_plain)?|kernel_function|ai_function|register_for_\w+")
_SERVERS = ("FastMCP", "MCPServer", "Server", "MCPApp")
_ERRORS = ("ToolError", "ToolException", "ModelRetry")
_SUPPLIED = re.compile(
    r"\w*Context(?:Wrapper)?|RunnableConfig|ToolRuntime|\w*CallbackManager\w*|Injected[A-Z]\w*"
)
_REPORTS = ("debug", "info", "warning", "warn", "error", "log", "report_progress")
_MOST_ASSIGNMENTS = 10


class Declared(NamedTuple):
    """What a framework's decorator, or its class, says of a tool."""

    name: str | None
    description: str | None
    properties: dict[str, Schema]


def framework_of(code: PythonCode, node: ast.expr) -> str | None:
    """The framework that an expression comes from, also through an object such as `mcp = FastMCP()`."""
    for _ in range(_MOST_ASSIGNMENTS):
        while isinstance(node, ast.Call | ast.Attribute | ast.Subscript):
            node = node.func if isinstance(node, ast.Call) else node.value
        if not isinstance(node, ast.Name) or not code.visible_bindings(node):
            return None
        if (value := code.assigned_value(node)) is None:
            found = _FRAMEWORK.match(code.dotted(node) or "")
            return found and found[1]
        node = value
    return None


def is_framework_decorator(code: PythonCode, decorator: ast.expr) -> bool:
    named = getattr(decorator, "func", decorator)
    last = getattr(named, "attr", None) or getattr(named, "id", "")
    return bool(framework_of(code, decorator) or _REGISTERS.fullmatch(last))


def servers_in(code: PythonCode) -> set[str]:
    """The variables that hold a framework's server."""
    names = set()
    for statement in code.module.body:
        match statement:
            case ast.Assign(targets, ast.Call() as call) if _makes_server(code, call):
                names |= {target.id for target in targets if isinstance(target, ast.Name)}
            case ast.AnnAssign(ast.Name(name), value=ast.Call() as call) if _makes_server(code, call):
                names.add(name)
    return names


def _makes_server(code: PythonCode, call: ast.Call) -> bool:
    return bool(framework_of(code, call)) and ast.unparse(call.func).rpartition(".")[2] in _SERVERS


def declared_for(code: PythonCode, function: Function) -> Declared:
    given = _settings_of(code, function)
    names = names_in(code.module.body)
    name = constant_text(given.get("name"), names)
    # A route, such as "/weather", is no name.
    if not re.fullmatch(r"[\w -]+", name or "", re.ASCII):
        name = None
    properties: dict[str, Schema] = {}
    if isinstance(model := given.get("args_schema"), ast.expr):
        with suppress(NoSchema, RecursionError):
            properties = Annotations(code, converts=True).schema(model).get("properties", {})
    with suppress(NotConstant, AttributeError, KeyError, TypeError):
        # smolagents' classes name a JSON type, or one of their own such as "image".
        for key, told in constant(given.get("inputs"), names).items():
            typed = {"type": told["type"]} if told["type"] in PYTHON_TYPES else {}
            properties[key] = typed | {"description": str(told["description"])}
    description = constant_text(given.get("description"), names)
    return Declared(name, description and description.strip(), properties)


def _settings_of(code: PythonCode, function: Function) -> dict[str, ast.AST | None]:
    """What a framework is told of a tool, by the attributes of its class and its decorators' arguments."""
    given: dict[str, ast.AST | None] = {}
    holder = code.scope(function)
    if isinstance(holder, ast.ClassDef) and function.name in ("_run", "forward"):
        is_frameworks_class = any(framework_of(code, base) for base in holder.bases)
        if is_frameworks_class:
            given.update(names_in(holder.body))
    for decorator in function.decorator_list:
        if isinstance(decorator, ast.Call) and is_framework_decorator(code, decorator):
            given.update(_arguments_of(decorator))
    return given


def _arguments_of(decorator: ast.Call) -> dict[str, ast.expr]:
    given = {each.arg.removesuffix("_override"): each.value for each in decorator.keywords if each.arg}
    if decorator.args:
        given["name"] = decorator.args[0]
    return given


def undecorated(code: PythonCode) -> tuple[str, dict[str, list[str]]]:
    """The code without frameworks' decorators and errors, and the decorators that each function has lost."""
    edits = []
    lost: dict[str, list[str]] = {}
    functions: list[Function] = [*code.nodes(ast.FunctionDef), *code.nodes(ast.AsyncFunctionDef)]
    for function in functions:
        decorators = function.decorator_list
        # Between the `@` and its expression there may be a bracket, and so may a line end.
        starts = [_line_of_at_sign(code, decorator) for decorator in decorators] + [function.lineno]
        for decorator, start, end in zip(decorators, starts, starts[1:], strict=False):
            if is_framework_decorator(code, decorator):
                edits.append(Edit((start, 0), (end - 1, len(code.lines[end - 2].encode())), (), ""))
                shown = ast.unparse(getattr(decorator, "func", decorator))
                lost.setdefault(function.name, []).append(f"`@{shown}`")
    return _with_plain_errors(parsed(edited("\n".join(code.lines), edits))), lost


def _line_of_at_sign(code: PythonCode, decorator: ast.expr) -> int:
    return next(n for n in range(decorator.lineno, 0, -1) if code.lines[n - 1].lstrip().startswith("@"))


def _with_plain_errors(code: PythonCode) -> str:
    """The code with `RuntimeError` wherever it raises or catches a framework's error."""
    named: list[ast.AST] = [node.exc.func for node in code.nodes(ast.Raise) if isinstance(node.exc, ast.Call)]
    for handler in code.nodes(ast.ExceptHandler):
        if handler.type:
            named += ast.walk(handler.type)
    edits = [(node, "RuntimeError") for node in named if _is_framework_error(code, node)]
    return replaced(code.source.text, edits)


def _is_framework_error(code: PythonCode, node: ast.AST) -> bool:
    if not isinstance(node, ast.Name | ast.Attribute):
        return False
    return (code.dotted(node) or "").rpartition(".")[2] in _ERRORS and bool(framework_of(code, node))


def without_context(code: PythonCode, name: str, place: str) -> tuple[str, list[str]]:
    """The code without the parameters that a framework supplies, if they serve only to report progress."""
    function = definitions(code.module, name)[-1]
    supplied = [p.node for p in parameters_of(function).values() if _is_supplied(code, p.node)]
    if not supplied:
        return code.source.text, []
    reports: dict[ast.stmt, None] = {}
    for parameter in supplied:
        for use in code.uses(parameter.arg):
            if parameter in code.visible_bindings(use):
                reports[_report_around(code, use, place)] = None
    code = parsed(without(code.source.text, reports, code))
    function = definitions(code.module, name)[-1]
    header = _without_parameters(function, {parameter.arg for parameter in supplied})
    with_reports = " with its reports of progress" if reports else ""
    return with_header(code, function, header), [f"the parameter `{p.arg}`{with_reports}" for p in supplied]


def _report_around(code: PythonCode, use: ast.Name, place: str) -> ast.stmt:
    """The outermost statement around a use of the context that only reports progress. Raises if none does."""
    statements = [above for above, _ in code.ancestors(use) if isinstance(above, ast.stmt)]
    for statement in reversed(statements):
        if _only_reports(statement, use.id):
            return statement
    above = code.parent(use)
    shown = ast.unparse(above if isinstance(above, ast.Attribute) else use)
    message = f"{place}: it needs `{shown}`, which its framework supplies and Kiln does not"
    raise KilnfmtError(message, "take the value as an ordinary parameter, or from the environment")


def _without_parameters(function: Function, names: set[str]) -> Function:
    header = copy.deepcopy(function)
    kept = [parameter for name, parameter in parameters_of(header).items() if name not in names]
    declared = header.args
    by_keyword = [parameter for parameter in kept if parameter.node in declared.kwonlyargs]
    by_position = [parameter for parameter in kept if parameter.node not in declared.kwonlyargs]
    declared.args = [parameter.node for parameter in by_position if parameter.node in declared.args]
    declared.defaults = [parameter.default for parameter in by_position if parameter.default]
    declared.kwonlyargs = [parameter.node for parameter in by_keyword]
    declared.kw_defaults = [parameter.default for parameter in by_keyword]
    return header


def _is_supplied(code: PythonCode, parameter: ast.arg) -> bool:
    if parameter.annotation is None:
        return parameter.arg in ("ctx", "tool_context")
    words = [
        getattr(node, "id", None) or getattr(node, "attr", "") for node in ast.walk(parameter.annotation)
    ]
    words += re.findall(r"\w+", string_in(parameter.annotation) or "")
    return any(
        _SUPPLIED.fullmatch(word) and not any(isinstance(b, ast.ClassDef) for b in code.top_level(word))
        for word in words
    )


def _only_reports(statement: ast.stmt, name: str) -> bool:
    match statement:
        case ast.Expr(ast.Await(ast.Call(called)) | ast.Call(called)):
            return ast.unparse(called) in (f"{name}.{report}" for report in _REPORTS)
        case ast.If(test, body, []) if ast.unparse(test) in (name, f"{name} is not None"):
            return all(_only_reports(inner, name) for inner in body)
    return False
