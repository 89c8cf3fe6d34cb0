"""Decide what mypy's complaints mean in a module of a program that works, and was never type-checked.

An annotation there is a hint that nothing enforces, and other modules may add to any object. So an error must
follow from the definitions themselves, or from the arguments that a host has validated.
"""

import ast
import re
from collections.abc import Callable
from functools import partial

from kilnfmt.check.checkers.complaints import attribute_in, call_at, is_about_arity
from kilnfmt.check.checkers.misuse import is_standard
from kilnfmt.check.checkers.programs.calls import is_bound_twice, of_own_call, own_callees
from kilnfmt.check.checkers.programs.definitions import (
    is_argument,
)
from kilnfmt.check.checkers.programs.members import (
    of_class_attribute,
    of_module_attribute,
    of_own_import,
    of_undefined_name,
    own_classes,
)
from kilnfmt.check.checkers.programs.types import of_a_type
from kilnfmt.check.program import Module
from kilnfmt.check.shadow import Diagnostic
from kilnfmt.core.finding import Severity
from kilnfmt.core.giving_up import watching
from kilnfmt.languages.python.control_flow import statement_of
from kilnfmt.languages.python.imports import ALWAYS_STANDARD, FoundModule


def severity_in_program(
    module: Module, node: ast.AST, said: Diagnostic, alone: Callable[[], Severity | None]
) -> Severity | None:
    """`alone` gives the severity that the complaint would have in a tool of one file."""
    code = module.code
    if said.code.startswith("import") or said.message.startswith('Module "'):
        return _of_an_import(module, statement_of(code, node), said, alone)
    if said.code == "name-defined":
        return of_undefined_name(module, node)
    if call := call_at(code, node, said):
        if is_bound_twice(module, call.func):
            return None
        if is_about_arity(said):
            return _of_a_call(module, call, said, alone)
    if said.code == "attr-defined" and (attribute := attribute_in(code, node, said)):
        return _of_an_attribute(module, attribute, said, partial(of_a_type, module, node, said, alone))
    return of_a_type(module, node, said, alone)


def _of_an_import(
    module: Module, statement: ast.stmt, said: Diagnostic, alone: Callable[[], Severity | None]
) -> Severity | None:
    if module.imports_own_code(statement):
        return of_own_import(module, statement, said)
    found = re.search(r'"(\w+)([."])', said.message)
    is_in_the_library = (
        found and found[1] in ALWAYS_STANDARD and (found[2] == "." or said.code == "attr-defined")
    )
    return alone() if is_in_the_library else None


def _of_a_call(
    module: Module, call: ast.Call, said: Diagnostic, alone: Callable[[], Severity | None]
) -> Severity | None:
    if callees := own_callees(module, call, said):
        return of_own_call(module, call, callees, said)
    with watching() as limits_passed:
        severity = alone()
    # What is called may only be declared to be a function or a method of the library's.
    is_sure = is_standard(module.code, call.func) or is_argument(module, getattr(call.func, "value", call))
    return severity if is_sure and not limits_passed else severity and "warning"


def _of_an_attribute(
    module: Module, attribute: ast.Attribute, said: Diagnostic, by_type: Callable[[], Severity | None]
) -> Severity | None:
    for owner in module.program.origins(module.code, attribute.value):
        if isinstance(owner, FoundModule):
            return of_module_attribute(module, attribute, owner)
    if classes := own_classes(module, said):
        return of_class_attribute(module, attribute, classes)
    return by_type()
