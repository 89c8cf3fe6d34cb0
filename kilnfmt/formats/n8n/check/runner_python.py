"""Where Python counts on something that n8n 2's runner lacks, or holds back by default."""

import ast
from collections.abc import Iterator

from kilnfmt.core.wording import first_few
from kilnfmt.formats.n8n.check.query import whole_query
from kilnfmt.formats.n8n.check.query_python import QueryUses
from kilnfmt.formats.n8n.facts import N8N_2
from kilnfmt.formats.n8n.node import CodeTool
from kilnfmt.languages.python.code import PythonCode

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
    yield from ((n, f"`{module}`") for n, module in imports(code) if module in N8N_2.python_gone_modules)
    yield from ((n, f"`.{n.attr}` on a dict") for n in proxy_uses(tool, code) if not _is_fallback(code, n))
    for kind in (ast.Await, ast.AsyncFor, ast.AsyncWith):
        yield from ((n, "`await` outside a function") for n in code.nodes(kind) if code.scope(n) is None)


def phrases(found: Found) -> str:
    return first_few(list(dict.fromkeys(what for _, what in found)), 20)


def imports(code: PythonCode) -> list[tuple[ast.stmt, str]]:
    """Every import statement, with the top-level name of each module in it."""
    found: list[tuple[ast.stmt, str]] = [(n, a.name) for n in code.nodes(ast.Import) for a in n.names]
    found += [(node, node.module or "") for node in code.nodes(ast.ImportFrom)]
    return [(node, name.partition(".")[0] or ".") for node, name in found]


def proxy_uses(tool: CodeTool, code: PythonCode) -> list[ast.Attribute]:
    """Where Python takes `query` for the proxy that n8n 1 gives it, as in `query.city`."""
    parts = QueryUses(code, whole_query(tool) if tool.has_schema else None).parts
    return [
        node
        for node in code.nodes(ast.Attribute)
        if node in parts or (node.value in parts and node.attr == "to_py")
    ]


def read_before_set(code: PythonCode, name: str) -> ast.Name | None:
    """A read of one of n8n's globals that fails, because a later assignment makes the name the body's own."""
    parents = [code.parent(node) for node in code.top_level(name)]
    setters = [node for node in parents if isinstance(node, ast.Assign | ast.AnnAssign)]
    if not setters or setters != parents or any(name in node.names for node in code.nodes(ast.Global)):
        return None
    first = min((node.end_lineno or 0, node.end_col_offset or 0) for node in setters)
    for read in code.uses(name):
        is_repeated = any(isinstance(above, ast.For | ast.While) for above, _ in code.ancestors(read))
        is_sure = code.scope(read) is None and not is_repeated and "NameError" not in code.caught(read)
        if is_sure and (read.lineno, read.col_offset) < first:
            return read
    return None


def _throws(code: PythonCode, name: ast.Name) -> bool:
    """Whether reading a name that n8n does not define fails, in code not written for both versions."""
    if not isinstance(name.ctx, ast.Load) or code.visible_bindings(name):
        return False
    return "NameError" not in code.caught(name) and not _is_fallback(code, name)


def _is_fallback(code: PythonCode, node: ast.AST) -> bool:
    handlers = (above for above, _ in code.ancestors(node) if isinstance(above, ast.ExceptHandler))
    return any(handler.type and code.dotted(handler.type) == "NameError" for handler in handlers)
