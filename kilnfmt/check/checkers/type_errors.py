"""Decide what each of mypy's complaints means for code that need not be annotated.

An error is a line that would raise, or an annotation that its own code contradicts. What only offends
a type that mypy itself inferred is dropped.
"""

import ast
import re
import sys
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.shadow import Diagnostic
from kilnfmt.core.finding import Finding, Severity
from kilnfmt.core.places import at_code
from kilnfmt.languages.python.code import PythonCode

_ERRORS = {
    "abstract": "implement the missing methods",
    "arg-type": "convert the value, or correct the annotation",
    "assignment": "assign what the annotation says, or correct the annotation",
    "attr-defined": "check the spelling, and that the value has the type you expect",
    "call-arg": "match the call to the function's parameters",
    "call-overload": "check the types of the arguments",
    "index": "check the types of the container and of the index",
    "name-defined": "define or import the name first",
    "operator": "convert one side, as with str() or int()",
    "return-value": "return what the annotation says, or correct the annotation",
    "str-format": "match the arguments to the format string",
    "type-var": "check the types of the arguments",
    "typeddict-item": "match the keys and values to the TypedDict",
    "union-attr": "handle the other case first, as with `if value is None:`",
    "unused-coroutine": "add `await`",
}
_WARNINGS = frozenset({"return", "valid-type", "str-bytes-safe", "override", "typeddict-unknown-key"})
# The messages under the catch-all code that stand for an exception at run time.
_RAISES = re.compile(
    r'not iterable|not callable|in "await"|in "async (?:for|with)"|values? to unpack|out of range'
    r"|is read-only|Exception (?:type )?must be|Too many positional|multiple values|Slice index must"
    r"|Argument after \*\*|Expected iterable as variadic|Keywords must be strings"
)
# What mypy widens mixed items to.
_WIDENED = re.compile(
    r'["\[ ]object["\],]|"(?:Sequence|Collection)\[|^Argument .* type "Iterable\[|"function"'
)
# The methods of containers take anything at run time.
_CONTAINER_METHODS = (
    "append|appendleft|add|insert|extend|update|setdefault|get|pop|count|index|remove|discard"
)
_CONTAINER_CALL = re.compile(
    rf'"(?:{_CONTAINER_METHODS}|__setitem__)" of "(?:list|dict|set|deque|Counter|\w*Mapping|Mutable\w+)"'
)
_ITEMS = re.compile(r"(?:comprehension|Generator) has incompatible|expression in dictionary comprehension")
_BUILT_IN = re.compile(r'(?:Item )?"(?:None|str|int|float|bool|list|dict|tuple|set)\b')
_EXPECTED = {"AttributeError", "TypeError", "ImportError", "ModuleNotFoundError"}


def type_errors(context: RuleContext) -> Iterator[Finding]:
    for shadow in context.shadows:
        # Causes first: a faulty expression often gets a type that then fits nowhere.
        for diagnostic in sorted(shadow.diagnostics, key=lambda d: d.code in ("return-value", "assignment")):
            if severity := _severity(context, shadow.code, diagnostic):
                hint = _ERRORS.get(diagnostic.code, "make the value and the expected type agree")
                message = diagnostic.message.replace("__tool__.", "")
                finding = at_code(context.artifact, shadow.code.source, diagnostic.place, message, hint)
                yield finding._replace(rule=f"mypy:{diagnostic.code}", severity=severity)


def is_about_items(diagnostic: Diagnostic) -> bool:
    return diagnostic.code in ("list-item", "dict-item") or _ITEMS.search(diagnostic.message) is not None


def _severity(context: RuleContext, code: PythonCode, diagnostic: Diagnostic) -> Severity | None:
    line, column, _ = diagnostic.place
    is_stored = diagnostic.code == "assignment" or is_about_items(diagnostic)
    if not (is_stored or _matters(context, code, diagnostic)) or code.is_dormant(line):
        return None
    node = code.node_at(line, column) or code.module
    if _is_harmless(code, node, diagnostic) or (is_stored and not _breaks_a_promise(code, node, diagnostic)):
        return None
    is_style = diagnostic.code in _WARNINGS or diagnostic.message == "Return value expected"
    if is_style or code.is_annotation(node) or code.caught(node) & _EXPECTED:
        return "warning"
    return "warning" if _may_know_better(code, node, diagnostic) else "error"


def _matters(context: RuleContext, code: PythonCode, diagnostic: Diagnostic) -> bool:
    if diagnostic.code.startswith("import"):
        # Only a submodule that the standard library or the host lacks is certain to be missing.
        module = re.search(r'module named "(\w+)\.', diagnostic.message)
        return module is not None and _is_known(context, module[1])
    if diagnostic.code == "name-defined":
        # Ruff reports these, unless there is a star import. mypy sees through the modules that it knows.
        stars = [getattr(code.parent(alias), "module", None) or "" for alias in code.bindings("*")]
        return bool(stars) and all(_is_known(context, module) for module in stars)
    if diagnostic.code == "misc":
        return _RAISES.search(diagnostic.message) is not None
    return diagnostic.code in _ERRORS or diagnostic.code in _WARNINGS


def _is_known(context: RuleContext, module: str) -> bool:
    provided = context.derived(context.dialect.stubs) if context.dialect.stubs else {}
    return module.partition(".")[0] in (*sys.stdlib_module_names, *provided)


def _is_harmless(code: PythonCode, node: ast.AST, diagnostic: Diagnostic) -> bool:
    message = diagnostic.message
    # What a call expects may well be `object`; only what mypy thinks it was given matters.
    if _WIDENED.search(message.partition("; expected")[0]) or "invariant" in diagnostic.note:
        return True
    if 'type "*' in message or (_CONTAINER_CALL.search(message) and diagnostic.code != "call-arg"):
        return True
    attribute = re.search(r'has no attribute "(\w+)"', message)
    if attribute is None or _BUILT_IN.match(message):
        return False
    # The stubs leave out private names, and code may add attributes or get them from a subclass.
    stores = (a.attr for a in code.nodes(ast.Attribute) if isinstance(a.ctx, ast.Store))
    is_own = getattr(node, "id", None) in ("self", "cls") and bool(code.bindings(attribute[1]))
    tests = (above.test for above, _ in code.ancestors(node) if isinstance(above, ast.If | ast.IfExp))
    is_guarded = any(re.search(r"os\.name|platform", ast.unparse(test)) for test in tests)
    return attribute[1].startswith("_") or attribute[1] in stores or is_own or is_guarded


def _breaks_a_promise(code: PythonCode, node: ast.AST, diagnostic: Diagnostic) -> bool:
    """Whether the type that a value does not fit was declared, rather than inferred."""
    for above, child in code.ancestors(node):
        if isinstance(above, ast.Call) and is_about_items(diagnostic) and child is not above.func:
            return not re.fullmatch(_CONTAINER_METHODS, getattr(above.func, "attr", ""))
        if isinstance(above, ast.BinOp) and is_about_items(diagnostic):
            return False
        if isinstance(above, ast.AnnAssign):
            return not (isinstance(above.value, ast.Constant) and above.value.value is None)
        if isinstance(above, ast.Return):
            return getattr(code.scope(above), "returns", None) is not None
        if isinstance(above, ast.arguments | ast.stmt):
            return isinstance(above, ast.arguments)
    return False


def _may_know_better(code: PythonCode, node: ast.AST, diagnostic: Diagnostic) -> bool:
    """Whether only one member of a union fails, and the code may well have ruled that one out."""
    said = f"{diagnostic.message.partition('; expected')[0]} {diagnostic.note}"
    if re.search(r'"(?:Any \| None|None \| Any)"', said):
        return True  # As from `data.get("key")`, where the author knows the data and mypy does not.
    is_conditional = any(isinstance(above, ast.If | ast.IfExp) for above, _ in code.ancestors(node))
    if " | " not in said or not is_conditional:
        return False
    # A variable that is set on several paths, and used under a condition that may select one of them.
    names = (name for name in ast.walk(code.parent(node) or node) if isinstance(name, ast.Name))
    return any(len(code.visible_bindings(name)) > 1 for name in names)
