"""Take a function out of the agent framework that it was written for."""

import ast
import copy
import re
from contextlib import suppress
from typing import NamedTuple

from kilnfmt.core.schema import PYTHON_TYPES
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.annotations import Annotations, NoSchema, Schema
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


class Declared(NamedTuple):
    """What a framework's decorator, or its class, says of a tool."""

    name: str | None
    description: str | None
    properties: dict[str, Schema]


def framework_of(code: PythonCode, node: ast.expr) -> str | None:
    """The framework that an expression comes from, also through an object such as `mcp = FastMCP()`."""
    for _ in range(10):
        while isinstance(node, ast.Call | ast.Attribute | ast.Subscript):
            node = node.func if isinstance(node, ast.Call) else node.value
        if not isinstance(node, ast.Name) or not code.visible_bindings(node):
            return None
        if (value := code.assigned_value(node)) is None:
            found = _FRAMEWORK.match(code.dotted(node) or "")
            return found and found[1]
        node = value
    return None


def is_frameworks(code: PythonCode, decorator: ast.expr) -> bool:
    named = getattr(decorator, "func", decorator)
    last = getattr(named, "attr", None) or getattr(named, "id", "")
    return bool(framework_of(code, decorator) or _REGISTERS.fullmatch(last))


def servers_in(code: PythonCode) -> set[str]:
    """The variables that hold a framework's server."""
    return {
        target.id
        for statement in code.module.body
        if isinstance(call := getattr(statement, "value", None), ast.Call) and framework_of(code, call)
        if ast.unparse(call.func).rpartition(".")[2] in _SERVERS
        for target in getattr(statement, "targets", None) or [getattr(statement, "target", None)]
        if isinstance(target, ast.Name)
    }


def declared_for(code: PythonCode, function: Function) -> Declared:
    given: dict[str | None, ast.AST | None] = {}
    holder, names = code.scope(function), names_in(code.module.body)
    if isinstance(holder, ast.ClassDef) and any(framework_of(code, base) for base in holder.bases):
        given.update(names_in(holder.body).items() if function.name in ("_run", "forward") else ())
    for call in (d for d in function.decorator_list if isinstance(d, ast.Call) and is_frameworks(code, d)):
        given |= {
            keyword.arg and keyword.arg.removesuffix("_override"): keyword.value for keyword in call.keywords
        }
        given |= {"name": call.args[0]} if call.args else {}
    name, properties = constant_text(given.get("name"), names), dict[str, Schema]()
    if isinstance(model := given.get("args_schema"), ast.expr):
        with suppress(NoSchema, RecursionError):
            properties = Annotations(code, converts=True).schema(model).get("properties", {})
    with suppress(NotConstant, AttributeError, KeyError, TypeError):
        # smolagents' classes name a JSON type, or one of their own such as "image".
        for key, told in constant(given.get("inputs"), names).items():
            typed = {"type": told["type"]} if told["type"] in PYTHON_TYPES else {}
            properties[key] = typed | {"description": str(told["description"])}
    description = constant_text(given.get("description"), names)
    # A route, such as "/weather", is no name.
    is_name = name and re.fullmatch(r"[\w -]+", name, re.ASCII)
    return Declared(name if is_name else None, description and description.strip(), properties)


def undecorated(code: PythonCode) -> tuple[str, dict[str, list[str]]]:
    """The code without frameworks' decorators and errors, and the decorators that each function has lost."""
    edits, lost = [], dict[str, list[str]]()
    functions: list[Function] = [*code.nodes(ast.FunctionDef), *code.nodes(ast.AsyncFunctionDef)]
    for function in functions:
        marks = function.decorator_list
        # Between the `@` and its expression there may be a bracket, and so may a line end.
        starts = [_start_of(code, mark) for mark in marks] + [function.lineno]
        for mark, start, end in zip(marks, starts, starts[1:], strict=False):
            if is_frameworks(code, mark):
                edits.append(Edit((start, 0), (end - 1, len(code.lines[end - 2].encode())), (), ""))
                lost.setdefault(function.name, []).append(f"`@{ast.unparse(getattr(mark, 'func', mark))}`")
    code = parsed(edited("\n".join(code.lines), edits))
    raised = (node.exc.func for node in code.nodes(ast.Raise) if isinstance(node.exc, ast.Call))
    caught = (part for node in code.nodes(ast.ExceptHandler) if node.type for part in ast.walk(node.type))
    errors = [
        node
        for node in (*raised, *caught)
        if isinstance(node, ast.Name | ast.Attribute)
        and (code.dotted(node) or "").rpartition(".")[2] in _ERRORS
        and framework_of(code, node)
    ]
    return replaced(code.source.text, ((node, "RuntimeError") for node in errors)), lost


def without_context(code: PythonCode, name: str, place: str) -> tuple[str, list[str]]:
    """The code without the parameters that a framework supplies, if they serve only to report progress."""
    function = definitions(code.module, name)[-1]
    supplied = [p.node for p in parameters_of(function).values() if _is_supplied(code, p.node)]
    reports: dict[ast.stmt, None] = {}
    for parameter in supplied:
        for use in (use for use in code.uses(parameter.arg) if parameter in code.visible_bindings(use)):
            statements = [above for above, _ in code.ancestors(use) if isinstance(above, ast.stmt)]
            if not (found := [each for each in statements if _only_reports(each, parameter.arg)]):
                shown = ast.unparse(above if isinstance(above := code.parent(use), ast.Attribute) else use)
                message = f"{place}: it needs `{shown}`, which its framework supplies and Kiln does not"
                raise KilnfmtError(
                    message, "take the value as an ordinary parameter, or from the environment"
                )
            reports[found[-1]] = None
    if not supplied:
        return code.source.text, []
    code = parsed(without(code.source.text, reports, code))
    function, gone = definitions(code.module, name)[-1], {parameter.arg for parameter in supplied}
    header = copy.deepcopy(function)
    declared, kept = header.args, [p for p in parameters_of(header).values() if p.node.arg not in gone]
    declared.args = [p.node for p in kept if p.node in declared.args]
    declared.defaults = [p.default for p in kept if p.default and p.node not in declared.kwonlyargs]
    declared.kw_defaults = [p.default for p in kept if p.node in declared.kwonlyargs]
    declared.kwonlyargs = [p.node for p in kept if p.node in declared.kwonlyargs]
    with_reports = " with its reports of progress" * bool(reports)
    return with_header(code, function, header), [f"the parameter `{p.arg}`{with_reports}" for p in supplied]


def _start_of(code: PythonCode, decorator: ast.expr) -> int:
    return next(n for n in range(decorator.lineno, 0, -1) if code.lines[n - 1].lstrip().startswith("@"))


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
