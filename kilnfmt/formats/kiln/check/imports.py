"""Sort the imports that a tool cannot do without by what becomes of them in Kiln."""

import ast
import re
from typing import Literal, NamedTuple

from kilnfmt.check.context import RuleContext
from kilnfmt.core.giving_up import at_most
from kilnfmt.formats.kiln.model import desktop
from kilnfmt.languages.python.code import PythonCode, imports_among, needed_imports
from kilnfmt.languages.python.control_flow import statement_of
from kilnfmt.languages.python.guards import MOST_PARTS, guards_of, parts_of, tried_before
from kilnfmt.languages.python.import_mistakes import meant_by, module_of_package, modules_of, name_in_python_3
from kilnfmt.languages.python.imports import may_be_among
from kilnfmt.languages.python.standard import lifetimes, standard_modules

Cause = Literal["sibling", "project", "pip name", "version", "python 2", "typo", "left out", "third party"]

_LEADS_OUTSIDE = re.compile(r"os\.environ|os\.getenv|pathlib\.Path\.home|tempfile\.|site\.|sysconfig\.")
_ABSOLUTE = re.compile(r"[/\\~]|[A-Za-z]:")
_MOST_NAME_PARTS = 10
_TOO_MANY_PARTS = f"an expression that bears on an import has more than {MOST_PARTS:,} parts"


class Lacking(NamedTuple):
    node: ast.AST
    module: str
    cause: Cause
    instead: str = ""
    """The module that was meant, or the path of the project's own."""


def lacking_imports(context: RuleContext) -> list[Lacking]:
    importer = _Importer(context)
    found = []
    for node, module in needed_imports(context.code):
        lacking = importer.lacks(node, module)
        if lacking and importer.is_tried(node):
            found.append(lacking)
    return list(dict.fromkeys(found))


class _Importer:
    """Stands for the Python in which Kiln runs a tool."""

    def __init__(self, context: RuleContext) -> None:
        self._context = context
        self._code = context.code
        self._version = context.settings.python_version
        self._declared = {module for name in context.settings.packages for module in modules_of(name)}
        self._looks_elsewhere = _extends_path_outside(context.code)
        self._imports_succeed: dict[ast.AST, bool] = {}

    def lacks(self, node: ast.AST, module: str) -> Lacking | None:
        top = module.partition(".")[0]
        if not top:
            return Lacking(node, ".", "sibling")
        names = _modules_imported(node, module)
        if top == "kiln" or top in desktop.PACKAGES:
            return None
        if top in standard_modules(self._version):
            return self._of_standard(node, names)
        if top.lower() in self._declared:
            return None
        failing = None if self._looks_elsewhere else self._failing(node, names)
        return failing or Lacking(node, top, "third party")

    def _of_standard(self, node: ast.AST, names: list[str]) -> Lacking | None:
        for name in names:
            if name in lifetimes() and not lifetimes()[name].includes(self._version):
                return Lacking(node, name, "version")
            if name in desktop.LEFT_OUT and names[0] not in self._declared:
                return Lacking(node, name, "left out")
        return None

    def _failing(self, node: ast.AST, names: list[str]) -> Lacking | None:
        top = names[0]
        if may_be_among(top, self._context.artifact.siblings):
            return Lacking(node, top, "sibling")
        for name in names:
            if path := self._context.local_modules.get(name):
                return Lacking(node, name, "project", path)
        if top in lifetimes():
            return Lacking(node, top, "version")
        if meant := module_of_package(top):
            return Lacking(node, top, "pip name", meant)
        if meant := name_in_python_3(top):
            return Lacking(node, top, "python 2", meant)
        meant = meant_by(top, (*standard_modules(self._version), *desktop.MAIN_PACKAGES))
        return Lacking(node, top, "typo", meant) if meant else None

    def is_tried(self, node: ast.AST) -> bool:
        """False for an import that is meant for another Python, or stands in for one that works."""
        for guard in guards_of(self._code, node):
            if guard.kind == "python" or (guard.kind == "import" and self._is_never_needed(guard.node)):
                return False
        return True

    def _is_never_needed(self, fallback: ast.AST) -> bool:
        """Whether all the imports succeed for which an `except` clause stands in."""
        if fallback not in self._imports_succeed:
            tried = imports_among(tried_before(self._code, fallback))
            self._imports_succeed[fallback] = not any(self.lacks(node, module) for node, module in tried)
        return self._imports_succeed[fallback]


def _modules_imported(node: ast.AST, module: str) -> list[str]:
    """`a`, `a.b` and so on. `from a import b` may import a module `a.b` too."""
    parts = module.split(".", _MOST_NAME_PARTS - 1)
    names = [".".join(parts[: count + 1]) for count in range(len(parts))]
    if isinstance(node, ast.ImportFrom):
        names += [f"{module}.{alias.name}" for alias in node.names]
    return names


def _extends_path_outside(code: PythonCode) -> bool:
    """Whether it puts a place on `sys.path` that need not be in the project, and so may hold anything."""
    uses = (use for use in code.attributes("path") if code.dotted(use) == "sys.path")
    for use in uses:
        statement = statement_of(code, use)
        if not isinstance(statement, ast.Expr | ast.Assign | ast.AugAssign):
            continue
        parts = list(at_most(parts_of(code, statement), MOST_PARTS, _TOO_MANY_PARTS))
        if "__file__" not in map(code.dotted, parts) and any(_may_lead_outside(code, part) for part in parts):
            return True
    return False


def _may_lead_outside(code: PythonCode, part: ast.AST) -> bool:
    if isinstance(part, ast.Constant):
        return isinstance(part.value, str) and _ABSOLUTE.match(part.value) is not None
    if name := code.dotted(part):
        return _LEADS_OUTSIDE.match(name) is not None
    return isinstance(part, ast.Name) and code.assigned_value(part) is None
