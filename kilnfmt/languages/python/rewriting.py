"""Change someone's Python in small ways, keeping its comments and layout. No name or text becomes code."""

import ast
import keyword
import math
import re
import sys
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from kilnfmt.core.model import Source
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import blocks_of
from kilnfmt.languages.python.edits import Edit, edited, first_line, renaming, replaced, replacing
from kilnfmt.languages.python.signatures import Function

_PIECE = 72


def parsed(text: str) -> PythonCode:
    return PythonCode(Source("", "", text))


def with_import(text: str, line: str) -> str:
    """`text` with one more import among those that it starts with, about where isort would put it."""
    code = parsed(text)
    module = line.split()[1]
    end = _line_before_import(code.module, module)
    added = [line] if module in sys.stdlib_module_names else ["", line]
    return "\n".join([*code.lines[:end], *added, *code.lines[end:]])


def _line_before_import(tree: ast.Module, module: str) -> int:
    """The number of the line after which the import of `module` goes, or 0."""
    statements = tree.body
    end = 0
    if ast.get_docstring(tree) is not None:
        end = statements[0].end_lineno or 0
        statements = statements[1:]
    for statement in statements:
        if not _goes_before(statement, module):
            break
        end = statement.end_lineno or 0
    return end


def _goes_before(statement: ast.stmt, module: str) -> bool:
    if module == "__future__" or not isinstance(statement, ast.Import | ast.ImportFrom):
        return False
    if module not in sys.stdlib_module_names:
        return True
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "__future__"
    return statement.names[0].name < module


def with_name_unused(text: str, name: str) -> str:
    """`text` with no `name` at its top level any more."""
    code = parsed(text)
    return renamed(code, name, unused_name(f"own_{name}", text)) if code.top_level(name) else text


def renamed(code: PythonCode, old: str, new: str) -> str:
    """The code with its top-level variable `old` called `new`, wherever that is set or used."""
    own = code.top_level(old)
    aliases = [node for node in own if isinstance(node, ast.alias)]
    nodes = [node for node in own if isinstance(node, ast.Name | ast.stmt)]
    nodes += [use for use in code.uses(old) if code.owner(use) is code.module]
    nodes += [node for node in code.nodes(ast.Global) if old in node.names]
    edits = renaming(code.lines, old, ((node, new) for node in nodes))
    return edited(
        "\n".join(code.lines), [*edits, *(replacing(node, f"{node.name} as {new}") for node in aliases)]
    )


def with_header(code: PythonCode, function: Function, header: Function) -> str:
    """The code with the parameters of `header`, which is a changed copy of `function`."""
    header.body = [ast.Pass()]
    header.decorator_list = []
    first = function.body[0]
    line = first_line(first)
    before = code.lines[line - 1].encode()[: first.col_offset].decode()
    # Comments that stand between the two stay.
    while before.isspace() and code.lines[line - 2].strip()[:1] in ("#", ""):
        line -= 1
    end = (line, 0 if before.isspace() else first.col_offset)
    text = ast.unparse(header).removesuffix("\n    pass") + ("\n" if before.isspace() else " ")
    return edited("\n".join(code.lines), [Edit((function.lineno, function.col_offset), end, (), text)])


def without(text: str, statements: Iterable[ast.stmt], code: PythonCode) -> str:
    """`text` less these statements of `code`. A block that would be left empty gets a `pass`."""
    gone = list(statements)
    edits = []
    for statement in gone:
        block = next(block for block in blocks_of(code.parent(statement)) if statement in block)
        is_needed = block is not code.module.body and set(block) <= set(gone)
        shares_line = any(other is not statement and other.lineno == statement.lineno for other in block)
        edits.append((statement, "pass" if is_needed or shares_line else ""))
    return replaced(text, edits)


def pruned(text: str, before: str, functions: Collection[str] = ()) -> str:
    """`text` less those of `functions` that nothing uses, and the imports that only `before` used."""
    code = parsed(text)
    definitions = [node for node in code.module.body if isinstance(node, Function)]
    if unused := [node for node in definitions if node.name in functions and not code.uses(node.name)]:
        # Another of them may have been used only by these.
        return pruned(without(text, unused, code), before, functions)
    return replaced(text, _shortened_imports(code, parsed(before)))


def _shortened_imports(code: PythonCode, earlier: PythonCode) -> list[tuple[ast.AST, str]]:
    """Each import of a name that `earlier` used and `code` does not, with its new text."""

    def is_kept(alias: ast.alias) -> bool:
        name = alias.asname or alias.name.partition(".")[0]
        return not earlier.uses(name) or _is_mentioned(code, name)

    edits: list[tuple[ast.AST, str]] = []
    for node in code.module.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            kept = list(filter(is_kept, node.names))
            if len(kept) < len(node.names) and ";" not in code.lines[(node.end_lineno or 1) - 1]:
                node.names = kept
                edits.append((node, ast.unparse(node) if kept else ""))
    return edits


def with_postponed_annotations(text: str) -> str:
    """Some hosts postpone annotations, and others do not. Code that counts on it must say so itself."""
    code = parsed(text)
    if code.bindings("annotations"):
        return text
    if _annotates_with_undefined_name(code) or _annotates_with_quoted_union(code):
        return with_import(text, "from __future__ import annotations")
    return text


def _annotates_with_undefined_name(code: PythonCode) -> bool:
    """With a name that is defined only further down, or only for a type checker."""
    for use in filter(code.is_annotation, code.nodes(ast.Name)):
        bindings = code.visible_bindings(use)
        earlier = [binding for binding in bindings if getattr(binding, "end_lineno", 0) <= use.lineno]
        if bindings and all(code.is_dormant(getattr(binding, "lineno", 0)) for binding in earlier):
            return True
    return False


def _annotates_with_quoted_union(code: PythonCode) -> bool:
    """As in `"Node" | None`."""
    for union in filter(code.is_annotation, code.nodes(ast.BinOp)):
        if any(isinstance(getattr(side, "value", None), str) for side in (union.left, union.right)):
            return True
    return False


def _is_mentioned(code: PythonCode, name: str) -> bool:
    """A name may also be used in an annotation that is quoted."""
    quoted = (node.value for node in code.nodes(ast.Constant) if code.is_annotation(node))
    return bool(code.uses(name)) or any(name in value for value in quoted if isinstance(value, str))


def literal(value: Any) -> str:
    """An expression for a JSON value. Long text is split over lines, which `ruff format` would not do."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(literal, value)) + "]"
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, str) and len(value) > _PIECE:
        pieces = re.findall(rf"[^\n]{{0,{_PIECE}}}(?:\n|\Z)|[^\n]{{1,{_PIECE}}} |[^\n]{{{_PIECE}}}", value)
        return "(\n" + "\n".join(repr(piece) for piece in pieces if piece) + "\n)"
    return repr(value)


def docstring(text: str) -> str:
    """A literal for a docstring one level in, that no text can end early."""
    escaped = "".join(
        c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text.replace("\\", "\\\\")
    )
    lines = re.sub(r'"(?="|\Z)', r'\\"', escaped).split("\n")
    rest = "".join(f"\n    {line}".rstrip(" ") for line in lines[1:])
    if not rest:
        return f'"""{lines[0]}"""'
    return f'"""{lines[0]}{rest}\n    """'


def unused_name(wanted: str, *texts: str) -> str:
    """An identifier like `wanted` that is no word of `texts`, no keyword and no built-in."""
    import builtins

    taken = {word for text in texts for word in re.findall(r"\w+", text)} | set(dir(builtins))
    stem = re.sub(r"[^A-Za-z0-9_]", "_", wanted)
    name = stem = stem if stem.isidentifier() else f"_{stem}"
    number = 1
    while name in taken or keyword.iskeyword(name):
        number += 1
        name = f"{stem}_{number}"
    return name
