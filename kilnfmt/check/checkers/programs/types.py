"""Whether a complaint about a value's type rests on more than an annotation."""

import ast
import re
from collections.abc import Callable
from functools import partial

from kilnfmt.check.checkers.complaints import attribute_in, call_at
from kilnfmt.check.checkers.misuse import rests_on_no_annotation
from kilnfmt.check.checkers.programs.definitions import (
    is_argument,
    own_maker,
)
from kilnfmt.check.program import Module
from kilnfmt.check.shadow import Diagnostic
from kilnfmt.core.finding import Severity
from kilnfmt.core.giving_up import watching
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import statement_of

# These only say that an annotation is not quite right.
_ABOUT_ANNOTATIONS = ("assignment", "dict-item", "list-item", "type-var")
# Seldom right, and so worth a line only where the model calls.
_ONLY_IN_TOOLS = re.compile(r"comparison-overlap|possibly-undefined|return.*|str-bytes-safe|typeddict-.*")


def of_a_type(
    module: Module, node: ast.AST, said: Diagnostic, alone: Callable[[], Severity | None]
) -> Severity | None:
    if _is_not_worth_a_line(module, node, said):
        return None
    # A long module may be past what is followed. The line was still checked, so that is only a doubt.
    with watching() as limits_passed:
        severity = alone()
    if severity == "error":
        return "error" if not limits_passed and _rests_on_no_annotation(module, node, said) else "warning"
    return severity


def _is_not_worth_a_line(module: Module, node: ast.AST, said: Diagnostic) -> bool:
    is_rebound = said.code == "assignment" and isinstance(statement_of(module.code, node), ast.Assign)
    if is_rebound or '"Coroutine[' in said.message:
        return False
    if said.message.startswith("Incompatible default"):
        return not module.is_in_a_part(said.place[0])
    is_no_type = "?[" in said.message
    if said.code in _ABOUT_ANNOTATIONS or is_no_type or "comprehension" in said.message:
        return True
    return _ONLY_IN_TOOLS.fullmatch(said.code) is not None and not module.is_in_a_part(said.place[0])


def _rests_on_no_annotation(module: Module, node: ast.AST, said: Diagnostic) -> bool:
    """Whether the values at fault come only from literals, the standard library and a tool's arguments."""
    if said.code == "unused-coroutine" or re.match(r'Module|[^"]*"Coroutine\[', said.message):
        return True
    code = module.code
    if 'in "await"' in said.message:
        function = own_maker(module, node)
        return isinstance(function, ast.FunctionDef) and not function.decorator_list
    return rests_on_no_annotation(code, _faulty_expression(code, node, said), partial(is_argument, module))


def _faulty_expression(code: PythonCode, node: ast.AST, said: Diagnostic) -> ast.AST:
    if said.code in ("attr-defined", "union-attr"):
        return attribute_in(code, node, said) or node
    if call := call_at(code, node, said):
        return call
    operations = ast.BinOp | ast.Compare | ast.Subscript | ast.UnaryOp | ast.AugAssign
    for above, child in code.ancestors(node):
        if isinstance(above, operations):
            return above
        if not isinstance(above, ast.expr):
            return child
    return node
