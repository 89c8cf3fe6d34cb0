"""What a function takes, returns and yields."""

import ast
from typing import NamedTuple

from kilnfmt.core.wording import counted

Function = ast.FunctionDef | ast.AsyncFunctionDef


def definitions(module: ast.Module | ast.ClassDef, name: str) -> list[Function]:
    """The functions called `name` that stand directly at the top level."""
    return [node for node in module.body if isinstance(node, Function) and node.name == name]


def call_fault(function: Function | ast.Lambda, count: int) -> str | None:
    """Why a call with `count` positional arguments would fail. It continues a sentence about the function."""
    taken = len(function.args.posonlyargs) + len(function.args.args)
    if taken < count and not function.args.vararg:
        return f"takes {counted(taken, 'positional parameter')}"
    rest = list(parameters_of(function).values())[min(count, taken) :]
    for parameter in rest:
        if parameter.default is None:
            return f"also requires `{parameter.node.arg}`"
    return None


class Parameter(NamedTuple):
    node: ast.arg
    default: ast.expr | None
    positional_only: bool


def parameters_of(function: Function | ast.Lambda) -> dict[str, Parameter]:
    """The named parameters, the positional ones first."""
    declared = function.args
    positional = [*declared.posonlyargs, *declared.args]
    without_default = len(positional) - len(declared.defaults)
    defaults = [*[None] * without_default, *declared.defaults, *declared.kw_defaults]
    pairs = zip([*positional, *declared.kwonlyargs], defaults, strict=True)
    return {node.arg: Parameter(node, default, node in declared.posonlyargs) for node, default in pairs}


def body_of(function: Function) -> list[ast.stmt]:
    """Its statements, less the docstring."""
    has_docstring = ast.get_docstring(function, clean=False) is not None
    return function.body[1:] if has_docstring else list(function.body)


def converted_parameters(function: Function) -> set[str]:
    """Those that its first lines make from JSON, with `x = TypeAdapter(T).validate_python(x)`."""
    names = set()
    for statement in body_of(function):
        match statement:
            case ast.Assign(
                [ast.Name(name)], ast.Call(ast.Attribute(attr="validate_python"), [ast.Name(given)])
            ):
                if name == given:
                    names.add(name)
            case _:
                break
    return names


def values_passed(call: ast.Call) -> list[ast.expr]:
    """By position, and then by keyword."""
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def has_starred(call: ast.Call) -> bool:
    """Whether a `*` hides how many positional arguments it has."""
    return any(isinstance(argument, ast.Starred) for argument in call.args)


def argument_for(call: ast.Call, function: Function, name: str) -> ast.expr | None:
    """What a call gives a named parameter, or else its default. None if a `*` or `**` hides that."""
    if has_starred(call) or any(k.arg is None for k in call.keywords):
        return None
    positional = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
    given = dict(zip(positional, call.args, strict=False)) | {k.arg: k.value for k in call.keywords}
    return given.get(name, parameters_of(function)[name].default)
