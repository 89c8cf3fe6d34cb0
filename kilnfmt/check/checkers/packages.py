"""Weigh what mypy says of the use of an installed package.

Few packages were written for a type checker. So an error must follow from their definitions: a name that is
not there, or a call that does not fit. The plugin has already excused classes that make members at run time.
"""

import ast
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from kilnfmt.check.checkers.complaints import attribute_in, call_at, is_about_arity, missing_member
from kilnfmt.check.checkers.libraries import LIBRARIES
from kilnfmt.check.checkers.package_source import (
    Package,
    has_submodule,
    modules_along,
    packages_named,
    text_of,
)
from kilnfmt.check.checkers.programs.definitions import reached
from kilnfmt.check.context import RuleContext
from kilnfmt.check.local_modules import own_module_names
from kilnfmt.check.shadow import Diagnostic
from kilnfmt.core.finding import Severity
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import is_handled, statement_of
from kilnfmt.languages.python.guards import is_guarded
from kilnfmt.languages.python.imports import imports_in
from kilnfmt.languages.python.models import fields_in, may_be_a_model
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.signatures import has_starred
from kilnfmt.languages.python.standard import lifetimes

_MAKES_NAMES = re.compile(r"globals\(\)|sys\.modules|meta_path|__path__|__getattr__|exec\(|setattr\(")
_TEXT_FOR_OBJECT = re.compile(r'incompatible type "str"; expected "(\w+)"$')
_OWNER = re.compile(r'"(?:type\[)?(\w+)')
_CALLED = re.compile(r'(?:for|to|of)[a-z ]* "(\w+)"(?:;.*)?$')
# Each takes a name.
_MAY_BIND = r"""(?m)^[^#\n]*(?:import .*|def |class |global .*|["']|^\s*){}\b"""
_SET_FROM_OUTSIDE = r"""(?<!\bself)\.{0} *=(?!=)|setattr\(.*["']{0}"""

_Weigh = Callable[[], Severity | None]


def severity_with_packages(
    context: RuleContext, node: ast.AST, said: Diagnostic, otherwise: _Weigh
) -> Severity | None:
    """`otherwise` weighs a complaint that is not about an installed package."""
    weigh = _weigher(context, node, said) if context.settings.installed else None
    if weigh is None:
        return otherwise()
    code = context.code
    if code.caught(node) & _raised_by(code, node, said) or is_guarded(code, node) or code.is_annotation(node):
        return None
    severity = weigh()
    # In a program, a handler of every exception is the rule, and only turns the failure into a reply.
    return "warning" if severity and not context.module and is_handled(code, node) else severity


def _raised_by(code: PythonCode, node: ast.AST, said: Diagnostic) -> set[str]:
    if isinstance(statement_of(code, node), ast.Import | ast.ImportFrom):
        return {"ImportError", "ModuleNotFoundError"}
    return {"AttributeError" if said.code == "attr-defined" else "TypeError"}


def _weigher(context: RuleContext, node: ast.AST, said: Diagnostic) -> _Weigh | None:
    """None unless the complaint is about an installed package."""
    if absent := missing_member(context.code, said):
        module, name = absent
        if _is_installed(context, module, node):
            return partial(_of_absent_name, context, module, name)
    elif said.code == "attr-defined" and (attribute := attribute_in(context.code, node, said)):
        if owner := _defining(context, _OWNER.match(said.message)):
            return partial(_of_absent_member, context, attribute, *owner)
    elif is_about_arity(said) and (call := call_at(context.code, node, said)):
        return _weigher_of_call(context, call, said)
    elif wanted := _defining(context, _TEXT_FOR_OBJECT.search(said.message)):
        return partial(_of_text_for_object, *wanted)
    return None


def _weigher_of_call(context: RuleContext, call: ast.Call, said: Diagnostic) -> _Weigh | None:
    code = context.code
    if owner := _defining(context, _CALLED.search(said.message)):
        return partial(_of_call_to_class, code, call, said, *owner)
    # Of a method with no annotations, mypy does not name the class.
    made = code.resolved(getattr(call.func, "value", call))
    name = code.dotted(getattr(made, "func", call.func)) or ""
    return partial(_of_call, call) if _is_installed(context, name, call) else None


def _is_installed(context: RuleContext, name: str, node: ast.AST) -> bool:
    assert context.settings.installed
    return is_package(context, name, node) and bool(modules_along(context.settings.installed, name))


def is_package(context: RuleContext, module: str, node: ast.AST) -> bool:
    """Whether a dotted name can only mean a package, and one that kilnfmt does not bring."""
    top = module.partition(".")[0]
    if not top or top in lifetimes() or top in context.host_modules:
        return False
    if context.module:
        is_relative = getattr(statement_of(context.code, node), "level", 0)
        return not is_relative and top not in context.module.imports.roots
    return top not in LIBRARIES and top not in own_module_names(context.artifact, context.local_modules)


def _own_code(context: RuleContext) -> list[PythonCode]:
    return list(reached(context.module)) if context.module else [context.code]


def _imported_packages(context: RuleContext) -> list[Package]:
    assert context.settings.installed
    imports = (each for code in _own_code(context) for each in imports_in(code.source.text))
    names = [each.name for each in imports if not each.level and each.top not in lifetimes()]
    return packages_named(context.settings.installed, dict.fromkeys(names))


def _defining(context: RuleContext, named: re.Match[str] | None) -> tuple[str, list[Package]] | None:
    """A class's name, and the imported packages that have one so called: mypy does not say whose it is."""
    if named is None or not named[1].lstrip("_")[:1].isupper():
        return None
    name = named[1]
    if any(isinstance(node, ast.ClassDef) for code in _own_code(context) for node in code.bindings(name)):
        return None
    packages = [each for each in context.derived(_imported_packages) if each.classes(name)]
    return (name, packages) if packages else None


def _of_absent_name(context: RuleContext, module: str, name: str) -> Severity | None:
    installed = context.settings.installed
    assert installed
    along = modules_along(installed, module)
    found = along[-1]
    if found.name != module:
        name = module.split(".")[len(along)]
    if found.file is None or _may_be_added(context, name) or has_submodule(found, name):
        return None
    stub = text_of(Path(f"{found.file}i"))
    text = text_of(Path(found.file)) + stub
    if re.search(_MAY_BIND.format(name), text):
        return None
    makes_names = _MAKES_NAMES.search(text)
    if not makes_names and "import *" not in text:
        return "error"
    (package,) = packages_named(installed, [module])
    if package.is_compiled and not stub and re.search(r"import \*|globals\(", text):
        return None  # The name may come from the binary.
    return None if makes_names and package.has(name) else "warning"


def _of_absent_member(
    context: RuleContext, attribute: ast.Attribute, cls: str, packages: list[Package]
) -> Severity | None:
    name = attribute.attr
    if _may_be_added(context, name) or any(each.has(name, _SET_FROM_OUTSIDE) for each in packages):
        return None
    # mypy may have read a stub that lacks it.
    if any(each.defines([cls], name) for each in packages):
        return None
    if _may_be_of_a_subclass(context.code, attribute, cls, packages):
        return None
    # Such a model also has whatever fields a service sends.
    takes_extras = any(each.has("extra", r"{}\W+(?:\w+\.)*allow") for each in packages)
    return "warning" if takes_extras and _may_be_a_model(cls, packages) else "error"


def _may_be_added(context: RuleContext, name: str) -> bool:
    return name.startswith("_") or any(_gives(code, name) for code in _own_code(context))


def _gives(code: PythonCode, name: str) -> bool:
    """Whether the checked code sets such an attribute, or has it in a class of its own."""
    if code.attribute_stores(name):
        return True
    return any(isinstance(scope, ast.ClassDef) and scope.bases for scope in code.variables(name))


def _of_call_to_class(
    code: PythonCode, call: ast.Call, said: Diagnostic, cls: str, packages: list[Package]
) -> Severity | None:
    """Of the class itself, or of one of its methods."""
    if f' of "{cls}"' in said.message:
        method = call.func
        is_sure = isinstance(method, ast.Attribute) and not _may_be_of_a_subclass(code, method, cls, packages)
        return _of_call(call) if is_sure else "warning"
    if not _may_be_a_model(cls, packages):
        return _of_call(call)
    # A pydantic model has defaults and aliases that mypy misses, and mostly ignores other keywords.
    if keyword := re.match(r'Unexpected keyword argument "(\w+)"', said.message):
        is_alias = any(each.has(keyword[1], r"""alias.*["']{}""") for each in packages)
        return None if is_alias else "warning"
    return None if said.message.startswith("Missing named") else _of_call(call)


def _of_text_for_object(cls: str, packages: list[Package]) -> Severity | None:
    """A text mostly does for an enum, a URL or the like. It does not for a record."""
    is_record = all(fields_in(node) for each in packages for node in each.classes(cls))
    return "warning" if is_record else None


def _of_call(call: ast.Call) -> Severity:
    return "warning" if has_starred(call) else "error"


def _may_be_of_a_subclass(code: PythonCode, member: ast.Attribute, cls: str, packages: list[Package]) -> bool:
    """Whether the member's owner may be of a subclass that has its own such member."""
    made = code.resolved(member.value)
    is_exact = bare_name(getattr(made, "func", made)) == cls
    return not is_exact and any(each.may_add_in_subclass(cls, member.attr) for each in packages)


def _may_be_a_model(cls: str, packages: list[Package]) -> bool:
    return any(may_be_a_model(node) for each in packages for node in each.classes(cls))
