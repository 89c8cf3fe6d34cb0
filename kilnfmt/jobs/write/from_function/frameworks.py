"""Take a framework's decorators and errors out of a module. `formats/python` knows which those are."""

import ast
import re
import sys

from kilnfmt.formats.python.frameworks import SERVER_CLASSES, framework_in
from kilnfmt.formats.python.registrations import last_name, registrar_of
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.edits import Edit, edited, replacing
from kilnfmt.languages.python.linking import Definition, Program, functions_in
from kilnfmt.languages.python.references import attribute_values, outside_maker
from kilnfmt.languages.python.signatures import Function, parameters_of, values_passed

# These offer nothing to a model, but their decorators too only tell a host of a function.
_OTHER_HOSTS = re.compile(r"(?:langsmith|langfuse|modal|gradio|fastapi|flask|click|typer)\b")
# Any other decorator of a framework's may do something to the call.
_ONLY_TELL = re.compile(r"resource|\w*prompt|\w*route|get|post|put|delete|command|function|traceable|observe")
_A_SERVER = re.compile(r"(?i)mcp|server|app|agent|tool")
_ERRORS = ("ToolError", "ToolException", "ModelRetry")
_STORING_METHODS = ("append", "add", "setdefault")
GUARD = re.compile(r"approv|confirm|auth(?!or$)|permission|scope|role|guard|depend|exclude_args|args_schema")
"""In the name of a setting that may keep a caller from a tool, or from an argument."""


def is_from_framework(program: Program, code: PythonCode, node: ast.AST) -> bool:
    """Also through an object, such as the `mcp` of `mcp.resource(...)`."""
    while True:
        makers = outside_maker(program, Definition(code, node))
        if any(framework_in(maker) or _OTHER_HOSTS.match(maker) for maker in makers):
            return True
        if not isinstance(node, ast.Call | ast.Attribute):
            return False
        node = node.func if isinstance(node, ast.Call) else node.value


def own_function(program: Program, code: PythonCode, called: ast.AST) -> Definition | None:
    """The project's own function or method behind a decorator, with or without its arguments."""
    while isinstance(called, ast.Call):
        called = called.func
    found = [program.definition(code, called)]
    if isinstance(called, ast.Attribute):
        found += attribute_values(program, code, called)
    return next((each for each in found if isinstance(each.node, Function)), None)


def is_framework_decorator(program: Program, code: PythonCode, decorator: ast.expr) -> bool:
    """Whether it only tells some host of a function, which is the same without it."""
    registrar = registrar_of(program, code, decorator)
    if own := own_function(program, code, decorator):
        return registrar is not None and only_registers(program, own)
    if registrar:
        return bool(registrar.framework) or _is_likely_a_frameworks(program, code, decorator)
    only_tells = bool(_ONLY_TELL.fullmatch(last_name(decorator))) and not has_guard(decorator)
    return only_tells and is_from_framework(program, code, decorator)


def _is_likely_a_frameworks(program: Program, code: PythonCode, decorator: ast.expr) -> bool:
    """For a `@mcp.tool` whose server is made out of sight, or a `@tool` from a star import."""
    named = getattr(decorator, "func", decorator)
    if isinstance(named, ast.Attribute):
        owner = program.definition(code, named.value).node
        return isinstance(owner, ast.arg) or bool(_A_SERVER.search(last_name(named.value)))
    return not code.visible_bindings(named)


def only_registers(program: Program, decorator: Definition) -> bool:
    """Whether a project's own decorator passes its function on as it is, and puts no guard before it."""
    code, outer = decorator
    functions = [node for node in ast.walk(outer) if isinstance(node, Function)]
    given = {_first_parameter(function) for function in functions}

    def is_given(node: ast.AST) -> bool:
        return not given.isdisjoint(code.visible_bindings(node))

    for call in (node for node in ast.walk(outer) if isinstance(node, ast.Call)):
        if is_given(call.func) or has_guard(call):
            return False
        arguments = values_passed(call)
        if any(map(is_given, arguments)) and _may_wrap(program, code, call, functions):
            return False
    return True


def has_guard(call: ast.expr) -> bool:
    return any(GUARD.search(each.arg or "") for each in getattr(call, "keywords", ()))


def _first_parameter(function: Function) -> ast.arg | None:
    """A decorator gets its function there. What is said to be a text is no function."""
    for name, parameter in parameters_of(function).items():
        if name not in ("self", "cls"):
            annotation = parameter.node.annotation
            is_text = annotation is not None and re.match(r"(?:Optional\[)?str\b", ast.unparse(annotation))
            return None if is_text else parameter.node
    return None


def _may_wrap(program: Program, code: PythonCode, call: ast.Call, inner: list[Function]) -> bool:
    if own := own_function(program, code, call.func):
        return own.node not in inner
    name = last_name(call.func)
    if registrar_of(program, code, call.func) or name in _STORING_METHODS:
        return False
    if name[:1].isupper():
        # A record of the function is only stored. An object that is returned takes the function's place.
        return any(code.resolved(value) is call for each in inner for value in code.returned(each))
    package, dot, _ = (code.dotted(call.func) or "?.").partition(".")
    return bool(dot) and (package == "functools" or package not in sys.stdlib_module_names)


def servers_in(program: Program, code: PythonCode) -> set[str]:
    """The variables that hold a framework's server."""
    names = set()
    for statement in code.module.body:
        if not isinstance(statement, ast.Assign | ast.AnnAssign) or not isinstance(statement.value, ast.Call):
            continue
        call = statement.value
        if last_name(call).endswith(SERVER_CLASSES) and is_from_framework(program, code, call):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            names |= {target.id for target in targets if isinstance(target, ast.Name)}
    return names


def undecorated(program: Program, code: PythonCode) -> tuple[str, dict[str, list[str]]]:
    """The code without frameworks' decorators and errors, and the decorators that each function has lost."""
    edits = [replacing(node, "RuntimeError") for node in _framework_errors(program, code)]
    lost: dict[str, list[str]] = {}
    for function in functions_in(code):
        decorators = function.decorator_list
        # Between the `@` and its expression there may be a bracket, and so may a line end.
        starts = [_line_of_at_sign(code, decorator) for decorator in decorators] + [function.lineno]
        for decorator, start, end in zip(decorators, starts, starts[1:], strict=False):
            if is_framework_decorator(program, code, decorator):
                edits.append(Edit((start, 0), (end - 1, len(code.lines[end - 2].encode())), (), ""))
                lost.setdefault(function.name, []).append(shown_decorator(decorator))
    return edited("\n".join(code.lines), edits), lost


def shown_decorator(decorator: ast.AST) -> str:
    return f"`@{ast.unparse(getattr(decorator, 'func', decorator))}`"


def _line_of_at_sign(code: PythonCode, decorator: ast.expr) -> int:
    return next(n for n in range(decorator.lineno, 0, -1) if code.lines[n - 1].lstrip().startswith("@"))


def _framework_errors(program: Program, code: PythonCode) -> list[ast.AST]:
    """Wherever the code raises or catches one."""
    named: list[ast.AST] = [node.exc.func for node in code.nodes(ast.Raise) if isinstance(node.exc, ast.Call)]
    for handler in code.nodes(ast.ExceptHandler):
        if handler.type:
            named += ast.walk(handler.type)
    errors = [node for node in named if isinstance(node, ast.Name | ast.Attribute)]
    dotted = {node: program.outside_name(code, node) or "" for node in errors}
    return [
        node for node, name in dotted.items() if framework_in(name) and name.rpartition(".")[2] in _ERRORS
    ]
