"""Where Python counts on something that n8n 2's runner lacks, or holds back by default."""

import ast
from collections.abc import Iterator

from kilnfmt.core.wording import first_few
from kilnfmt.formats.n8n.check.query import whole_query
from kilnfmt.formats.n8n.check.query_python import QueryParts, query_inputs
from kilnfmt.formats.n8n.facts import N8N_2
from kilnfmt.formats.n8n.node import CodeTool
from kilnfmt.languages.python.code import PythonCode, imports_among
from kilnfmt.languages.python.control_flow import end_of, start_of
from kilnfmt.languages.python.guards import guards_of
from kilnfmt.languages.python.values.known import KnownValues

Found = Iterator[tuple[ast.AST, str]]


def refused_uses(code: PythonCode) -> Found:
    """Each with a phrase for it. Imports and blocked names count wherever they stand, even in a `try`."""
    for node, module in imports(code):
        if module not in N8N_2.python_gone_modules:
            yield node, f"the import of `{module}`"
    yield from ((node, "`class`") for node in code.nodes(ast.ClassDef))
    for name in code.nodes(ast.Name):
        if name.id in N8N_2.python_blocked_names or (name.id in N8N_2.python_denied and _throws(code, name)):
            yield name, f"`{name.id}`"
    for access in code.nodes(ast.Attribute):
        if access.attr in N8N_2.python_blocked_attributes:
            yield access, f"`.{access.attr}`"


def old_uses(tool: CodeTool, code: PythonCode) -> Found:
    """What only n8n 1 has, each with a phrase for it."""
    if tool.code_key not in tool.written:
        return  # Each version has default code of its own.
    for name in code.nodes(ast.Name):
        if (name.id == "query" or name.id in N8N_2.python_gone) and _throws(code, name):
            yield name, f"`{name.id}`"
    if early := read_before_set(code, "query"):
        yield early, "`query`"
    for statement, module in imports(code):
        if module in N8N_2.python_gone_modules:
            yield statement, f"`{module}`"
    for access in proxy_uses(tool, code):
        if not _is_fallback(code, access):
            yield access, f"`.{access.attr}` on a dict"
    for node in _top_level_awaits(code):
        yield node, "`await` outside a function"


def _top_level_awaits(code: PythonCode) -> list[ast.AST]:
    every: list[ast.AST] = [*code.nodes(ast.Await), *code.nodes(ast.AsyncFor), *code.nodes(ast.AsyncWith)]
    return [node for node in every if code.scope(node) is None]


def phrases(found: Found) -> str:
    return first_few(list(dict.fromkeys(what for _, what in found)), 20)


def imports(code: PythonCode) -> list[tuple[ast.stmt, str]]:
    """Every import statement, with the top-level name of each module in it."""
    found = imports_among([*code.nodes(ast.Import), *code.nodes(ast.ImportFrom)])
    return [(node, module.lstrip(".").partition(".")[0] or ".") for node, module in found]


def proxy_uses(tool: CodeTool, code: PythonCode) -> list[ast.Attribute]:
    """Where Python takes `query` for the proxy that n8n 1 gives it, as in `query.city`."""
    whole = whole_query(tool) if tool.has_schema else None
    return QueryParts(KnownValues(code, query_inputs(code, whole))).proxy_uses()


def read_before_set(code: PythonCode, name: str) -> ast.Name | None:
    """A read of one of n8n's globals that fails, because a later assignment makes the name the body's own."""
    setters = [code.parent(node) for node in code.top_level(name)]
    assignments = [node for node in setters if isinstance(node, ast.Assign | ast.AnnAssign)]
    if not assignments or assignments != setters:
        return None
    if any(name in node.names for node in code.nodes(ast.Global)):
        return None
    first_set = min(map(end_of, assignments))
    for read in code.uses(name):
        if start_of(read) < first_set and _runs_once_uncaught(code, read):
            return read
    return None


def _runs_once_uncaught(code: PythonCode, read: ast.Name) -> bool:
    """Whether it stands in no function and no loop, where an assignment further down could come first."""
    if code.scope(read) is not None or "NameError" in code.caught(read):
        return False
    return not any(isinstance(above, ast.For | ast.While) for above, _ in code.ancestors(read))


def _throws(code: PythonCode, name: ast.Name) -> bool:
    """Whether reading a name that n8n does not define fails, in code not written for both versions."""
    if not isinstance(name.ctx, ast.Load) or code.visible_bindings(name):
        return False
    return "NameError" not in code.caught(name) and not _is_fallback(code, name)


def _is_fallback(code: PythonCode, node: ast.AST) -> bool:
    """Whether it runs only after a name has turned out not to be defined."""
    return any(guard.kind == "name" for guard in guards_of(code, node))
