"""Make a tool of a function in any Python file. Files are parsed, never imported."""

import ast
import doctest
import json
import os
import re
from contextlib import suppress
from typing import Any, NamedTuple

from kilnfmt.core.wording import first_few
from kilnfmt.jobs.write.from_function.adapting import described, for_kiln
from kilnfmt.jobs.write.from_function.bundling import bundled
from kilnfmt.jobs.write.from_function.choosing import at_top_level, choose
from kilnfmt.jobs.write.from_function.frameworks import declared_for, without_context
from kilnfmt.jobs.write.from_function.modules import read_module
from kilnfmt.jobs.write.signature import signature_of
from kilnfmt.languages.python.annotations import Schema
from kilnfmt.languages.python.parsing import syntax_tree
from kilnfmt.languages.python.rewriting import parsed
from kilnfmt.languages.python.signatures import Function, definitions


class Example(NamedTuple):
    arguments: dict[str, Any]
    result: str | None = None
    """As a Python literal, if it is known."""


def examples_in(function: Function) -> list[Example]:
    """Each `>>>` line that calls it with literals."""
    found = []
    with suppress(ValueError):
        for shown in doctest.DocTestParser().get_examples(ast.get_docstring(function) or ""):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                found += _example(function, shown) if shown.exc_msg is None else []
    return found


def _example(function: Function, shown: doctest.Example) -> list[Example]:
    match syntax_tree(shown.source).body:
        case [ast.Expr(ast.Call(ast.Name(function.name), positional, keywords))]:
            given = dict(zip((parameter.arg for parameter in function.args.args), positional, strict=False))
            given |= {keyword.arg or "": keyword.value for keyword in keywords}
            arguments, result = {name: _as_json(value) for name, value in given.items()}, None
            with suppress(ValueError, TypeError, SyntaxError):
                result = repr(_as_json(shown.want.strip()))
            return [Example(arguments, result)]
    return []


def _as_json(literal: ast.expr | str) -> Any:
    return json.loads(json.dumps(ast.literal_eval(literal), allow_nan=False))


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
    path, chosen = location, None
    if not os.path.exists(location) and (parts := re.fullmatch(r"(.+?)::?([\w.]+)", location)):
        path, chosen = parts.groups()
    original = read_module(path)
    function = choose(original, chosen, wanted)
    place, declared = f"{path}:{function.lineno}", declared_for(original, function)
    text, name = at_top_level(original, function)
    text, dropped = without_context(parsed(text), name, place)
    text, left_out, notes = bundled(path, text, name)
    if description := description or declared.description:
        text, replaced = described(parsed(text), name, description)
        notes += ["the docstring now says what the model is told"] * replaced
    code = parsed(text)
    run = definitions(code.module, name)[-1]
    signature = signature_of(code, run, place, declared.properties)
    properties = {
        key: part | declared.properties.get(key, {}) for key, part in signature.schema["properties"].items()
    }
    text, changes = for_kiln(code, run, signature.not_plain, place)
    left_out = list(dict.fromkeys([*dropped, *left_out]))
    notes = [f"left out: {first_few(left_out, 20)}"] * bool(left_out) + notes + changes + signature.notes
    is_nameless = function.name in ("run", "_run", "forward")
    owner = getattr(original.scope(function), "name", os.path.splitext(os.path.basename(path))[0])
    return Derived(
        declared.name or (owner if is_nameless else function.name),
        signature.description or description or "",
        signature.schema | {"properties": properties},
        text,
        notes,
        examples_in(function),
    )
