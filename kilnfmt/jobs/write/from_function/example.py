"""The calls that a function's docstring shows."""

import ast
import doctest
import json
from contextlib import suppress
from typing import Any, NamedTuple

from kilnfmt.languages.python.parsing import syntax_tree
from kilnfmt.languages.python.signatures import Function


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
