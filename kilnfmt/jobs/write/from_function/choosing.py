"""Find the function that the user means, and bring it to the top level, where a tool's must stand."""

import ast
import copy

from kilnfmt.core.wording import first_few
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.write.from_function.frameworks import framework_of, is_frameworks
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.edits import first_line
from kilnfmt.languages.python.rewriting import unused_name
from kilnfmt.languages.python.signatures import Function, call_fault, definitions, parameters_of


def choose(code: PythonCode, chosen: str | None, wanted: str | None) -> Function:
    """`chosen` may be CLASS.METHOD. `wanted` is only a hint."""
    functions = {node.name: node for node in code.module.body if isinstance(node, Function)}
    inner = {
        f"{holder.name}.{node.name}": node
        for holder in code.module.body
        if isinstance(holder, ast.ClassDef | Function)
        for node in holder.body
        if isinstance(node, Function)
    }
    every = {node.name: node for node in inner.values()} | inner | functions
    tools = [
        name
        for name, node in (functions | inner).items()
        if any(is_frameworks(code, mark) for mark in node.decorator_list)
    ]
    public = [name for name in functions if not name.startswith("_")] or list(functions)
    public = [name for name in public if name != "main"] or public
    # A function that another one uses is a helper.
    owners = {name: {code.scope(use) for use in code.uses(name)} - {functions[name]} for name in public}
    users = {functions[name] for name in public}
    likely = tools or [name for name in public if users.isdisjoint(owners[name])]
    likely = likely or public or [name for name in inner if "._" not in name or name.endswith("._run")]
    for name in (
        [chosen] if chosen else [wanted, *["run"] * ("run" in functions), *likely[: len(likely) == 1]]
    ):
        if name is not None and name in every:
            return every[name]
    path = code.source.path
    if not likely:
        raise KilnfmtError(f"{path} defines no function at its top level", "give a file that does")
    problem = f"has no function `{chosen}`" if chosen else "has several functions"
    listed = first_few(tools or public or likely, 30)
    raise KilnfmtError(f"{path} {problem}; it has {listed}", f"choose one: --from {path}:{likely[0]}")


def at_top_level(code: PythonCode, function: Function) -> tuple[str, str]:
    """The file's text with a top-level function that does what `function` does, and that one's name."""
    holder, text = code.scope(function), "\n".join(code.lines)
    if not isinstance(holder, ast.ClassDef | Function):
        return text, function.name
    place, outer = f"{code.source.path}:{function.lineno}", copy.deepcopy(function)
    outer.name = unused_name(f"{function.name}_tool", text)
    # Under a framework's decorator, a class is often a mere namespace for plain functions.
    first = [parameter.arg for parameter in function.args.args[:1]]
    is_bound = isinstance(holder, ast.ClassDef) and first in (["self"], ["cls"])
    outer.args.args = outer.args.args[is_bound:]
    own = function.args.args[0] if is_bound else None
    uses = [
        node for node in ast.walk(function) if isinstance(node, ast.Name) and node.lineno >= function.lineno
    ]
    if isinstance(holder, ast.ClassDef) and any(own in code.visible_bindings(use) for use in uses):
        _require_makeable(code, holder, place)
        return f"{text}\n\n\n{_calling(holder, function, outer)}\n", outer.name
    for use in (use for use in uses if code.owner(use) is holder):
        message = f"{place}: `{function.name}` needs `{use.id}`, which exists only inside `{holder.name}`"
        raise KilnfmtError(message, "move both to the top level")
    return f"{text}\n\n\n{_moved_out(code, function, outer)}\n", outer.name


def _require_makeable(code: PythonCode, holder: ast.ClassDef, place: str) -> None:
    hint = "write a plain function that does its work"
    for base in (base for base in holder.bases if framework_of(code, base)):
        raise KilnfmtError(f"{place}: it uses `self`, whose class comes from `{ast.unparse(base)}`", hint)
    for fault in filter(None, (call_fault(init, 1) for init in definitions(holder, "__init__"))):
        raise KilnfmtError(f"{place}: it uses `self`, and `{holder.name}()` {fault}", hint)


def _calling(holder: ast.ClassDef, method: Function, outer: Function) -> str:
    passed = [f"{name}={name}" for name in parameters_of(outer)]
    passed += [f"**{outer.args.kwarg.arg}"] if outer.args.kwarg else []
    wait = "await " * isinstance(method, ast.AsyncFunctionDef)
    call = ast.parse(f"return {wait}{holder.name}().{method.name}({', '.join(passed)})").body
    outer.body, outer.decorator_list = [*outer.body[: ast.get_docstring(outer) is not None], *call], []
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
