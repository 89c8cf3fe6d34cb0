"""Decide what each of mypy's complaints means for code that need not be annotated.

An error is a line that would raise, or an entry point that contradicts its own signature. What is likely a
mistake is a warning. The rest is dropped.
"""

import ast
import os
import re
import sys
import sysconfig
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial

from kilnfmt import limits
from kilnfmt.check.checkers.certainty import is_certain, is_entry_argument, never_returns_what_it_says
from kilnfmt.check.checkers.complaints import missing_member
from kilnfmt.check.checkers.doubts import is_worth_a_warning
from kilnfmt.check.checkers.libraries import LIBRARIES
from kilnfmt.check.checkers.packages import severity_with_packages
from kilnfmt.check.checkers.programs.certainty import severity_in_program
from kilnfmt.check.checkers.programs.definitions import is_argument
from kilnfmt.check.context import RuleContext
from kilnfmt.check.shadow import Diagnostic, ShadowFile
from kilnfmt.core.finding import Finding, Severity
from kilnfmt.core.places import at_code
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import is_none
from kilnfmt.languages.python.guards import is_guarded
from kilnfmt.languages.python.parsing import syntax_tree
from kilnfmt.languages.python.scopes import names_in
from kilnfmt.languages.python.standard import standard_modules, typeshed

_HINTS = {
    "abstract": "implement the missing methods",
    "arg-type": "convert the value, or correct the annotation",
    "assignment": "assign what the annotation says, or correct the annotation",
    "attr-defined": "check the spelling, and that the value has the type you expect",
    "call-arg": "match the call to the function's parameters",
    "call-overload": "check the types of the arguments",
    "import-not-found": "check the spelling, and that the module is in the repository or the package",
    "index": "check the types of the container and of the index",
    "name-defined": "define or import the name first",
    "operator": "convert one side, as with str() or int()",
    "return-value": "return what the annotation says, or correct the annotation",
    "str-format": "match the arguments to the format string",
    "type-var": "check the types of the arguments",
    "union-attr": "handle the other case first, as with `if value is None:`",
    "unused-coroutine": "add `await`",
}
_WARNINGS = {
    "comparison-overlap": "convert one side: as it is, the answer is always the same",
    "func-returns-value": "call it on its own, or use a form that gives a result, such as sorted()",
    "possibly-undefined": "give it a value on every path",
    "return": "return a value on every path",
    "str-bytes-safe": "decode the bytes first",
    "str-unpack": "to loop over a dict's pairs, use .items()",
    "truthy-function": "call it",
    "typeddict-item": "match the keys and values to the TypedDict",
    "typeddict-unknown-key": "match the keys to the TypedDict",
    "unused-awaitable": "add `await`",
}
# The messages under the catch-all code that stand for an exception at run time.
_RAISES = re.compile(
    r'not iterable|not callable|in "await"|in "async (?:for|with)"|values? to unpack|out of range'
    r"|is read-only|Exception (?:type )?must be|Too many positional|multiple values|Slice index must"
    r"|Argument after \*\*|Expected iterable as variadic|Keywords must be strings|Unpacking a string"
)
# What mypy widens mixed items to.
_WIDENED = re.compile(
    r'["\[ ]object["\],]|"(?:Sequence|Collection)\[|^Argument .* type "Iterable\[|"function"'
)
# An annotation that is no type, a property of a pydantic class, a relative import, and the result of a client
# that declares one type for its plain and its async form.
_IS_BEYOND_MYPY = re.compile(
    r'^(?:Value of type )?\w+\? |"Callable\[\[BaseModel\]|^Module "_kilnfmt_|"Awaitable\[[^"]*" (?:object|of)'
)
# The methods of containers take anything at run time.
_CONTAINER_METHODS = (
    "append|appendleft|add|insert|extend|update|setdefault|get|pop|count|index|remove|discard"
)
_CONTAINER_CALL = re.compile(
    rf'"(?:{_CONTAINER_METHODS}|__setitem__)" of "(?:list|dict|set|deque|Counter|\w*Mapping|Mutable\w+)"'
)
_ITEMS = re.compile(r"(?:comprehension|Generator) has incompatible|expression in dictionary comprehension")
_UNCALLED = re.compile(r'^(?:Value of type )?"(?:def |Callable\[)[^"]*"(?= is not indexable| has no attr)')
_BUILT_IN = re.compile(r'(?:Item )?"(?:None|str|int|float|bool|list|dict|tuple|set)\b')
_LOGGING = re.compile(r"\.(?:debug|info|warning|error|log|report_progress)\(")

# These hand on other packages' names, which their stubs do not list.
_PASSED_ON = ("requests.packages", "requests.compat", "requests.utils", "requests.urllib3", "pydantic.v1")


def type_errors(context: RuleContext) -> Iterator[Finding]:
    counts: Counter[tuple[str, Severity | None]] = Counter()
    for shadow in context.shadows:
        # Causes first: a faulty expression often gets a type that then fits nowhere.
        for diagnostic in sorted(shadow.diagnostics, key=lambda d: d.code in ("return-value", "assignment")):
            if counts[diagnostic.code, "error"] == limits.REPEATS:
                continue
            severity = _severity(context, shadow, diagnostic)
            counts[diagnostic.code, severity] += 1
            if severity and counts[diagnostic.code, severity] <= limits.REPEATS:
                yield _finding(context, shadow.code, diagnostic, severity)


def _finding(context: RuleContext, code: PythonCode, diagnostic: Diagnostic, severity: Severity) -> Finding:
    finding = at_code(context.artifact, code.source, diagnostic.place, *_wording(diagnostic))
    finding = finding._replace(rule=f"mypy:{diagnostic.code}", severity=severity)
    if diagnostic.code == "unused-coroutine" and _LOGGING.search(code.lines[diagnostic.place[0] - 1]):
        # The tool works all the same, and a server that does this mostly does it everywhere.
        message = "this message is never sent, since the call is not awaited"
        return finding._replace(message=message, severity="warning", is_general=True)
    return finding


def _wording(diagnostic: Diagnostic) -> tuple[str, str]:
    """The message and the hint."""
    message = diagnostic.message.replace("__tool__.", "")
    if _UNCALLED.match(message):
        return _UNCALLED.sub("A function", message), "call it first, with ()"
    if message.startswith("Unexpected keyword"):  # For an overloaded function, its code says less.
        return message, _HINTS["call-arg"]
    return message, (_HINTS | _WARNINGS).get(diagnostic.code, "make the value and the expected type agree")


def is_about_items(diagnostic: Diagnostic) -> bool:
    return diagnostic.code in ("list-item", "dict-item") or _ITEMS.search(diagnostic.message) is not None


def _severity(context: RuleContext, shadow: ShadowFile, diagnostic: Diagnostic) -> Severity | None:
    code = shadow.code
    line, column, _ = diagnostic.place
    if _is_harmless(code, diagnostic):
        return None
    node = code.node_at(line, column) or code.module
    of_own_code = partial(_severity_in_own_code, context, shadow, node, diagnostic)
    severity = severity_with_packages(context, node, diagnostic, of_own_code)
    if code.is_dormant(line):
        # It fails no call. A class is often brought in whole for the sake of one method.
        return "warning" if severity == "error" and not code.class_around(node) else None
    return severity


def _severity_in_own_code(
    context: RuleContext, shadow: ShadowFile, node: ast.AST, diagnostic: Diagnostic
) -> Severity | None:
    if _is_about_storing(diagnostic):
        if not _breaks_an_annotation(shadow.code, node, diagnostic):
            return None
    elif not _matters(context, shadow.code, diagnostic):
        return None
    if diagnostic.code == "possibly-undefined" and _may_be_undefined(shadow.code, node):
        return None
    alone = partial(_severity_if_reached, context, shadow, node, diagnostic)
    return severity_in_program(context.module, node, diagnostic, alone) if context.module else alone()


def _is_about_storing(diagnostic: Diagnostic) -> bool:
    return diagnostic.code == "assignment" or is_about_items(diagnostic)


def _severity_if_reached(
    context: RuleContext, shadow: ShadowFile, node: ast.AST, diagnostic: Diagnostic
) -> Severity | None:
    code = shadow.code
    if _may_have_attribute(code, node, diagnostic.message):
        return None
    if missing := missing_member(code, diagnostic):
        severity = _severity_of_absence(code, node, *missing)
        if severity != "error":
            return severity
    if diagnostic.code not in _WARNINGS and is_certain(shadow, node, diagnostic):
        return "error"
    if diagnostic.code == "return-value" and never_returns_what_it_says(shadow, code.scope(node)):
        return "warning"
    is_given = partial(is_argument, context.module) if context.module else partial(is_entry_argument, code)
    return "warning" if missing or is_worth_a_warning(shadow, node, diagnostic, is_given) else None


def _may_be_undefined(code: PythonCode, name: ast.AST) -> bool:
    """Whether a name that may be undefined is an optional import, or is read only after a failure."""
    imports = (binding for binding in code.visible_bindings(name) if isinstance(binding, ast.alias))
    is_imported = any(code.scope(each) is None or "ImportError" in code.caught(each) for each in imports)
    is_in_handler = any(isinstance(above, ast.ExceptHandler) for above, _ in code.ancestors(name))
    return is_imported or is_in_handler or bool(code.uses("locals"))


def _matters(context: RuleContext, code: PythonCode, diagnostic: Diagnostic) -> bool:
    if context.module and (diagnostic.code.startswith("import") or diagnostic.code == "name-defined"):
        return True  # It may be about the program's own modules.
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
    return diagnostic.code in _HINTS or diagnostic.code in _WARNINGS


def _is_known(context: RuleContext, module: str) -> bool:
    return module.partition(".")[0] in (
        *standard_modules(context.settings.python_version),
        *LIBRARIES,
        *context.host_modules,
    )


def _is_harmless(code: PythonCode, diagnostic: Diagnostic) -> bool:
    message = diagnostic.message
    # What a call expects may well be `object`; only what mypy thinks it was given matters.
    given = re.sub(r'"(?:def |Callable\[|overloaded)[^"]*"', "", message.partition("; expected")[0])
    if _WIDENED.search(given) or "invariant" in diagnostic.note:
        return True
    if 'type "*' in message or (_CONTAINER_CALL.search(message) and diagnostic.code != "call-arg"):
        return True
    return _IS_BEYOND_MYPY.search(message) is not None or _is_about_a_made_class(code, message)


def _may_have_attribute(code: PythonCode, node: ast.AST, message: str) -> bool:
    """The stubs leave out private names, and code may add attributes or get them from a subclass."""
    attribute = re.search(r'(\w*)\W* has no attribute "(\w+)"', message)
    if attribute is None or _BUILT_IN.match(message):
        return False
    owner, name = attribute.groups()
    is_defined_here = any(isinstance(binding, ast.ClassDef) for binding in code.bindings(owner))
    is_private = re.fullmatch(r"_\w*[^_]", name) is not None and not is_defined_here
    is_stored = bool(code.attribute_stores(name))
    is_inherited = getattr(node, "id", None) in ("self", "cls") and bool(code.bindings(name))
    return is_private or is_stored or is_inherited


def _is_about_a_made_class(code: PythonCode, message: str) -> bool:
    """Whether it names a class whose decorator or metaclass, unknown to mypy, may write its methods."""
    names = re.findall(r'"(?:type\[)?(\w+)', message)
    for node in code.nodes(ast.ClassDef):
        if node.name not in names:
            continue
        has_metaclass = any(keyword.arg == "metaclass" for keyword in node.keywords)
        if has_metaclass or not all(mark.endswith("dataclass") for mark in code.decorators(node)):
            return True
    return False


def _breaks_an_annotation(code: PythonCode, node: ast.AST, diagnostic: Diagnostic) -> bool:
    """Whether the type that a value does not fit was declared, rather than inferred."""
    for above, child in code.ancestors(node):
        if isinstance(above, ast.Call) and is_about_items(diagnostic) and child is not above.func:
            return not re.fullmatch(_CONTAINER_METHODS, getattr(above.func, "attr", ""))
        if isinstance(above, ast.BinOp) and is_about_items(diagnostic):
            return False
        if isinstance(above, ast.AnnAssign):
            return not is_none(above.value)
        if isinstance(above, ast.Assign):
            return diagnostic.code == "assignment" and _is_declared(code, above.targets[0])
        if isinstance(above, ast.Return):
            return getattr(code.scope(above), "returns", None) is not None
        if isinstance(above, ast.arguments | ast.stmt):
            return isinstance(above, ast.arguments)
    return False


def _is_declared(code: PythonCode, variable: ast.expr) -> bool:
    """mypy goes on taking it for what was declared, so it misses the uses that now fail."""
    return any(isinstance(code.parent(binding), ast.AnnAssign) for binding in code.visible_bindings(variable))


def _severity_of_absence(code: PythonCode, node: ast.AST, module: str, name: str) -> Severity | None:
    """Stubs leave out what is private, undocumented, only imported, or for another platform."""
    if name.startswith("_") or f"{module}.{name}".startswith(_PASSED_ON):
        return None
    if is_guarded(code, node):
        return None
    if module.partition(".")[0] in LIBRARIES:
        return "warning" if name in sys.stdlib_module_names or "." in module else "error"
    if module and not _is_standard_somewhere(module, name):
        return "error"
    return None if re.search(r"os\.name|platform|hasattr", code.source.text) else "warning"


def _is_standard_somewhere(module: str, name: str) -> bool:
    """Whether a standard module has this member or submodule on some platform, or has it undocumented."""
    for root, suffix in ((typeshed(), ".pyi"), (sysconfig.get_path("stdlib"), ".py")):
        path = os.path.join(root, *module.split("."))
        if any(os.path.exists(os.path.join(path, name + end)) for end in (suffix, f"/__init__{suffix}")):
            return True
        if any(name in _names(file) for file in (path + suffix, os.path.join(path, f"__init__{suffix}"))):
            return True
    return False


@cache
def _names(path: str) -> frozenset[str]:
    try:
        with open(path, encoding="utf-8") as stream:
            return frozenset(names_in(syntax_tree(stream.read()).body))
    except (OSError, SyntaxError, ValueError):
        return frozenset()
