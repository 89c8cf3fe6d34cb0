"""The Kiln tool that is written around an n8n node's code."""

import ast
import hashlib
import inspect
import textwrap
from collections.abc import Mapping
from typing import Any

from kilnfmt.formats.n8n.convert.body import safe_to_indent
from kilnfmt.formats.n8n.inside.runtime import as_text, run_script
from kilnfmt.formats.n8n.node import PYTHON_INPUTS
from kilnfmt.formats.n8n.schema import defaults_of
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.parsing import syntax_tree
from kilnfmt.languages.python.rewriting import literal

_Schema = Mapping[str, Any] | None
"""None for a node that takes one string."""

_EARLIER_RUNTIMES = ("ab12dd73dff597a6089286ff91629f6927e3051fc54a1145ece6ca532680d94c",)
"""The hashes of the JavaScript in `run_script`, as earlier versions wrote it into the tools they imported."""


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
