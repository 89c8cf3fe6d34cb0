"""Whether a call really does not fit the program's own function or class."""

import ast
import re

from kilnfmt.check.checkers.misuse import is_standard
from kilnfmt.check.checkers.programs.definitions import (
    is_as_written,
    is_made_here,
    named,
)
from kilnfmt.check.program import Module
from kilnfmt.check.shadow import Diagnostic
from kilnfmt.core.finding import Severity
from kilnfmt.languages.python.guards import is_guarded
from kilnfmt.languages.python.linking import Definition
from kilnfmt.languages.python.models import may_be_a_model
from kilnfmt.languages.python.signatures import has_starred


def is_bound_twice(module: Module, called: ast.expr) -> bool:
    """mypy goes by the first definition or import of a name, and Python by the last that ran."""
    origins = set(module.program.origins(module.code, called))
    return len(origins) > 1 or len(module.program.bindings(module.code, called)) > 1


def own_callees(module: Module, call: ast.Call, said: Diagnostic) -> list[Definition]:
    """The program's functions and classes that the call may be of."""
    names = re.findall(r'(?:for |call to |^)"(\w+)"', said.message)
    callees = named(module, names[-1]) if names else []
    defined = module.program.definition(module.code, call.func)
    if defined in callees:
        return [defined]
    if owner := re.search(r' of "(\w+)"', said.message):
        methods = [each for each in callees if getattr(each.code.scope(each.node), "name", "") == owner[1]]
        # Any other object may be of a subclass, whose method takes more.
        if not methods or is_made_here(module, getattr(call.func, "value", call.func)):
            return methods
    return [] if is_standard(module.code, call.func) else callees


def of_own_call(
    module: Module, call: ast.Call, callees: list[Definition], said: Diagnostic
) -> Severity | None:
    code = module.code
    for each in (each for callee in callees for each in module.program.lineage(callee)):
        if not is_as_written(each) or _has_unknown_first_base(module, each):
            return None
    if any(_may_be_a_model_of_a_package(module, callee) for callee in callees):
        return None if said.message.startswith("Missing named") else "warning"
    is_expected = "TypeError" in code.caught(call) or is_guarded(code, call)
    return "warning" if len(callees) > 1 or has_starred(call) or is_expected else "error"


def _may_be_a_model_of_a_package(module: Module, callee: Definition) -> bool:
    lineage = module.program.lineage(callee)
    return all(isinstance(node, ast.ClassDef) and may_be_a_model(node) for _, node in lineage)


def _has_unknown_first_base(module: Module, definition: Definition) -> bool:
    """Of several bases, one that mypy does not know may have the `__init__` that counts."""
    code, node = definition
    earlier = (module.program.definition(code, base) for base in getattr(node, "bases", [])[:-1])
    return not all(isinstance(base.node, ast.ClassDef) or is_standard(*base) for base in earlier)
