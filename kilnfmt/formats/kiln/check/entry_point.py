"""The function that Kiln calls, and the arguments that it may be called with."""

import ast
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from kilnfmt.check.context import RuleContext
from kilnfmt.core.shapes import ANY, Shape, known_arguments
from kilnfmt.formats.kiln.model.loadable import ENTRY_POINTS
from kilnfmt.formats.kiln.model.names import FUNCTION_NAME
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.signatures import Function, Parameter, definitions, parameters_of

MEMOISERS = ("functools.lru_cache", "functools.cache")
_MARKERS = ("typing.final", "typing.no_type_check", "typing.override")
_RECORD = (Shape("object", extra=ANY),)
# The last three may be None, but whether they are follows from the eval, which the author knows.
JUDGE_ARGUMENTS = Shape(
    "object",
    {"additionalProperties": False},
    properties={
        "output": (Shape("string"),),
        "trace": (Shape("array", items=_RECORD),),
        "reference_data": _RECORD,
        "task_input": ANY,
    },
    required=frozenset({"output", "trace", "reference_data", "task_input"}),
)


class EntryPoint(NamedTuple):
    function: Function
    parameters: dict[str, Parameter]
    wrappers: list[ast.expr]
    """Its decorators, and the functions that `run = wrap(run)` passes it to."""
    rebindings: list[ast.AST]
    """Where its name is bound again, so that an earlier `def` is not what runs."""
    gets_arguments: bool
    """False if a wrapper may add, drop or convert arguments."""
    gives_result: bool
    """False if a wrapper may change the result."""

    @property
    def name(self) -> str:
        return f"{self.function.name}()"

    def takes(self, keyword: str) -> bool:
        parameter = self.parameters.get(keyword)
        return self.function.args.kwarg is not None or (
            parameter is not None and not parameter.positional_only
        )


def entry_point(context: RuleContext) -> EntryPoint | None:
    return find_entry_point(context.code, ENTRY_POINTS[context.artifact.kind])


def find_entry_point(code: PythonCode, name: str) -> EntryPoint | None:
    functions = _implementations(code, name)
    if not functions:
        return None
    function = functions[-1]
    wrappers = list(function.decorator_list)
    rebindings: list[ast.AST] = list(functions[1:])
    for binding in _later_bindings(code, function):
        if wrapper := _wrapper_at(code, binding, name):
            wrappers.append(wrapper)
        else:
            rebindings.append(binding)
    is_last = all(binding in functions for binding in rebindings)
    outer = [_outermost(wrapper) for wrapper in wrappers]
    changing = [wrapper for wrapper in outer if code.dotted(wrapper) not in (*MEMOISERS, *_MARKERS)]
    gets_arguments = is_last and all(_forwards_arguments(code, wrapper) for wrapper in changing)
    gives_result = is_last and not changing
    return EntryPoint(function, parameters_of(function), outer, rebindings, gets_arguments, gives_result)


def arguments(context: RuleContext) -> Shape | None:
    """What Kiln may pass, or None if the schema does not tell."""
    if context.artifact.kind == "code_judge":
        return JUDGE_ARGUMENTS
    return known_arguments(context.artifact.schema)


def signature(context: RuleContext) -> tuple[EntryPoint, Shape] | None:
    """Both sides of Kiln's call, if they can be compared."""
    entry = context.derived(entry_point)
    passed = context.derived(arguments)
    return (entry, passed) if entry and entry.gets_arguments and passed else None


def or_from_code(context: RuleContext, hint: str) -> str:
    """A hint about drift, with the command that settles it in the code's favour."""
    tool = context.artifact
    is_plain = tool.function_name and not tool.archived and re.fullmatch(FUNCTION_NAME, tool.function_name)
    name = tool.function_name if is_plain else shlex.quote(tool.id or tool.path)
    return f"{hint}; or run `kilnfmt schema {name}`" if tool.kind == "code_tool" else hint


def _implementations(code: PythonCode, name: str) -> list[Function]:
    """The functions of that name, less the overloads, unless there are only those."""
    functions = definitions(code.module, name)
    return [f for f in functions if "typing.overload" not in map(code.dotted, f.decorator_list)] or functions


def _later_bindings(code: PythonCode, function: Function) -> Iterator[ast.AST]:
    """Where the function's name is bound again, after it and in code that runs."""
    for binding in code.top_level(function.name):
        line = getattr(binding, "lineno", 0)
        if line > (function.end_lineno or 0) and _rebinds(code, binding) and not code.is_dormant(line):
            yield binding


def _wrapper_at(code: PythonCode, binding: ast.AST, name: str) -> ast.expr | None:
    """The `wrap` of `run = wrap(run)`."""
    value = getattr(code.parent(binding), "value", None)
    if isinstance(value, ast.Call) and any(isinstance(a, ast.Name) and a.id == name for a in value.args):
        return value.func
    return None


def _rebinds(code: PythonCode, binding: ast.AST) -> bool:
    """A bare `run: T` leaves the name as it was, and a function that declares it global may never run."""
    above = code.parent(binding)
    return code.scope(binding) is None and not (isinstance(above, ast.AnnAssign) and above.value is None)


def _outermost(wrapper: ast.expr) -> ast.expr:
    """`retry` for `@retry(times=3)`."""
    return wrapper.func if isinstance(wrapper, ast.Call) else wrapper


def _forwards_arguments(code: PythonCode, wrapper: ast.expr) -> bool:
    """Whether a decorator in this file only ever calls what it wraps as `f(*args, **kwargs)`, untouched."""
    inner = _catch_all_in(code, wrapper)
    if inner is None or inner.args.kwarg is None:
        return False
    calls = []
    for use in ast.walk(inner):
        if isinstance(use, ast.Name) and use.id == inner.args.kwarg.arg:
            above = code.parent(use)
            if isinstance(above, ast.Subscript | ast.Attribute) or not isinstance(use.ctx, ast.Load):
                return False
            if isinstance(above, ast.keyword):
                calls.append(code.parent(above))
    return bool(calls) and all(map(_passes_only_stars, calls))


def _catch_all_in(code: PythonCode, wrapper: ast.expr) -> Function | ast.Lambda | None:
    """A decorator's one function that has `**kwargs`, if that names no parameter beside it."""
    found = definitions(code.module, wrapper.id) if isinstance(wrapper, ast.Name) else []
    if len(found) != 1:
        return None
    functions = [node for node in ast.walk(found[0]) if isinstance(node, Function | ast.Lambda)]
    match [function for function in functions if function.args.kwarg]:
        case [only] if not (only.args.args or only.args.kwonlyargs):
            return only
    return None


def _passes_only_stars(call: ast.AST | None) -> bool:
    if not isinstance(call, ast.Call):
        return False
    return all(isinstance(a, ast.Starred) for a in call.args) and [k.arg for k in call.keywords] == [None]
