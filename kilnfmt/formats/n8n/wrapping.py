"""Convert a tool's code: a Kiln module into a node's function body, and a node's code into a module."""

import ast
import builtins
import hashlib
import inspect
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from kilnfmt.convert.tool import CannotKeep, PortableTool
from kilnfmt.formats.n8n.inside.runtime import as_text, run_script
from kilnfmt.formats.n8n.node import PYTHON_INPUTS
from kilnfmt.formats.n8n.schema import defaults_of
from kilnfmt.languages.python.code import PythonCode, imported_modules
from kilnfmt.languages.python.edits import replaced
from kilnfmt.languages.python.parsing import syntax_tree
from kilnfmt.languages.python.rewriting import literal, parsed, unused_name, with_name_unused, without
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

_Schema = Mapping[str, Any] | None
"""None for a node that takes one string."""

_EARLIER_RUNTIMES = ("ab12dd73dff597a6089286ff91629f6927e3051fc54a1145ece6ca532680d94c",)
"""The hashes of the JavaScript in `run_script`, as earlier versions wrote it into the tools they imported."""


def body_for(tool: PortableTool) -> str:
    """A Kiln tool's module as the body of a function, which is what n8n runs."""
    code = parsed(tool.code)
    if losses := _lost_in_a_function(code):
        hint = "n8n runs the code as a function's body; rewrite that part"
        raise CannotKeep(tool.name or tool.function_name, losses, hint)
    text = without(tool.code, [each for each in code.module.body if _never_runs(code, each)], code)
    for name in PYTHON_INPUTS:
        text = with_name_unused(text, name)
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


def around_script(script: str, schema: _Schema, objects_as_json: bool) -> str:
    """A Kiln tool's module that runs a node's JavaScript."""
    signature, query = _entry_point(schema)
    option = ", objects_as_json=True" if objects_as_json else ""
    return (
        '"""JavaScript from an n8n Code Tool. Running it needs the package quickjs-ng."""\n\n'
        f"import json\n\nSCRIPT = {_script_literal(script)}\n\n\n"
        f"def {signature}:\n    return run_script(SCRIPT, {query}{option})\n\n\n"
        f"{inspect.getsource(run_script)}"
    )


def script_in(code: PythonCode, schema: _Schema) -> str | None:
    """The script of a tool that `around_script` wrote, if nothing but the script has been edited since."""
    for statement in code.module.body:
        match statement:
            case ast.Assign(targets=[ast.Name(id="SCRIPT")], value=ast.Constant(value=str(block))):
                script = block.removeprefix("\n").removesuffix("\n")
                written = (syntax_tree(around_script(script, schema, option)) for option in (False, True))
                if _outline(_with_current_runtime(code.source.text)) in map(_outline, written):
                    return script
    return None


def around_body(code: PythonCode, schema: _Schema, *, awaits: bool) -> str:
    """A Kiln tool's module that runs a node's Python."""
    signature, query = _entry_point(schema)
    inputs = [name for name in PYTHON_INPUTS if code.uses(name)] or ["query"]
    is_text = schema is None and not any(map(code.bindings, inputs))
    parameters = ", ".join(f"{name}: {'str' if is_text else 'Any'}" for name in inputs)
    body = textwrap.indent(safe_to_indent(code).strip("\n"), "    ")
    if not code.module.body:
        body += "\n    pass"
    async_ = "async " if awaits else ""
    await_ = "await " if awaits else ""
    call = f"{await_}tool({', '.join([query] * len(inputs))})"
    return (
        '"""Python from an n8n Code Tool."""\n\nfrom typing import Any\n\n\n'
        f"{async_}def {signature}:\n    return as_text({call})\n\n\n"
        f"{async_}def tool({parameters}) -> Any:\n{body}\n\n\n{inspect.getsource(as_text)}"
    )


def _entry_point(schema: _Schema) -> tuple[str, str]:
    """`run`'s signature, and the expression that makes `query` of its arguments."""
    if schema is None:
        return "run(query: str) -> str", "query"
    defaults = defaults_of(dict(schema))
    return "run(**arguments: object) -> str", f"{literal(defaults)} | arguments" if defaults else "arguments"


def _script_literal(script: str) -> str:
    """The script between two line breaks: as it is written, if a raw string can hold it."""
    is_plain = script.replace("\n", "").replace("\t", "").isprintable()
    for quotes in ('"""', "'''"):
        if is_plain and quotes not in script:
            return f"r{quotes}\n{script}\n{quotes}"
    return literal(f"\n{script}\n")


def _with_current_runtime(text: str) -> ast.Module:
    """The module with today's JavaScript in `run_script`, where it has an earlier version's."""
    module = syntax_tree(text)
    today = syntax_tree(inspect.getsource(run_script))
    for node in _runtimes(module):
        if hashlib.sha256(str(node.value).encode(errors="replace")).hexdigest() in _EARLIER_RUNTIMES:
            node.value = _runtimes(today)[0].value
    return module


def _runtimes(module: ast.Module) -> list[ast.Constant]:
    constants = (node for node in ast.walk(module) if isinstance(node, ast.Constant))
    return [node for node in constants if isinstance(node.value, str) and node.value.startswith("(call) =>")]


def _outline(module: ast.Module) -> list[str]:
    """All that a module does, less its docstring and the text of its script."""
    body = module.body if ast.get_docstring(module) is None else module.body[1:]
    return [ast.dump(each.targets[0] if isinstance(each, ast.Assign) else each) for each in body]
