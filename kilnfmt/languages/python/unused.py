"""The parameters of a function that nothing reads."""

import ast
from collections.abc import Iterator, Sequence

from kilnfmt.core.graph import walk
from kilnfmt.languages.python.bindings import reaching_binding
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import are_too_many
from kilnfmt.languages.python.linking import Definition, Program
from kilnfmt.languages.python.signatures import Function, parameters_of


def unused_parameters(
    program: Program, code: PythonCode, function: Function, wrappers: Sequence[ast.expr]
) -> list[ast.arg]:
    """Those that neither it reads, nor one of the decorators that wrap it may."""
    if any(code.function_around(use) is function for use in (*code.uses("locals"), *code.uses("vars"))):
        return []
    unused = [each.node for each in parameters_of(function).values() if not _is_read(code, each.node)]
    if not unused:
        return []
    starts = [Definition(code, wrapper) for wrapper in wrappers]
    reached = walk(starts, lambda each: _definitions_used(program, *each), key=lambda each: each)
    # A decorator gets at an argument by its name, as a key or as a parameter of its own.
    parts = (part for _, node in reached if node is not function for part in ast.walk(node))
    named = {part.arg if isinstance(part, ast.arg) else string_in(part) for part in parts}
    return [parameter for parameter in unused if parameter.arg not in named]


def _is_read(code: PythonCode, parameter: ast.arg) -> bool:
    """To `del` it is to say that it is not needed."""
    bindings = code.variables(parameter.arg)[code.home(parameter, parameter.arg)]
    if are_too_many(bindings) or any(
        isinstance(code.parent(b), ast.AugAssign | ast.Delete) for b in bindings
    ):
        return True
    uses = (use for use in code.uses(parameter.arg) if code.visible_bindings(use) is bindings)
    return any(reaching_binding(code, use) in (parameter, None) for use in uses)


def _definitions_used(program: Program, code: PythonCode, node: ast.AST) -> Iterator[Definition]:
    for part in ast.walk(node):
        if isinstance(part, ast.Name | ast.Attribute):
            yield program.definition(code, part)
