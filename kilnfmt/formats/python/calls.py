"""What a piece of a program runs: the functions that it calls, and the modules that it imports."""

import ast
from collections.abc import Iterable, Iterator

from kilnfmt.core.graph import walk
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.linking import Definition, Program
from kilnfmt.languages.python.references import function_called
from kilnfmt.languages.python.scopes import own_nodes
from kilnfmt.languages.python.signatures import Function

# Each calls the function that it is given.
_RUNNERS = ("to_thread", "run_sync", "run_in_executor", "submit")


def calls_in(statements: Iterable[ast.stmt]) -> list[ast.Call]:
    """Less those in the functions and classes that they define."""
    return [node for node in own_nodes(*statements) if isinstance(node, ast.Call)]


def callees(program: Program, code: PythonCode, call: ast.Call) -> Iterator[Definition]:
    """The program's own functions that a call is known to run."""
    handed_over = call.args[:2] if getattr(call.func, "attr", "") in _RUNNERS else []
    for named in (call.func, *handed_over):
        if called := function_called(program, code, named):
            yield called


def calls_near(
    program: Program, function: Definition, steps: int
) -> Iterator[tuple[int, PythonCode, ast.Call]]:
    """Those of a function and of what it calls within so many steps, nearest first, each with its step."""
    seen = {function}
    level = [function]
    for step in range(steps + 1):
        for code, node in level:
            yield from ((step, code, call) for call in program.derived(_own_calls, node))
        if step < steps:
            called = dict.fromkeys(callee for each in level for callee in program.derived(_called_by, each))
            level = [callee for callee in called if callee not in seen]
            seen.update(level)


def _own_calls(_: Program, function: Function) -> list[ast.Call]:
    return calls_in(function.body)


def _called_by(program: Program, function: Definition) -> list[Definition]:
    calls = program.derived(_own_calls, function.node)
    return [callee for call in calls for callee in callees(program, function.code, call)]


def loaded_with(program: Program, starts: Iterable[PythonCode]) -> list[PythonCode]:
    """These modules, and those that importing them is sure to import."""
    return list(walk(starts, lambda code: program.derived(_imported_by, code)))


def _imported_by(program: Program, code: PythonCode) -> list[PythonCode]:
    wanted = [each for statement in code.module.body for each in _named_by(statement)]
    found = (module for level, name in wanted for module in program.find(code.source.path, level, name))
    return [program.module(module.file) for module in found if module.file and module.file.endswith(".py")]


def _named_by(statement: ast.stmt) -> list[tuple[int, str]]:
    """The modules that an import may mean, each with its number of leading dots."""
    if isinstance(statement, ast.Import):
        return [(0, alias.name) for alias in statement.names]
    if not isinstance(statement, ast.ImportFrom):
        return []
    package = statement.module or ""
    names = (f"{package}.{alias.name}".lstrip(".") for alias in statement.names)
    return [(statement.level, name) for name in (package, *names)]
