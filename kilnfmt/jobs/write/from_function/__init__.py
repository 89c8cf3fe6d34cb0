"""Make a tool of a function in any Python file. Files are parsed, never imported.

choosing.py    which function is meant
frameworks.py  takes away what belongs to FastMCP, LangChain and their like
modules.py     one of the user's files, and its imports of the others
slicing.py     the statements of a file that the function needs
bundling.py    those of all the files, as one
adapting.py    makes the function into Kiln's `run`
"""

import ast
import doctest
import json
import os
import re
from contextlib import suppress
from typing import Any, NamedTuple

from kilnfmt.core.schema import Schema
from kilnfmt.core.wording import first_few
from kilnfmt.jobs.write.from_function.adapting import described, for_kiln
from kilnfmt.jobs.write.from_function.bundling import bundled
from kilnfmt.jobs.write.from_function.choosing import at_top_level, choose
from kilnfmt.jobs.write.from_function.frameworks import declared_for, without_context
from kilnfmt.jobs.write.from_function.modules import read_module
from kilnfmt.jobs.write.signature import signature_of
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.parsing import syntax_tree
from kilnfmt.languages.python.rewriting import parsed
from kilnfmt.languages.python.signatures import Function, definitions


class Example(NamedTuple):
    """A call that a function's docstring shows."""

    arguments: dict[str, Any]
    result: str | None = None
    """As a Python literal, if it is known."""


class Derived(NamedTuple):
    function: str
    description: str
    schema: Schema
    code: str
    notes: list[str]
    """What was left out or changed."""
    examples: list[Example]


def derive(location: str, wanted: str | None, description: str | None = None) -> Derived:
    """`location` is FILE or FILE:FUNCTION. In a file of several functions, one called `wanted` is taken."""
    path, chosen = _split_location(location)
    original = read_module(path)
    function = choose(original, chosen, wanted)
    place = f"{path}:{function.lineno}"
    declared = declared_for(original, function)

    text, name = at_top_level(original, function)
    text, dropped = without_context(parsed(text), name, place)
    text, left_out, notes = bundled(path, text, name)
    if left_out := list(dict.fromkeys([*dropped, *left_out])):
        notes.insert(0, f"left out: {first_few(left_out, 20)}")
    if description := description or declared.description:
        text, is_replaced = described(parsed(text), name, description)
        if is_replaced:
            notes.append("the docstring now says what the model is told")

    code = parsed(text)
    run = definitions(code.module, name)[-1]
    signature = signature_of(code, run, place, declared.properties)
    properties = {
        key: part | declared.properties.get(key, {}) for key, part in signature.schema["properties"].items()
    }
    text, changes = for_kiln(code, run, signature.not_plain, place)
    return Derived(
        declared.name or _tool_name(original, function),
        signature.description or description or "",
        signature.schema | {"properties": properties},
        text,
        notes + changes + signature.notes,
        examples_in(function),
    )


def _split_location(location: str) -> tuple[str, str | None]:
    if not os.path.exists(location) and (parts := re.fullmatch(r"(.+?)::?([\w.]+)", location)):
        return parts[1], parts[2]
    return location, None


def _tool_name(code: PythonCode, function: Function) -> str:
    """A function whose name says nothing takes that of what it stands in, or of its file."""
    if function.name not in ("run", "_run", "forward"):
        return function.name
    holder = code.scope(function)
    if isinstance(holder, ast.ClassDef | Function):
        return holder.name
    return os.path.splitext(os.path.basename(code.source.path))[0]


def examples_in(function: Function) -> list[Example]:
    """Each `>>>` line of its docstring that calls it with literals."""
    try:
        shown = doctest.DocTestParser().get_examples(ast.get_docstring(function) or "")
    except ValueError:
        return []
    found = []
    for each in shown:
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            if each.exc_msg is None and (example := _example(function, each)):
                found.append(example)
    return found


def _example(function: Function, shown: doctest.Example) -> Example | None:
    match syntax_tree(shown.source).body:
        case [ast.Expr(ast.Call(ast.Name(function.name), positional, keywords))]:
            given = dict(zip((parameter.arg for parameter in function.args.args), positional, strict=False))
            given |= {keyword.arg or "": keyword.value for keyword in keywords}
            arguments = {name: _as_json(value) for name, value in given.items()}
            try:
                return Example(arguments, repr(_as_json(shown.want.strip())))
            except (ValueError, TypeError, SyntaxError):
                return Example(arguments)
    return None


def _as_json(literal: ast.expr | str) -> Any:
    return json.loads(json.dumps(ast.literal_eval(literal), allow_nan=False))
