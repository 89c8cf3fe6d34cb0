"""Of the complaints that are not certain, tell those that someone would act on.

Most only say that an annotation is loose, or that a None is ruled out in a way that mypy cannot follow.
"""

import ast
import re

from kilnfmt.check.checkers.complaints import (
    attribute_in,
    call_at,
    given_and_expected,
    involves_a_union,
    is_about_arity,
    is_clash,
)
from kilnfmt.check.checkers.misuse import IsArgument, is_standard, makes_helper_fail
from kilnfmt.check.checkers.type_names import members
from kilnfmt.check.shadow import Diagnostic, ShadowFile
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import call_of, first_reached, holds, start_of, statement_of
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.signatures import Function, values_passed

_TESTS = ast.If | ast.IfExp | ast.While | ast.Assert | ast.BoolOp | ast.UnaryOp | ast.comprehension


def is_worth_a_warning(shadow: ShadowFile, node: ast.AST, said: Diagnostic, is_argument: IsArgument) -> bool:
    code = shadow.code
    if is_about_arity(said):
        # A model has defaults, aliases and other sources of values that mypy misses.
        return not re.match(r'Missing named argument "\w+" for "_?[A-Z]', said.message)
    given, expected = given_and_expected(said) or ("", "")
    if given.startswith("Coroutine[") and "Coroutine" not in expected:
        return True  # An `await` is missing.
    match said.code:
        case "assignment" | "dict-item" | "list-item":
            return is_clash(said)
        case "return-value":
            is_bare = said.message == "Return value expected"
            return code.is_entry_point(code.scope(node)) and (is_bare or is_clash(said))
        case "return":
            return isinstance(node, Function) and _may_lack_a_return(code, node)
        case "truthy-function":
            return _is_never_called_there(code, node)
        case "str-bytes-safe":
            # A parameter that takes bytes mostly takes text too.
            return not any(isinstance(binding, ast.arg) for binding in code.visible_bindings(node))
        case "func-returns-value":
            is_named = said.message.startswith('"')  # Else it is a generic whose type was lost.
            return is_named and not isinstance(statement_of(code, node), ast.Return)
        case "arg-type" | "call-overload" | "type-var":
            return _is_a_wrong_argument(shadow, node, said, is_argument)
    return _is_a_wrong_use(shadow, node, said, is_argument)


def _is_a_wrong_use(shadow: ShadowFile, node: ast.AST, said: Diagnostic, is_argument: IsArgument) -> bool:
    """Of a value whose attribute is read, or that is an operand."""
    code = shadow.code
    types = re.findall(r'"([^"]+)"', said.message)
    value = getattr(attribute_in(code, node, said), "value", None) or _operand_at(code, node, said)
    if said.code == "union-attr" and not said.message.startswith('Item "None"'):
        is_own_result = _is_from_a_function(code, value) and _is_untested(shadow, value, is_argument)
        return is_own_result or value in shadow.unchecked or _fails_in_every_form(shadow, said, types[1])
    if any("None" in members(type) for type in types):
        return _is_only_about_none(said, types) and _is_untested(shadow, value, is_argument)
    return node in shadow.unchecked or not involves_a_union(shadow, node, said, types)


def _may_lack_a_return(code: PythonCode, function: Function) -> bool:
    """A helper that returns from a loop of retries is mostly right."""
    is_of_the_tool = code.is_entry_point(function) or bool(function.decorator_list)
    return is_of_the_tool or not code.returned(function)


def _is_never_called_there(code: PythonCode, name: ast.AST) -> bool:
    """Code tests a callback before it calls it, and a failed import leaves None in a function's place."""
    statement = statement_of(code, name)
    is_called = any(call_of(code, use) and holds(statement, use) for use in code.uses(bare_name(name)))
    return len(code.visible_bindings(name)) <= 1 and not is_called


def _is_a_wrong_argument(
    shadow: ShadowFile, node: ast.AST, said: Diagnostic, is_argument: IsArgument
) -> bool:
    code = shadow.code
    given, _ = given_and_expected(said) or ("", "")
    call = call_at(code, node, said)
    if call is None or code.dotted(call.func) == "getattr" or "Awaitable" in given or len(members(given)) > 2:
        return False
    if is_clash(said) or (given.startswith("Literal[") and "None" not in given):
        return node in shadow.unchecked or not involves_a_union(shadow, call, said, [])
    is_strict = is_standard(code, call.func) or re.search(r' of "(?:str|bytes)"', said.message) is not None
    if "None" not in said.message.partition("; expected")[0]:
        return is_strict and (node in shadow.unchecked or not involves_a_union(shadow, call, said, [given]))
    # Other functions mostly cope with more than their annotations say.
    return any(
        _is_untested(shadow, value, is_argument)
        and (is_strict or makes_helper_fail(code, call, value, "None", ""))
        for value in values_passed(call)
        if not given or holds(value, node)
    )


def _operand_at(code: PythonCode, node: ast.AST, said: Diagnostic) -> ast.AST:
    """mypy points at the start of an operation, whichever side is at fault."""
    for above, child in code.ancestors(node):
        if isinstance(above, ast.Compare) and "right operand" in said.message:
            return above.comparators[-1]
        if isinstance(above, ast.BinOp) and "Right operand" in said.note:
            return above.right
        if not isinstance(above, ast.Call | ast.Attribute | ast.Await) or start_of(above) != start_of(node):
            return child
    return node


def _is_from_a_function(code: PythonCode, value: ast.AST) -> bool:
    """The methods of libraries often declare unions of which a caller can only get one member."""
    result = code.resolved(value)
    call = result.value if isinstance(result, ast.Await) else result
    return isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not is_standard(code, call.func)


def _fails_in_every_form(shadow: ShadowFile, said: Diagnostic, union: str) -> bool:
    alike = [each for each in shadow.diagnostics if (each.place, each.code) == (said.place, said.code)]
    return said == alike[0] and len(alike) >= len(members(union))


def _is_only_about_none(said: Diagnostic, types: list[str]) -> bool:
    """A dict takes None for a key, and a wider union mostly stands for any JSON."""
    return "index type" not in said.message and all(len(members(type)) <= 2 for type in types)


def _is_untested(shadow: ShadowFile, value: ast.AST, is_argument: IsArgument) -> bool:
    """Whether it is the first use of a result or an argument that may be None, and that nothing tests."""
    code = shadow.code
    if value in shadow.unchecked:
        return True
    if not isinstance(value, ast.Name):
        return isinstance(value, ast.Call | ast.Await) and not _is_repeated_in_a_test(code, value)
    bindings = code.visible_bindings(value)
    if not bindings or code.owner(value) is code.module:
        return False  # A setting, which its user provides.
    earlier = [binding for binding in bindings if start_of(binding) < start_of(value)] or bindings
    if not all(_is_a_fresh_value(shadow, value, binding, is_argument) for binding in earlier):
        return False
    since = max(map(start_of, earlier))
    uses = [use for use in code.uses_of(bindings[0]) if start_of(use) > since]
    telling = [use for use in uses if use is value or not isinstance(code.parent(use), ast.FormattedValue)]
    return bool(telling) and first_reached(code, telling) is value


def _is_a_fresh_value(shadow: ShadowFile, name: ast.Name, binding: ast.AST, is_argument: IsArgument) -> bool:
    """A helper's parameter is often optional for other callers' sake, and a placeholder is filled in time."""
    if isinstance(binding, ast.arg):
        return is_argument(name) or shadow.code.scope(name) in shadow.typed_by_callers
    return isinstance(getattr(shadow.code.parent(binding), "value", None), ast.Call | ast.Await)


def _is_repeated_in_a_test(code: PythonCode, call: ast.AST) -> bool:
    """As in `if row.get("a"): row.get("a").strip()`, which mypy does not narrow."""
    text = ast.unparse(call)
    tests = (getattr(above, "test", above) for above, _ in code.ancestors(call) if isinstance(above, _TESTS))
    return any(ast.unparse(test).count(text) > holds(test, call) for test in tests)
