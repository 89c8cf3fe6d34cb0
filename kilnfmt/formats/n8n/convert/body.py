"""Turn a Kiln tool's module into the body of a function, which is what n8n runs, and back."""

import ast
import builtins
from collections.abc import Iterator

from kilnfmt.convert.tool import CannotKeep, PortableTool
from kilnfmt.formats.n8n.node import PYTHON_INPUTS
from kilnfmt.languages.python.code import PythonCode, imported_modules
from kilnfmt.languages.python.edits import replaced
from kilnfmt.languages.python.rewriting import freed, literal, parsed, unused_name, without
from kilnfmt.languages.python.signatures import definitions

_MARK = "# Call run() as Kiln does."
_DUMPS = r'''def {dumps}(value):
    """Write JSON without `import json`, which n8n 2 refuses by default."""
    if isinstance(value, dict):
        keys = [key if isinstance(key, str) else {dumps}(key) for key in value]
        pairs = [{dumps}(key) + ": " + {dumps}(item) for key, item in zip(keys, value.values(), strict=True)]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join([{dumps}(item) for item in value]) + "]"
    if isinstance(value, str):
        escapes = {code: f"\\u{code:04x}" for code in range(32)}
        escapes |= {ord(raw): "\\" + short for raw, short in zip('"\\\b\f\n\r\t', '"\\bfnrt', strict=True)}
        return '"' + value.translate(escapes) + '"'
    if value is None or isinstance(value, int | float):
        words = {"None": "null", "True": "true", "False": "false", "nan": "NaN"}
        return words.get(str(value), str(value).replace("inf", "Infinity"))
    raise TypeError(f"{value!r} cannot be written as JSON")

'''
_Edit = tuple[ast.AST, str]


def body_for(tool: PortableTool) -> str:
    """A Kiln tool's module as the body of a function, which is what n8n runs."""
    code = parsed(tool.code)
    if losses := _lost_in_a_function(code):
        hint = "n8n runs the code as a function's body; rewrite that part"
        raise CannotKeep(tool.name or tool.function_name, losses, hint)
    text = without(tool.code, [each for each in code.module.body if _never_runs(code, each)], code)
    for name in PYTHON_INPUTS:
        text = freed(text, name)
    text = replaced(text, _quoted_annotations(parsed(text)))
    text = safe_to_indent(parsed(text)).strip("\n")
    ending = _call_of_run(text, imports_json=_may_import_json(text))
    return f"{replaced(text, _nonlocals(parsed(text)))}\n\n\n{ending}"


def _lost_in_a_function(code: PythonCode) -> list[str]:
    losses = []
    if code.bindings("*"):
        losses.append("`import *`, which a function cannot hold")
    losses += ["its use of `globals()`" for name in code.uses("globals") if not code.visible_bindings(name)]
    return losses


def module_in(code: PythonCode) -> str | None:
    """The module that `body_for` was given, if the node still holds it as it was."""
    head = code.source.text.rpartition(_MARK)[0].strip("\n")
    if not definitions(parsed(head).module, "run"):
        return None
    written = (f"{head}\n\n\n{_call_of_run(head, imports_json=choice)}" for choice in (False, True))
    return f"{head}\n" if code.source.text in written else None


def safe_to_indent(code: PythonCode) -> str:
    """The code with no string that spans lines, but for docstrings. n8n indents every line that it runs."""
    edits: list[_Edit] = []
    for node in (*code.nodes(ast.Constant), *code.nodes(ast.JoinedStr)):
        if _would_change_if_indented(code, node):
            edits.append((node, literal(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)))
    return replaced(code.source.text, edits)


def _would_change_if_indented(code: PythonCode, node: ast.expr) -> bool:
    if node.lineno == node.end_lineno or isinstance(code.parent(node), ast.Expr):
        return False
    if any(isinstance(above, ast.JoinedStr) for above, _ in code.ancestors(node)):
        return False  # The f-string around it is rewritten whole.
    lines = code.lines[node.lineno - 1 : node.end_lineno]
    return any('"""' in line or "'''" in line or line.endswith("\\") for line in lines)


def _may_import_json(module: str) -> bool:
    """Whether the lines that end the body lose nothing by importing `json`, or cannot do without."""
    code = parsed(module)
    used = parsed(_DUMPS.replace("{dumps}", "dumps")).nodes(ast.Name)
    hides_built_in = any(code.top_level(name.id) for name in used if hasattr(builtins, name.id))
    return hides_built_in or "json" in imported_modules(code)


def _call_of_run(module: str, *, imports_json: bool) -> str:
    """The lines that end the body. They bind no name that the module uses."""
    arguments = unused_name("arguments", module)
    result = unused_name("result", module)
    dumps = unused_name("dumps", module)
    run = definitions(parsed(module).module, "run")[-1]
    call = f"run(**{arguments})"
    prelude = []
    if isinstance(run, ast.AsyncFunctionDef):
        finish = unused_name("finish", module)
        prelude.append(f"from asyncio import run as {finish}")
        call = f"{finish}({call})"
    if imports_json:
        prelude.append("from json import dumps" if dumps == "dumps" else f"from json import dumps as {dumps}")
        text = f"{result} if isinstance({result}, str) else {dumps}({result}, ensure_ascii=False)"
    elif run.returns and ast.unparse(run.returns) == "str" and not run.decorator_list:
        text = result
    else:
        prelude.append(_DUMPS.replace("{dumps}", dumps).rstrip("\n"))
        text = f"{result} if isinstance({result}, str) else {dumps}({result})"
    return "\n".join(
        [
            _MARK,
            *prelude,
            "",
            "try:",
            f"    {arguments} = _query  # n8n 2",
            "except NameError:",
            f'    {arguments} = query.to_py() if hasattr(query, "to_py") else query  # n8n 1',
            f"{result} = {call}",
            f"return {text}\n",
        ]
    )


def _never_runs(code: PythonCode, statement: ast.stmt) -> bool:
    match statement:
        case ast.If(test=ast.Compare(), body=[first, *_], orelse=[]):
            return code.is_dormant(first.lineno)
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def _nonlocals(code: PythonCode) -> Iterator[_Edit]:
    """The module's variables become those of the function."""
    for statement in code.nodes(ast.Global):
        own = [name for name in statement.names if _is_bound_at_top(code, name)]
        others = [name for name in statement.names if name not in own]
        parts = []
        if own:
            parts.append(f"nonlocal {', '.join(own)}")
        if others:
            parts.append(f"global {', '.join(others)}")
        yield statement, "; ".join(parts) if code.scope(statement) else "pass"


def _is_bound_at_top(code: PythonCode, name: str) -> bool:
    return any(code.scope(node) is None for node in code.top_level(name))


def _quoted_annotations(code: PythonCode) -> Iterator[_Edit]:
    """Kiln never works an annotation out. n8n does, so those that would fail become strings."""
    annotations = [node.annotation for node in code.nodes(ast.arg)]
    annotations += [node.annotation for node in code.nodes(ast.AnnAssign)]
    annotations += [node.returns for node in code.nodes(ast.FunctionDef)]
    annotations += [node.returns for node in code.nodes(ast.AsyncFunctionDef)]
    for annotation in annotations:
        if annotation and any(_would_fail(code, part) for part in ast.walk(annotation)):
            yield annotation, repr(ast.unparse(annotation))


def _would_fail(code: PythonCode, part: ast.AST) -> bool:
    """Whether it is a `|` with a string on one side, or a name that is not bound yet."""
    if isinstance(part, ast.BinOp):
        return any(isinstance(getattr(side, "value", None), str) for side in (part.left, part.right))
    if not isinstance(part, ast.Name):
        return False
    ends = [getattr(node, "end_lineno", 0) for node in code.top_level(part.id)]
    return bool(ends) and all(end >= part.lineno or code.is_dormant(end) for end in ends)
