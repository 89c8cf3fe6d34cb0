"""Find the function that the user means, and bring it to the top level, where a tool's must stand."""

import ast
import copy
from collections.abc import Iterator

from kilnfmt.core.wording import first_few
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.write.from_function.frameworks import framework_of, is_framework_decorator
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.edits import first_line
from kilnfmt.languages.python.rewriting import unused_name
from kilnfmt.languages.python.signatures import Function, call_fault, definitions, parameters_of


def choose(code: PythonCode, chosen: str | None, wanted: str | None) -> Function:
    """`chosen` may be CLASS.METHOD. `wanted` is only a hint."""
    functions = {node.name: node for node in code.module.body if isinstance(node, Function)}
    inner = _inner_functions(code)
    by_name = {node.name: node for node in inner.values()} | inner | functions
    listed, likely = _candidates(code, functions, inner)
    for name in [chosen] if chosen else _guesses(wanted, functions, likely):
        if name in by_name:
            return by_name[name]
    path = code.source.path
    if not likely:
        raise KilnfmtError(f"{path} defines no function at its top level", "give a file that does")
    problem = f"has no function `{chosen}`" if chosen else "has several functions"
    message = f"{path} {problem}; it has {first_few(listed, 30)}"
    raise KilnfmtError(message, f"choose one: --from {path}:{likely[0]}")


def _inner_functions(code: PythonCode) -> dict[str, Function]:
    """The methods, and the functions directly within functions, as HOLDER.NAME."""
    found = {}
    for holder in code.module.body:
        if isinstance(holder, ast.ClassDef | Function):
            for node in holder.body:
                if isinstance(node, Function):
                    found[f"{holder.name}.{node.name}"] = node
    return found


def _candidates(
    code: PythonCode, functions: dict[str, Function], inner: dict[str, Function]
) -> tuple[list[str], list[str]]:
    """The names to offer the user, and the likeliest of them."""
    if tools := [name for name, node in (functions | inner).items() if _is_marked_as_tool(code, node)]:
        return tools, tools
    if public := _public_names(functions):
        return public, _without_helpers(code, {name: functions[name] for name in public}) or public
    methods = [name for name in inner if "._" not in name or name.endswith("._run")]
    return methods, methods


def _is_marked_as_tool(code: PythonCode, function: Function) -> bool:
    return any(is_framework_decorator(code, decorator) for decorator in function.decorator_list)


def _public_names(functions: dict[str, Function]) -> list[str]:
    """Private functions and `main` count only where there is nothing else."""
    public = [name for name in functions if not name.startswith("_")] or list(functions)
    return [name for name in public if name != "main"] or public


def _without_helpers(code: PythonCode, functions: dict[str, Function]) -> list[str]:
    """The names of those that none of the others uses."""
    every = set(functions.values())
    unused = []
    for name, function in functions.items():
        users = {code.scope(use) for use in code.uses(name)} - {function}
        if every.isdisjoint(users):
            unused.append(name)
    return unused


def _guesses(wanted: str | None, functions: dict[str, Function], likely: list[str]) -> Iterator[str]:
    if wanted:
        yield wanted
    if "run" in functions:
        yield "run"
    if len(likely) == 1:
        yield likely[0]


def at_top_level(code: PythonCode, function: Function) -> tuple[str, str]:
    """The file's text with a top-level function that does what `function` does, and that one's name."""
    text = "\n".join(code.lines)
    holder = code.scope(function)
    if not isinstance(holder, ast.ClassDef | Function):
        return text, function.name
    place = f"{code.source.path}:{function.lineno}"
    outer = copy.deepcopy(function)
    outer.name = unused_name(f"{function.name}_tool", text)
    uses = [
        node for node in ast.walk(function) if isinstance(node, ast.Name) and node.lineno >= function.lineno
    ]
    if isinstance(holder, ast.ClassDef) and (receiver := _receiver_of(function)):
        del outer.args.args[0]
        if any(receiver in code.visible_bindings(use) for use in uses):
            _require_constructible(code, holder, place)
            return f"{text}\n\n\n{_calling(holder, function, outer)}\n", outer.name
    for use in uses:
        if code.owner(use) is holder:
            message = f"{place}: `{function.name}` needs `{use.id}`, which exists only inside `{holder.name}`"
            raise KilnfmtError(message, "move both to the top level")
    return f"{text}\n\n\n{_moved_out(code, function, outer)}\n", outer.name


def _receiver_of(method: Function) -> ast.arg | None:
    """Its `self` or `cls`. Under a framework's decorator, a class often holds plain functions."""
    parameters = method.args.args
    return parameters[0] if parameters and parameters[0].arg in ("self", "cls") else None


def _require_constructible(code: PythonCode, holder: ast.ClassDef, place: str) -> None:
    hint = "write a plain function that does its work"
    for base in holder.bases:
        if framework_of(code, base):
            raise KilnfmtError(f"{place}: it uses `self`, whose class comes from `{ast.unparse(base)}`", hint)
    for init in definitions(holder, "__init__"):
        if fault := call_fault(init, 1):
            raise KilnfmtError(f"{place}: it uses `self`, and `{holder.name}()` {fault}", hint)


def _calling(holder: ast.ClassDef, method: Function, outer: Function) -> str:
    """`outer`, with a body that makes an instance and calls the method."""
    passed = [f"{name}={name}" for name in parameters_of(outer)]
    if outer.args.kwarg:
        passed.append(f"**{outer.args.kwarg.arg}")
    call = f"{holder.name}().{method.name}({', '.join(passed)})"
    if isinstance(method, ast.AsyncFunctionDef):
        call = f"await {call}"
    docstring = outer.body[:1] if ast.get_docstring(outer) is not None else []
    outer.body = docstring + ast.parse(f"return {call}").body
    outer.decorator_list = []
    return ast.unparse(outer)


def _moved_out(code: PythonCode, function: Function, outer: Function) -> str:
    """Under a new header, the body keeps its indentation, and so its comments and its strings."""
    outer.decorator_list = [
        m for m in outer.decorator_list if ast.unparse(m) not in ("staticmethod", "classmethod")
    ]
    if function.body[0].lineno == function.lineno:
        return ast.unparse(outer)
    outer.body = [ast.Pass()]
    body = code.lines[first_line(function.body[0]) - 1 : function.end_lineno]
    return "\n".join([ast.unparse(outer).removesuffix("\n    pass"), *body])
