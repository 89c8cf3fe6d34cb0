"""Tell mypy's complaints that are certain from those that it merely cannot rule out."""

import ast
import re
from functools import lru_cache, partial

from kilnfmt.check.checkers.complaints import (
    call_at,
    given_and_expected,
    involves_a_union,
    is_about_arity,
    is_clash,
    is_named,
    types_at_fault,
)
from kilnfmt.check.checkers.libraries import may_be_overridden
from kilnfmt.check.checkers.misuse import makes_helper_fail, rests_on_no_annotation
from kilnfmt.check.checkers.type_names import is_concrete, members
from kilnfmt.check.shadow import Diagnostic, ShadowFile
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import evident_type
from kilnfmt.languages.python.control_flow import (
    always_runs,
    call_of,
    first_reached,
    holds,
    is_handled,
    own_function,
    start_of,
    statement_of,
)
from kilnfmt.languages.python.models import may_be_a_model, model_of
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.signatures import Function, has_starred, values_passed

_NAMES_NO_TYPE = re.compile(r"Module .*attribute|Slice index|.*values? to unpack|Exception|.*Keywords must")
_ALWAYS = ("abstract", "import-not-found", "name-defined", "str-format", "unused-coroutine")
# These take just what their stubs say. Elsewhere a port may well be a string, or a name be bytes.
_STRICT = re.compile(
    r"\w+|(?:asyncio|base64|datetime|hashlib|hmac|json|math|os\.path|pathlib|random|re|textwrap|time"
    r"|urllib\.parse|yaml)\.[\w.]+"
)
_RAISED = ("TypeError", "AttributeError", "ImportError", "ModuleNotFoundError")


def is_certain(shadow: ShadowFile, node: ast.AST, said: Diagnostic) -> bool:
    """Whether the line raises when it is reached, or the entry point contradicts its own signature."""
    code = shadow.code
    call = call_at(code, node, said)
    if code.is_annotation(node) or _is_about_a_key(said) or _has_fallback(code, call.func if call else node):
        return False
    if said.code == "return-value":
        return is_clash(said) and _contradicts_its_signature(shadow, code.scope(node))
    if said.code == "assignment":
        return code.is_entry_point(statement_of(code, node)) and is_clash(said)  # One of its defaults.
    if is_handled(code, node, *_RAISED):
        return False
    if is_about_arity(said):
        return call is not None and _cannot_be_called_so(code, call, said)
    return said.code in _ALWAYS or _has_the_wrong_type(shadow, node, call, said)


def _is_about_a_key(said: Diagnostic) -> bool:
    return said.code == "dict-item" or (said.code == "index" and ' for "dict[' in said.message)


def _has_the_wrong_type(shadow: ShadowFile, node: ast.AST, call: ast.Call | None, said: Diagnostic) -> bool:
    code = shadow.code
    pair = given_and_expected(said)
    if (pair or said.code == "call-overload") and not _is_strict(code, call, said):
        return call is not None and _fails_in_a_helper(code, call, node, said)
    types = [pair[0]] if pair else types_at_fault(said)
    if involves_a_union(shadow, call or node, said, types):
        return _is_unchecked(shadow, node, said) and always_runs(code, node)
    if _may_be_ruled_out(shadow, node, types):
        return False
    if pair:
        return is_clash(said) or (pair[0] == "float" and "SupportsIndex" in pair[1])
    return _lacks_the_operation(shadow, node, said, types)


def _fails_in_a_helper(code: PythonCode, call: ast.Call, node: ast.AST, said: Diagnostic) -> bool:
    pair = given_and_expected(said)
    if pair is None or said.code != "arg-type" or not is_clash(said):
        return False
    return any(
        rests_on_no_annotation(code, argument, partial(is_entry_argument, code))
        and makes_helper_fail(code, call, argument, *pair)
        for argument in values_passed(call)
        if holds(argument, node)
    )


def is_entry_argument(code: PythonCode, name: ast.AST) -> bool:
    """Whether it names a parameter of the function that the host calls."""
    parameters = (binding for binding in code.visible_bindings(name) if isinstance(binding, ast.arg))
    return any(code.is_entry_point(code.home(each, each.arg)) for each in parameters)


def _may_be_ruled_out(shadow: ShadowFile, node: ast.AST, types: list[str]) -> bool:
    """A condition that mypy cannot follow may keep a None, or what one caller passes, from the line."""
    is_doubtful = "None" in types or shadow.code.scope(node) in shadow.typed_by_callers
    return is_doubtful and not always_runs(shadow.code, node)


def _lacks_the_operation(shadow: ShadowFile, node: ast.AST, said: Diagnostic, types: list[str]) -> bool:
    """Whether a value surely cannot be called, indexed or the like, or surely lacks the attribute."""
    code = shadow.code
    if said.message == "Module not callable":
        return code.dotted(node) is not None and call_of(code, node) is not None
    if may_be_overridden(code, said.message) or _may_be_one_member(code, node, said):
        return False
    if (
        said.message.startswith("Exception must")
        and len(code.visible_bindings(getattr(node, "exc", node))) > 1
    ):
        return False  # As after a loop of retries, whose last error starts as None.
    if not types:
        return _NAMES_NO_TYPE.match(said.message) is not None
    if said.code == "attr-defined":
        return _has_no_subclass(shadow, node, types[0])
    return all(is_concrete(type) or _is_plain_class(shadow, type) for type in types)


def _may_be_one_member(code: PythonCode, node: ast.AST, said: Diagnostic) -> bool:
    """Of a union that is called or unpacked, mypy names only the member that cannot be."""
    if not said.message.endswith(("not callable", "object is not iterable")):
        return False
    if said.message.startswith('"None"') or isinstance(code.parent(node), ast.Subscript):
        return True
    if not isinstance(node, ast.Name) or not call_of(code, node):
        return False
    is_argument = code.is_entry_point(code.scope(node)) and all(
        isinstance(b, ast.arg) for b in code.visible_bindings(node)
    )
    return not is_argument and not evident_type(code.resolved(node))


@lru_cache(maxsize=1)
def never_returns_what_it_says(shadow: ShadowFile, function: ast.AST | None) -> bool:
    """Working code often reports a failure in another form than its result, so one odd path is no proof."""
    lines = {said.place[0] for said in shadow.diagnostics if said.code == "return-value" and is_clash(said)}
    return isinstance(function, Function) and all(v.lineno in lines for v in shadow.code.returned(function))


def _contradicts_its_signature(shadow: ShadowFile, function: ast.AST | None) -> bool:
    """Of the entry point. If it hands on a helper's result, the helper's annotation may be the wrong one."""
    code = shadow.code
    if not (isinstance(function, Function) and code.is_entry_point(function)):
        return False
    for value in map(code.resolved, code.returned(function)):
        call = value.value if isinstance(value, ast.Await) else value
        helper = own_function(code, call.func) if isinstance(call, ast.Call) else None
        if helper and not all(evident_type(code.resolved(result)) for result in code.returned(helper)):
            return False
    return never_returns_what_it_says(shadow, function)


def _has_fallback(code: PythonCode, node: ast.AST) -> bool:
    """Whether it is an import with a fallback, such as None. mypy may see only the fallback."""
    return {isinstance(binding, ast.alias) for binding in code.visible_bindings(node)} == {True, False}


def _cannot_be_called_so(code: PythonCode, call: ast.Call, said: Diagnostic) -> bool:
    cls = _class_called(code, call)
    if cls is None or not (model_of(code, cls) or may_be_a_model(cls)):
        return is_named(code, call, said) and not has_starred(call)
    if missing := re.match(r'Missing named argument "(\w+)"', said.message):
        model = model_of(code, cls)
        return model is not None and model.requires(missing[1])
    return not said.message.startswith("Unexpected")  # pydantic ignores other keywords.


def _class_called(code: PythonCode, call: ast.Call) -> ast.ClassDef | None:
    """A class within another is reached as an attribute, as in `self.Settings()`."""
    classes = (node for node in code.bindings(bare_name(call.func)) if isinstance(node, ast.ClassDef))
    return next(classes, None)


def _is_strict(code: PythonCode, call: ast.Call | None, said: Diagnostic) -> bool:
    """Whether what is called is a built-in, a method of one, or a function that takes only what it says."""
    if holder := re.search(r'"\w+" of "(\w+)"', said.message):
        return is_concrete(holder[1]) and holder[1] not in ("Session", "Client", "AsyncClient")
    is_join = call is not None and getattr(call.func, "attr", "") == "join"
    return is_join or (call is not None and _STRICT.fullmatch(code.dotted(call.func) or "") is not None)


def _is_unchecked(shadow: ShadowFile, node: ast.AST, said: Diagnostic) -> bool:
    """Whether the value at fault really comes in each form, and is used where it stands or by its name."""
    code = shadow.code
    return any(_is_used_at(code, _first_use(code, value), node, said) for value in shadow.unchecked)


def _first_use(code: PythonCode, value: ast.expr) -> ast.expr:
    """If the value is a call that is only assigned to a name: the first use of that. Else the value."""
    match value, code.parent(value):
        case ast.Call(), ast.Assign([ast.Name(name), *_]):
            uses = code.uses(name)
            if uses and code.assigned_value(uses[0]) is value:
                return first_reached(code, uses)
    return value


def _is_used_at(code: PythonCode, use: ast.expr, node: ast.AST, said: Diagnostic) -> bool:
    """Whether the complaint, which mypy places at `node`, is about what is done with `use`."""
    operation = code.parent(use)
    match said.code, operation:
        case "operator", ast.BinOp() | ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()]):
            return any(above is operation for above, _ in code.ancestors(node))
        case "call-overload", ast.Call(function, [_]):
            return start_of(function) == start_of(node)
        case (
            "union-attr" | "index" | "arg-type",
            ast.Attribute() | ast.Subscript() | ast.Call() | ast.For() | ast.comprehension(),
        ):
            return start_of(use) == start_of(node)
    return False


def _has_no_subclass(shadow: ShadowFile, node: ast.AST, type: str) -> bool:
    code = shadow.code
    name = members(type)[0]
    if name == "type":
        return code.dotted(node) is not None or _is_plain_class(shadow, type[5:-1])
    if name == "Callable" and isinstance(node, ast.Name):
        return not any(getattr(binding, "decorator_list", None) for binding in code.visible_bindings(node))
    if name in ("dict", "list", "tuple"):
        # What is annotated as one of these is often a subclass with more to it, as a parsed feed is.
        is_promised = any(getattr(binding, "annotation", None) for binding in code.visible_bindings(node))
        return not _is_extended(code, name) and (code.is_entry_point(code.scope(node)) or not is_promised)
    return is_concrete(name) or _is_plain_class(shadow, name)


def _is_plain_class(shadow: ShadowFile, type: str) -> bool:
    """Whether it is a class of the host's, or one that this file defines and makes, and nothing extends."""
    code = shadow.code
    name = members(type)[0]
    may_gain_members = code.uses("setattr") or code.attributes("__dict__") or "extra" in code.source.text
    if may_gain_members or _is_extended(code, name):
        return False
    is_own = any(isinstance(node, ast.ClassDef) for node in code.bindings(name))
    is_made = any(
        call_of(code, use) or isinstance(code.parent(use), ast.Attribute) for use in code.uses(name)
    )
    return (is_own and is_made) or name in shadow.host_classes


def _is_extended(code: PythonCode, name: str) -> bool:
    return any(isinstance(code.parent(use), ast.ClassDef) for use in code.uses(name))
