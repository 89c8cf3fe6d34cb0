"""Read a plain Python function as a tool. The file is parsed, never imported."""

import ast
import json
import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from docstring_parser import Docstring, ParseError, parse

from kilnfmt.core.decoding import decode_leniently
from kilnfmt.core.model import Source
from kilnfmt.core.schema import json_type, validator
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.names import RESERVED_PARAMETERS
from kilnfmt.languages.python.annotations import Annotations, NoSchema, Schema
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.rewriting import renamed
from kilnfmt.languages.python.signatures import Function, Parameter, parameters_of
from kilnfmt.trees.base import Unreadable
from kilnfmt.trees.folder import FolderTree

_NO_DEFAULT: Any = object()


class Derived(NamedTuple):
    function: str
    description: str
    schema: Schema
    code: str


def derive(location: str, wanted: str | None) -> Derived:
    """`location` is FILE or FILE:FUNCTION. In a file of several functions, one called `wanted` is taken."""
    path, chosen = location, None
    if not os.path.exists(location) and (parts := re.fullmatch(r"(.+?)::?(\w+)", location)):
        path, chosen = parts.groups()
    try:
        data = FolderTree(os.path.dirname(os.path.abspath(path))).read(os.path.basename(path))
    except Unreadable as error:
        raise KilnfmtError(f"{path} {error.cause}", error.hint or "give a Python file") from None
    code = PythonCode(Source(path, path, decode_leniently(path, data).replace("\r\n", "\n")))
    if code.fault:
        raise KilnfmtError(f"{path}:{code.fault.line}: {code.fault.message}", code.fault.hint)
    function = _choose(code, chosen, wanted)
    docs = _docstring(function)
    described = {p.arg_name.lstrip("*"): " ".join((p.description or "").split()) for p in docs.params}
    properties, required = {}, []
    for parameter, default, _ in _parameters(path, function):
        properties[parameter.arg] = _property(code, parameter, default, described.get(parameter.arg))
        required += [] if default else [parameter.arg]
    schema = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    paragraphs = re.split(r"\n\s*\n", docs.description or "")
    description = "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs).strip()
    name = os.path.splitext(os.path.basename(path))[0] if function.name == "run" else function.name
    return Derived(name, description, schema, _as_run(code, function))


def _choose(code: PythonCode, chosen: str | None, wanted: str | None) -> Function:
    functions = {node.name: node for node in code.module.body if isinstance(node, Function)}
    public = [name for name in functions if not name.startswith("_")] or list(functions)
    public = [name for name in public if name != "main"] or public
    # A function that another one uses is a helper.
    owners = {name: {code.scope(use) for use in code.uses(name)} for name in public}
    outermost = [n for n in public if not any(functions[o] in owners[n] for o in public if o != n)]
    guesses = [wanted, "run", *(outermost if len(outermost) == 1 else ())]
    for name in [chosen] if chosen else guesses:
        if name is not None and name in functions:
            return functions[name]
    path = code.source.path
    if not functions:
        raise KilnfmtError(f"{path} defines no function at its top level", "give a file that does")
    problem = f"has no function `{chosen}`" if chosen else "has several functions"
    raise KilnfmtError(
        f"{path} {problem}; it has {', '.join(public)}", f"choose one: --from {path}:{public[0]}"
    )


def _docstring(function: Function) -> Docstring:
    text = ast.get_docstring(function) or ""
    try:
        return parse(text)
    except (ParseError, IndexError, ValueError):
        plain = Docstring()
        plain.short_description = text
        return plain


def _parameters(path: str, function: Function) -> Iterable[Parameter]:
    signature = function.args
    named = [*signature.args, *signature.kwonlyargs]
    for parameter in (*signature.posonlyargs, *filter(None, [signature.vararg])):
        message = f"{path}:{parameter.lineno}: `{parameter.arg}` cannot be passed by keyword, as Kiln does"
        raise KilnfmtError(message, "make it an ordinary parameter")
    for parameter in named:
        if parameter.arg in RESERVED_PARAMETERS:
            message = f"{path}:{parameter.lineno}: a parameter `{parameter.arg}` collides with Kiln's own"
            raise KilnfmtError(message, "rename it")
    return parameters_of(function).values()


def _property(
    code: PythonCode, parameter: ast.arg, default: ast.expr | None, description: str | None
) -> Schema:
    value, place = _json_value(default), f"{code.source.path}:{parameter.lineno}"
    if parameter.annotation is not None:
        try:
            schema = Annotations(code).schema(parameter.annotation)
        except (NoSchema, RecursionError) as error:
            hint = "use str, int, float, bool, None, list, dict, Literal, a TypedDict or a union of them"
            raise KilnfmtError(f"{place}: for `{parameter.arg}`, {error}", hint) from None
    elif isinstance(value, str | int | float):
        schema = {"type": json_type(value)}
    else:
        message = f"{place}: `{parameter.arg}` has no annotation to make a schema from"
        raise KilnfmtError(message, f"add one, such as `{parameter.arg}: str`")
    schema |= {"description": description} if description else {}
    if value is not _NO_DEFAULT and value is not None and validator(schema).is_valid(value):
        schema["default"] = value
    return schema


def _json_value(default: ast.expr | None) -> Any:
    try:
        return json.loads(json.dumps(ast.literal_eval(default), allow_nan=False)) if default else _NO_DEFAULT
    except (ValueError, TypeError):
        return _NO_DEFAULT


def _as_run(code: PythonCode, function: Function) -> str:
    """The file, with the function and its uses renamed: Kiln calls only `run`."""
    old, text = function.name, code.source.text
    if old == "run":
        return text
    uses = [use for use in code.uses(old) if function in code.visible_bindings(use)]
    for clash in code.bindings("run"):
        if (scope := code.scope(clash)) is None or any(code.scope(use) is scope for use in uses):
            place = f"{code.source.path}:{getattr(clash, 'lineno', 1)}"
            raise KilnfmtError(
                f"{place}: the name `run` is taken, and the tool needs it", "rename that `run`"
            )
    return renamed(code, old, "run")
