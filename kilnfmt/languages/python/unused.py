"""The parameters of a function that nothing reads."""

import ast
import re
from collections.abc import Sequence

from kilnfmt.languages.python.bindings import reaching_binding
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import are_too_many
from kilnfmt.languages.python.linking import Definition, Program
from kilnfmt.languages.python.signatures import Function, parameters_of

# Some clients refuse a tool with no parameter.
_PLACEHOLDER = re.compile(r"_\w*|unused|dummy|random_string|args")


def unused_parameters(
    program: Program, code: PythonCode, function: Function, wrappers: Sequence[ast.expr]
) -> list[ast.arg]:
    """Those that neither it reads, nor one of the decorators that wrap it may."""
    if any(code.function_around(use) is function for use in (*code.uses("locals"), *code.uses("vars"))):
        return []
    parameters = [each.node for each in parameters_of(function).values()]
    unused = [each for each in parameters if not _is_read(code, each)]
    # With none of several read, the function only declares what a decorator hands elsewhere.
    if not unused or (wrappers and len(unused) == len(parameters) > 1):
        return []
    # One that is only told a name, as in `@validated("id")`, checks that argument and hands it on.
    named = names_in_decorators(program, code, [getattr(each, "func", each) for each in wrappers])
    return [each for each in unused if each.arg not in named and not _PLACEHOLDER.fullmatch(each.arg)]


def names_in_decorators(program: Program, code: PythonCode, wrappers: Sequence[ast.expr]) -> set[str | None]:
    """The arguments that they may get at: as a key, or as a parameter of their own."""
    reached = {Definition(code, wrapper) for wrapper in wrappers}
    names: set[str | None] = set()
    for _ in range(2):  # To the decorators, and then to their helpers and constants.
        names |= {part.arg for _, node in reached for part in ast.walk(node) if isinstance(part, ast.arg)}
        reached |= {used for each in reached for used in program.derived(_definitions_used, each)}
    return names | {string_in(part) for _, node in reached for part in ast.walk(node)}


def _is_read(code: PythonCode, parameter: ast.arg) -> bool:
    """To `del` it is to say that it is not needed."""
    bindings = code.variables(parameter.arg)[code.home(parameter, parameter.arg)]
    statements = map(code.parent, bindings)
    if are_too_many(bindings) or any(isinstance(each, ast.AugAssign | ast.Delete) for each in statements):
        return True
    uses = (use for use in code.uses(parameter.arg) if code.visible_bindings(use) is bindings)
    return any(reaching_binding(code, use) in (parameter, None) for use in uses)


def _definitions_used(program: Program, user: Definition) -> list[Definition]:
    names = (part for part in ast.walk(user.node) if isinstance(part, ast.Name | ast.Attribute))
    return [program.definition(user.code, name) for name in names]
