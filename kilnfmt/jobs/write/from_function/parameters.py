"""Take out the parameters that a model never gave: those that the framework supplied, or hid."""

import ast
import copy
import re
from collections.abc import Collection

from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.python.arguments import has_provider, is_supplied
from kilnfmt.jobs.write.from_function.adapting import with_first_lines
from kilnfmt.jobs.write.from_function.frameworks import is_framework_decorator, own_function, shown_decorator
from kilnfmt.languages.python.annotations import Annotations
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.linking import Program, functions_in
from kilnfmt.languages.python.rewriting import parsed, unused_name, with_header, without
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.signatures import Function, Parameter, parameters_of

_REPORTS = ("debug", "info", "warning", "warn", "error", "log", "report_progress")
_EMITTER = "__event_emitter__"
_DROPS_EVENTS = '''

async def {}(event: object) -> None:
    """Kiln has no chat to show it in."""
'''


def with_own_parameters(
    program: Program, code: PythonCode, function: Function, hidden: list[str], framework: str, place: str
) -> tuple[str, list[str]]:
    """The code with only the parameters that a model gave, and a phrase for each that is left out."""
    text = "\n".join(code.lines)
    gone = {}
    reports: dict[ast.stmt, None] = {}
    lines = []
    ending = ""
    for name, parameter in parameters_of(function).items():
        uses = code.uses_of(parameter.node)
        if name == _EMITTER and uses:
            stand_in = unused_name("drop_event", text)
            lines.append(f"{name} = {stand_in}")
            ending = _DROPS_EVENTS.format(stand_in)
            gone[name] = " with the events that it is given"
        elif has_provider(program, code, parameter):
            message = f"{place}: `{name}` comes from `Depends`, which its framework calls and Kiln does not"
            raise KilnfmtError(message, "call that in the function's body")
        elif is_supplied(program, code, parameter, framework):
            reports |= dict.fromkeys(_report_around(code, use, place) for use in uses)
            gone[name] = " with its reports of progress" if uses else ""
        elif name in hidden:
            lines.append(f"{name} = {_fixed_value(code, function, parameter, place)}")
            gone[name] = " that was hidden and keeps its default"
    if not gone:
        return text, []
    _require_unknown_to_decorators(program, code, function, gone, place)

    index = functions_in(code).index(function)
    code = parsed(without(text, reports, code))
    function = functions_in(code)[index]
    code = parsed(with_header(code, function, _without_parameters(function, gone)))
    text = with_first_lines(code, functions_in(code)[index], lines)
    return text + ending, [f"the parameter `{name}`{how}" for name, how in gone.items()]


def _require_unknown_to_decorators(
    program: Program, code: PythonCode, function: Function, gone: Collection[str], place: str
) -> None:
    """A wrapper that looks for the context, or fills in a hidden parameter, would no longer find it."""
    for decorator in function.decorator_list:
        own = own_function(program, code, decorator)
        if own is None or is_framework_decorator(program, code, decorator):
            continue
        words = re.findall(r"\w+", ast.unparse(own.node))
        if known := [name for name in gone if name in words or "Context" in words]:
            message = f"{place}: {shown_decorator(decorator)} needs `{known[0]}`, which no model gives"
            raise KilnfmtError(message, "take the value as an ordinary parameter, or from the environment")


def _fixed_value(code: PythonCode, function: Function, parameter: Parameter, place: str) -> str:
    """The default of a hidden parameter, to be assigned in the function's body."""
    problem = f"{place}: `{parameter.node.arg}` is hidden from the model"
    default = Annotations(code).default(parameter.node.annotation, parameter.default)
    if default is None:
        raise KilnfmtError(f"{problem}, and has no default", "give it one")
    names = {node.id for node in ast.walk(default) if isinstance(node, ast.Name)}
    words = {bare_name(node) for statement in function.body for node in ast.walk(statement)}
    if function.name in words or any(function in code.variables(name) for name in names):
        raise KilnfmtError(f"{problem}, and cannot be fixed at its default", "set it in the function's body")
    return ast.unparse(default)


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


def _without_parameters(function: Function, names: Collection[str]) -> Function:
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


def _only_reports(statement: ast.stmt, name: str) -> bool:
    match statement:
        case ast.Expr(ast.Await(ast.Call(called)) | ast.Call(called)):
            return ast.unparse(called) in (f"{name}.{report}" for report in _REPORTS)
        case ast.If(test, body, []) if ast.unparse(test) in (name, f"{name} is not None"):
            return all(_only_reports(inner, name) for inner in body)
    return False
