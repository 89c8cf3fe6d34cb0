"""Make a tool of a function in any Python file. Files are parsed, never imported.

originals.py   where the user's files are read from
choosing.py    which function is meant
declared.py    what its framework is told of it
parameters.py  takes away the parameters that no model gave
lifting.py     brings it to the top level, with methods.py for a method
frameworks.py  takes away the decorators of FastMCP, LangChain and their like
modules.py     one of the user's files, and its imports of the others
slicing.py     the statements of a file that the function needs
unreached.py   the methods that it does not
bundling.py    those of all the files, as one
arguments.py   does the work of an `args_schema`
losses.py      refuses code that still counts on its old host
adapting.py    makes the function into Kiln's `run`
"""

import ast
import doctest
import json
import os
import re
from contextlib import suppress
from typing import Any, NamedTuple

from kilnfmt.core.model import Source
from kilnfmt.core.schema import Schema
from kilnfmt.core.wording import first_few
from kilnfmt.formats.python.registrations import Tool, tools_offered_by
from kilnfmt.jobs.write.from_function.adapting import described, for_kiln, goes_beyond_schema
from kilnfmt.jobs.write.from_function.arguments import with_model
from kilnfmt.jobs.write.from_function.bundling import Bundle, bundled
from kilnfmt.jobs.write.from_function.choosing import choose
from kilnfmt.jobs.write.from_function.declared import Declared, declared_for
from kilnfmt.jobs.write.from_function.frameworks import is_framework_decorator
from kilnfmt.jobs.write.from_function.lifting import Entry, borrowing, lifted
from kilnfmt.jobs.write.from_function.losses import require_nothing_lost
from kilnfmt.jobs.write.from_function.originals import Originals, on_disk
from kilnfmt.jobs.write.from_function.parameters import with_own_parameters
from kilnfmt.jobs.write.signature import signature_of
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import is_none
from kilnfmt.languages.python.linking import Program, functions_in
from kilnfmt.languages.python.parsing import syntax_tree
from kilnfmt.languages.python.rewriting import parsed
from kilnfmt.languages.python.signatures import Function, definitions, parameters_of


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
    given, chosen = _split_location(location)
    originals, path = on_disk(given)
    program = originals.program
    code = originals.read(path)
    marked = [
        function
        for function in functions_in(code)
        if any(is_framework_decorator(program, code, mark) for mark in function.decorator_list)
    ]
    function = choose(code, chosen, wanted, marked, given)
    offered = [tool for tool in tools_offered_by(program, code) if tool.function is function]
    tool = max(offered, key=lambda each: len(each.settings), default=None)
    derived = _derived(originals, code, function, tool, description)
    return derived._replace(function=derived.function or _tool_name(code, function))


def derive_tool(originals: Originals, tool: Tool) -> Derived:
    """From a function as a framework offers it, wherever that is registered."""
    derived = _derived(originals, tool.code, tool.function, tool, None)
    return derived._replace(function=derived.function or tool.name)


def _derived(
    originals: Originals, original: PythonCode, function: Function, tool: Tool | None, description: str | None
) -> Derived:
    """Its `function` is empty unless the framework is told a name."""
    place = f"{originals.shown(original.source.path)}:{function.lineno}"
    declared = declared_for(originals.program, original, function, tool, place)
    entry = _entry(originals.program, original, function, tool, declared.hidden, place)
    name = entry.name
    (text, left_out, notes), known = _gathered(
        originals, entry, declared, tool.framework if tool else "", place
    )
    if left_out := list(dict.fromkeys([*entry.left_out, *left_out])):
        notes.insert(0, f"left out: {first_few(left_out, 20)}")
    if description := description or declared.description:
        text, is_replaced = described(parsed(text), name, description)
        if is_replaced:
            notes.append("the docstring now says what the model is told")

    code = parsed(text)
    run = definitions(code.module, name)[-1]
    notes += require_nothing_lost(code, run, place)
    signature = signature_of(code, run, place, [*known, *_untyped(run, tool)])
    properties = {key: part | known.get(key, {}) for key, part in signature.schema["properties"].items()}
    checked = [] if declared.model else _validated(code, run, tool)
    text, changes = for_kiln(code, run, signature.not_plain + checked, place)
    return Derived(
        declared.name or "",
        signature.description or description or "",
        signature.schema | {"properties": properties},
        text,
        [*notes, *declared.notes, *changes, *signature.notes],
        examples_in(function),
    )


def _entry(
    program: Program, code: PythonCode, function: Function, tool: Tool | None, hidden: list[str], place: str
) -> Entry:
    path = code.source.path
    framework = tool.framework if tool else ""
    text, dropped = with_own_parameters(program, code, function, hidden, framework, place)
    changed = PythonCode(Source(path, path, text))
    same = functions_in(changed)[functions_in(code).index(function)]
    entry = lifted(program, changed, same, tool, place)
    return entry._replace(left_out=dropped + entry.left_out)


def _gathered(
    originals: Originals, entry: Entry, declared: Declared, framework: str, place: str
) -> tuple[Bundle, dict[str, Schema]]:
    """All the code that it needs, and the schemas of the parameters that are declared apart from it."""
    if declared.model is None:
        return bundled(originals, entry, {entry.name}), declared.properties
    home, cls = declared.model
    assert isinstance(cls, ast.ClassDef)
    entry, model = borrowing(originals.program, entry, home.source.path, cls.name, place)
    bundle = bundled(originals, entry, {entry.name, model})
    text, properties = with_model(parsed(bundle.text), entry.name, model, framework, place)
    # The model stays only if the function now uses it.
    text = bundled(originals, entry._replace(texts={entry.path: text}), {entry.name}).text
    return bundle._replace(text=text), properties


def _validated(code: PythonCode, function: Function, tool: Tool | None) -> list[str]:
    """The parameters for which its framework did more than Kiln does with the schema."""
    if tool is None or tool.framework in ("open_webui", "smolagents"):
        return []
    parameters = parameters_of(function).values()
    return [node.arg for node, given, _ in parameters if goes_beyond_schema(code, node.annotation, given)]


def _untyped(function: Function, tool: Tool | None) -> list[str]:
    """To a framework, these take any value. In Pydantic AI, one of them may be the context."""
    parameters = parameters_of(function).values() if tool and tool.framework != "pydantic_ai" else ()
    return [arg.arg for arg, given, _ in parameters if not arg.annotation and (not given or is_none(given))]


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
