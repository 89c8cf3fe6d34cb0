"""What a function takes, returns and yields."""

import ast

Function = ast.FunctionDef | ast.AsyncFunctionDef


def definitions(module: ast.Module, name: str) -> list[Function]:
    """The functions called `name` that stand directly at the top level."""
    return [node for node in module.body if isinstance(node, Function) and node.name == name]


def call_fault(function: Function | ast.Lambda, count: int) -> str | None:
    """Why a call with `count` positional arguments would fail. It continues a sentence about the function."""
    arguments = function.args
    positional = [*arguments.posonlyargs, *arguments.args]
    if len(positional) < count and not arguments.vararg:
        return f"takes {len(positional)} positional parameter{'' if len(positional) == 1 else 's'}"
    needed = positional[count : len(positional) - len(arguments.defaults)]
    needed += [
        a for a, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if not default
    ]
    return f"also requires `{needed[0].arg}`" if needed else None
