"""The imports that code cannot do without."""

import ast
from collections.abc import Iterator

from kilnfmt.languages.python.code import PythonCode

_HANDLERS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}


def needed_imports(code: PythonCode) -> Iterator[tuple[ast.AST, str]]:
    """Each import that runs and whose failure is not caught, with its module as it is written."""
    found: list[tuple[ast.stmt | ast.expr, str]] = [
        *((node, alias.name) for node in code.nodes(ast.Import) for alias in node.names),
        *((node, "." * node.level + (node.module or "")) for node in code.nodes(ast.ImportFrom)),
    ]
    for call in code.nodes(ast.Call):
        match call.args:
            case [ast.Constant(str() as name), *_] if code.dotted(call.func) == "importlib.import_module":
                found.append((call, name))
    for node, module in found:
        if not code.is_dormant(node.lineno) and not code.caught(node) & _HANDLERS:
            yield node, module


def imported_modules(module: ast.Module) -> set[str]:
    """The top-level packages that the code imports, anywhere in it."""
    names = set()
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names.add("." if node.level else node.module or "")
    return {name.partition(".")[0] or "." for name in names}
