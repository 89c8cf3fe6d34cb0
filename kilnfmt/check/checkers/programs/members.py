"""Whether a module or a class of the program's really lacks a name."""

import ast
import re

from kilnfmt.check.checkers.programs.definitions import (
    is_argument,
    is_as_written,
    is_made_here,
    named,
    own_maker,
    reached,
)
from kilnfmt.check.program import Module
from kilnfmt.check.shadow import Diagnostic
from kilnfmt.core.finding import Severity
from kilnfmt.core.graph import walk
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import holds
from kilnfmt.languages.python.guards import is_guarded
from kilnfmt.languages.python.imports import ALWAYS_STANDARD, FoundModule
from kilnfmt.languages.python.linking import Definition
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.signatures import Function
from kilnfmt.trees.base import basename, relative

# A build or the user writes these, and git is told to ignore them.
_GENERATED = re.compile(r"_.*|.*_pb2(?:_grpc)?|version|.*(?:local|secret|credential|generated).*")


def of_undefined_name(module: Module, name: ast.AST) -> Severity | None:
    """Ruff reports these, unless there is a star import."""
    code = module.code
    if not code.bindings("*") or code.visible_bindings(name) or _may_have_any_name(module, code):
        return None
    is_excused = code.is_annotation(name) or "NameError" in code.caught(name) or is_guarded(code, name)
    return "warning" if is_excused else "error"


def of_own_import(module: Module, statement: ast.stmt, said: Diagnostic) -> Severity | None:
    caught = module.code.caught(statement)
    if caught & {"ImportError", "ModuleNotFoundError"} or is_guarded(module.code, statement):
        return None
    if found := re.match(r'Module "(.*)" has no attribute "(\w+)"', said.message):
        name = found[2]
        source = _imported_as(module, found[1])
    else:
        package, _, name = said.message.rpartition('named "')[2].removesuffix('"').rpartition(".")
        source = _imported_as(module, package)
    if source is None:
        # A folder with no `__init__.py` may be only one part of a package.
        return None if found or not package or _GENERATED.fullmatch(name) else "warning"
    if _may_have(module, source, name):
        return None
    is_package = basename(source.source.path) == "__init__.py"
    may_be_written_later = is_package and _GENERATED.fullmatch(name)
    return "warning" if caught & {"Exception", "BaseException"} or may_be_written_later else "error"


def _imported_as(module: Module, dotted: str) -> PythonCode | None:
    """The module that it imports, and that mypy's messages call so."""
    for path in module.imports.files:
        name = relative(path, module.modules.project.root).removesuffix(".py").removesuffix("/__init__")
        if name.replace("/", ".") == dotted and path in module.modules.at:
            return module.program.module(path)
    return None


def of_module_attribute(module: Module, attribute: ast.Attribute, owner: FoundModule) -> Severity | None:
    code = module.code
    if owner.file is None or module.program.origins(code, attribute) or _is_tried(code, attribute):
        return None
    return None if _may_have(module, module.program.module(owner.file), attribute.attr) else "error"


def _may_have(module: Module, source: PythonCode, name: str) -> bool:
    """mypy misses a name that is bound in a function, for another platform, or from outside."""
    if source.top_level(name) or _may_have_any_name(module, source):
        return True
    return any(owner != "self" for owner in _given_to(module, name))


def _given_to(module: Module, name: str) -> list[str]:
    """For each assignment to an attribute of this name: the last name of what gets it, if any."""
    return [bare_name(node.value) for code in reached(module) for node in code.attribute_stores(name)]


def _may_have_any_name(module: Module, source: PythonCode) -> bool:
    def starred(code: PythonCode) -> list[PythonCode]:
        return [each.code for star in _stars(code) for each in _taken_whole(module, code, star)]

    for code in walk([source], starred):
        if _makes_names(code) or not all(_taken_whole(module, code, star) for star in _stars(code)):
            return True
    return False


def _makes_names(code: PythonCode) -> bool:
    if code.fault or code.uses("globals") or code.uses("__path__") or code.attributes("modules"):
        return True
    return any(
        code.scope(use) is None for name in ("exec", "locals", "setattr", "vars") for use in code.uses(name)
    )


def _stars(code: PythonCode) -> list[ast.ImportFrom]:
    """Its star imports, less those of the standard library, which mypy sees through."""
    stars = [node for node in code.nodes(ast.ImportFrom) if node.names[0].name == "*"]
    return [
        star for star in stars if star.level or (star.module or "").partition(".")[0] not in ALWAYS_STANDARD
    ]


def _taken_whole(module: Module, code: PythonCode, star: ast.ImportFrom) -> list[Module]:
    """The program's modules that a star import may mean."""
    if code.source.path not in module.modules.at:
        return []
    files = module.modules.imports[code.source.path].files
    ending = "/" + (star.module or "").replace(".", "/")
    meant = [file for file in files if f"/{file}".endswith((f"{ending}.py", f"{ending}/__init__.py"))]
    return [module.modules.at[file] for file in meant if file in module.modules.at]


def own_classes(module: Module, said: Diagnostic) -> list[Definition]:
    """Those of the name that the complaint starts with."""
    found = re.match(r'"(?:type\[)?(\w+)', said.message)
    return [each for each in named(module, found[1]) if isinstance(each.node, ast.ClassDef)] if found else []


def of_class_attribute(
    module: Module, attribute: ast.Attribute, classes: list[Definition]
) -> Severity | None:
    lineage = [each for cls in classes for each in module.program.lineage(cls)]
    if _is_tried(module.code, attribute) or any(map(_may_gain_members, lineage)):
        return None
    outside = set(_given_to(module, attribute.attr)) - {"self"}
    if bare_name(attribute.value) in outside or any(_has(cls, attribute.attr) for cls in lineage):
        return None
    if is_made_here(module, attribute.value) or is_argument(module, attribute.value):
        return None if outside else "error"
    severity = _of_declared_class(module, attribute, classes)
    return severity and ("warning" if outside else severity)


def _of_declared_class(
    module: Module, attribute: ast.Attribute, classes: list[Definition]
) -> Severity | None:
    """The object may be of a subclass, or of a class that this one is mixed into."""
    every = (Definition(code, node) for code in reached(module) for node in code.nodes(ast.ClassDef))
    holders = [cls for cls in every if _has(cls, attribute.attr)]
    if not holders and isinstance(own_maker(module, attribute.value), Function):
        return "error"
    headings = " ".join(code.lines[getattr(node, "lineno", 1) - 1] for code, node in classes)
    is_mixed_in = bare_name(attribute.value) == "self" and (holders or "Mixin" in headings)
    if is_mixed_in or "Protocol" in headings:
        return None
    return (
        None if any(base in classes for cls in holders for base in module.program.lineage(cls)) else "warning"
    )


def _has(cls: Definition, name: str) -> bool:
    """Whether its body defines the member, or one of its methods sets it."""
    code, node = cls
    return node in code.variables(name) or any(holds(node, store) for store in code.attribute_stores(name))


def _may_gain_members(cls: Definition) -> bool:
    code, node = cls
    assert isinstance(node, ast.ClassDef)
    ways = [*code.uses("setattr"), *code.attributes("__dict__"), *code.attributes("__setattr__")]
    ways += code.uses("vars")
    text = "\n".join(code.lines[node.lineno : node.end_lineno])
    allows_extras = re.search(r"""extra\W+(?:Extra\.)?allow""", text) is not None
    return allows_extras or not is_as_written(cls) or any(holds(node, way) for way in ways)


def _is_tried(code: PythonCode, attribute: ast.Attribute) -> bool:
    tested = (string_in(argument) for call in code.calls("hasattr") for argument in call.args)
    return (
        attribute.attr in tested or "AttributeError" in code.caught(attribute) or is_guarded(code, attribute)
    )
