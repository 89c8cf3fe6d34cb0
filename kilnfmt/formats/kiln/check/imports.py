"""Sort the imports that a tool cannot do without by what becomes of them in Kiln."""

import ast
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from kilnfmt.check.context import RuleContext
from kilnfmt.core.giving_up import at_most
from kilnfmt.core.graph import walk
from kilnfmt.formats.kiln.model import desktop
from kilnfmt.languages.python.code import PythonCode, imports_among, needed_imports
from kilnfmt.languages.python.control_flow import statement_of
from kilnfmt.languages.python.import_mistakes import meant_by, module_of_package, modules_of, name_in_python_3
from kilnfmt.languages.python.imports import may_be_among
from kilnfmt.languages.python.standard import lifetimes, standard_modules

Cause = Literal["sibling", "project", "pip name", "version", "python 2", "slip", "left out", "third party"]

_ASKS_ABOUT_PYTHON = re.compile(
    r"sys\.(hex)?version|platform\.python_version|six\.PY|importlib\.util\.find_spec"
)
_LEADS_OUTSIDE = re.compile(r"os\.environ|os\.getenv|pathlib\.Path\.home|tempfile\.|site\.|sysconfig\.")
_ABSOLUTE = re.compile(r"[/\\~]|[A-Za-z]:")
_MOST_PARTS = 1_000


class Lacking(NamedTuple):
    node: ast.AST
    module: str
    cause: Cause
    instead: str = ""
    """The module that was meant, or the path of the project's own."""


def lacking_imports(context: RuleContext) -> list[Lacking]:
    code, importer = context.code, _Importer(context)
    lacking = (importer.lacks(node, module) for node, module in needed_imports(code))
    return list(dict.fromkeys(each for each in lacking if each and importer.is_tried(each.node)))


class _Importer:
    def __init__(self, context: RuleContext) -> None:
        self._context, self._code = context, context.code
        self._version = context.settings.python_version
        self._declared = {module for name in context.settings.packages for module in modules_of(name)}
        self._looks_elsewhere = _extends_path_outside(context.code)
        self._is_passed_over: dict[ast.AST, bool] = {}

    def lacks(self, node: ast.AST, module: str) -> Lacking | None:
        top = module.partition(".")[0]
        if not top:
            return Lacking(node, ".", "sibling")
        # `from a import b` may import a module `a.b`.
        taken = [f"{module}.{alias.name}" for alias in node.names] if isinstance(node, ast.ImportFrom) else []
        steps = module.split(".", 9)
        names = [*(".".join(steps[: count + 1]) for count in range(len(steps))), *taken]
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
        return Lacking(node, top, "slip", meant) if meant else None

    def is_tried(self, node: ast.AST) -> bool:
        """False for an import that is meant for another Python, or stands in for one that works."""
        for above, _ in self._code.ancestors(node):
            if above not in self._is_passed_over:
                self._is_passed_over[above] = self._is_for_elsewhere(above)
            if self._is_passed_over[above]:
                return False
        return True

    def _is_for_elsewhere(self, block: ast.AST) -> bool:
        if isinstance(block, ast.If):
            names = filter(None, map(self._code.dotted, _parts(self._code, block.test)))
            return any(map(_ASKS_ABOUT_PYTHON.match, names))
        attempt = self._code.parent(block)
        if not (isinstance(block, ast.ExceptHandler) and isinstance(attempt, ast.Try)):
            return False
        tried = list(imports_among(attempt.body))
        only_imports = all(isinstance(node, ast.Import | ast.ImportFrom) for node in attempt.body)
        caught = self._code.dotted(block.type) if block.type else None
        is_fallback = only_imports or (bool(tried) and caught in ("ImportError", "ModuleNotFoundError"))
        return is_fallback and not any(self.lacks(node, module) for node, module in tried)


def _extends_path_outside(code: PythonCode) -> bool:
    """Whether it puts a place on `sys.path` that need not be in the project, and so may hold anything."""
    uses = (use for use in code.attributes("path") if code.dotted(use) == "sys.path")
    for use in uses:
        statement = statement_of(code, use)
        parts = (
            _parts(code, statement) if isinstance(statement, ast.Expr | ast.Assign | ast.AugAssign) else []
        )
        if "__file__" not in map(code.dotted, parts) and any(_may_lead_outside(code, part) for part in parts):
            return True
    return False


def _may_lead_outside(code: PythonCode, part: ast.AST) -> bool:
    if isinstance(part, ast.Constant):
        return isinstance(part.value, str) and _ABSOLUTE.match(part.value) is not None
    if name := code.dotted(part):
        return _LEADS_OUTSIDE.match(name) is not None
    return isinstance(part, ast.Name) and code.assigned_value(part) is None


def _parts(code: PythonCode, node: ast.AST) -> list[ast.AST]:
    """Its nodes, and those of the values that its names stand for."""

    def inside(part: ast.AST) -> Iterable[ast.AST]:
        value = code.assigned_value(part)
        return [value] if value else ast.iter_child_nodes(part)

    reason = f"an expression that bears on an import has more than {_MOST_PARTS:,} parts"
    return list(at_most(walk([node], inside), _MOST_PARTS, reason))
