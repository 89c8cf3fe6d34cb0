"""The lines with which another Python host calls a portable tool, and what any moved Python code needs."""

import ast
import sys
from collections.abc import Callable

from kilnfmt.languages.python.code import PythonCode, needed_imports
from kilnfmt.languages.python.parsing import syntax_tree
from kilnfmt.languages.python.rewriting import parsed, with_import
from kilnfmt.languages.python.signatures import Function

AS_TEXT = "return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)"
"""What a portable tool's result stands for."""


def call_of_run(text: str, arguments: str, before: tuple[str, ...] = ()) -> list[str]:
    """A function body that ends by giving, as text, what the `run` in `text` makes of `arguments`."""
    code = parsed(text)
    run = code.top_level("run")
    is_async = any(isinstance(node, ast.AsyncFunctionDef) for node in run)
    call = f"asyncio.run(run({arguments}))" if is_async else f"run({arguments})"
    if run and all(map(_returns_text, run)):
        return with_own_imports(code, [*before, f"return {call}"])
    return with_own_imports(code, [*before, f"result = {call}", AS_TEXT])


def _returns_text(node: ast.AST) -> bool:
    if not isinstance(node, Function) or node.decorator_list or node.returns is None:
        return False
    return ast.unparse(node.returns) == "str"


def extended(text: str, addition: Callable[[str], str]) -> str:
    """`text`, then what `addition` writes for it. Its imports go to the top where their names are free."""
    for node in ast.walk(syntax_tree(addition(text))):
        if isinstance(node, ast.Import) and not parsed(text).top_level(node.names[0].name):
            text = with_import(text, ast.unparse(node))
    return text + addition(text)


def with_own_imports(code: PythonCode, body: list[str]) -> list[str]:
    """A function body that imports what it needs and `code` lacks, so that no name of `code` is touched."""
    used = {node.id for node in ast.walk(syntax_tree("\n".join(body))) if isinstance(node, ast.Name)}
    lacking = [
        name for name in ("asyncio", "json", "types") if name in used and not _imports_at_top(code, name)
    ]
    return [*(f"import {name}" for name in lacking), *body]


def indented(lines: list[str], depth: int = 1) -> str:
    return "".join(f"{'    ' * depth}{line}\n" for line in lines)


def package_notes(text: str, host: str) -> tuple[str, ...]:
    packages = {module.partition(".")[0] for _, module in needed_imports(parsed(text))}
    listed = ", ".join(sorted(packages - sys.stdlib_module_names))
    return (f"{host}'s environment needs the packages for: {listed}.",) if listed else ()


def _imports_at_top(code: PythonCode, module: str) -> bool:
    bindings = code.top_level(module)
    statement = code.parent(bindings[0]) if len(bindings) == 1 else None
    return statement in code.module.body and code.dotted(ast.Name(module)) == module
