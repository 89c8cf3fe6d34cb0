"""What the model is told of a parameter, against what the code makes of it."""

import ast
from collections.abc import Iterator
from typing import Any

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.shapes import Shapes
from kilnfmt.core.wording import first_few
from kilnfmt.formats.kiln.check.entry_point import arguments, entry_point, or_from_code, signature
from kilnfmt.formats.kiln.rules.examples import parameters, tool
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import NotConstant, constant, is_none
from kilnfmt.languages.python.scopes import names_in
from kilnfmt.languages.python.unused import unused_parameters
from kilnfmt.languages.python.values.tracing import lookup_in

_TOOL = ("code_tool",)
_REPEAT = "def run(text: str, times: int = {}) -> str:\n    return text * {}\n"
_TIMES = parameters(("text",), text="string", times={"type": "integer", "default": 2})
_SOUND = tool(_REPEAT.format(2, "times"), parameters_schema=_TIMES)


@rule("warning", _TOOL, before=tool(_REPEAT.format(3, "times"), parameters_schema=_TIMES), after=_SOUND)
def default_mismatch(context: RuleContext) -> Iterator[Finding]:
    """The code's default differs from the schema's.

    Kiln never fills in a schema's `default`, so the model is told one value and gets another.
    """
    if "'default'" not in repr(context.artifact.schema):
        return
    names = names_in(context.code.module.body)
    for name, node, shapes in _defaults(context):
        told = [shape.keywords["default"] for shape in shapes if shape.keywords.get("default") is not None]
        try:
            used: Any = constant(node, names)
        except NotConstant:
            continue
        if told and used is not None and used not in told:
            message = f"`{name}` defaults to {used!r:.60} here, and to {told[0]!r:.60} in the schema"
            is_declared = isinstance(context.code.parent(node), ast.arguments)
            hint = or_from_code(context, "make the two agree") if is_declared else "make the two agree"
            yield context.at(node, message, hint, "this is what the tool uses")


def _defaults(context: RuleContext) -> Iterator[tuple[str, ast.expr, Shapes]]:
    """Each expression that stands in for an absent property: a default, or what replaces a None."""
    yield from _parameter_defaults(context)
    yield from _lookup_defaults(context)


def _parameter_defaults(context: RuleContext) -> Iterator[tuple[str, ast.expr, Shapes]]:
    if not (found := context.derived(signature)):
        return
    entry, passed = found
    for name, parameter in entry.parameters.items():
        if parameter.default is None or name in passed.required:
            continue
        shapes = passed.properties.get(name, ())
        if is_none(parameter.default):
            yield from ((name, node, shapes) for node in _replacements(context.code, name))
        else:
            yield name, parameter.default, shapes


def _lookup_defaults(context: RuleContext) -> Iterator[tuple[str, ast.expr, Shapes]]:
    """Such as the 10 in `options.get("limit", 10)`."""
    values = context.values
    for call in context.code.nodes(ast.Call):
        lookup = lookup_in(call)
        if lookup and lookup.fallback and (holder := values.of(lookup.holder)):
            for shape in holder.shapes:
                if lookup.key not in shape.required:
                    yield lookup.key, lookup.fallback, shape.properties.get(lookup.key, ())


def _replacements(code: PythonCode, name: str) -> Iterator[ast.expr]:
    """The `x` of `name or x`, and of `if name is None: name = x`."""
    for use in code.uses(name):
        above = code.parent(use)
        match above, above and code.parent(above):
            case ast.BoolOp(ast.Or(), [first, last]), _ if first is use:
                yield last
            case ast.Compare(_, [ast.Is()]), ast.If(_, [ast.Assign([ast.Name(target)], value)]) if (
                target == name
            ):
                yield value


@rule("warning", _TOOL, before=tool(_REPEAT.format(2, 2), parameters_schema=_TIMES), after=_SOUND)
def unused_parameter(context: RuleContext) -> Iterator[Finding]:
    """The schema offers a parameter that the code never reads.

    The model takes trouble over it, and what it sends is ignored. A decorator whose own code names the
    parameter is taken to use it.
    """
    code = context.code
    entry, passed = context.derived(entry_point), context.derived(arguments)
    if entry is None or passed is None or entry.rebindings:
        return
    hint = "use it, or take it out of the schema and of run()"
    message = "the schema has {}, which the code never reads"
    unread = unused_parameters(context.program, code, entry.function, entry.wrappers)
    if unused := [each for each in unread if passed.properties.get(each.arg) and entry.takes(each.arg)]:
        names = first_few([f"`{each.arg}`" for each in unused])
        yield context.at(unused[0], message.format(names), hint, "what the model sends is ignored")
    if entry.gets_arguments and (read := _keys_read(code, entry.function.args.kwarg)) is not None:
        for name, shapes in passed.properties.items():
            if shapes and name not in read and name not in entry.parameters:
                pointer = ("parameters_schema", "properties", name)
                yield context.at_json(pointer, message.format(f"`{name}`"), hint, key=True)


def _keys_read(code: PythonCode, rest: ast.arg | None) -> set[str] | None:
    """The keys that are taken from `**kwargs`, or None if it is also used as a whole."""
    if rest is None or code.uses("locals") or code.uses("vars"):
        return None
    keyed = [code.keyed(use) for use in code.uses(rest.arg)]
    return None if None in keyed else {found[1] for found in keyed if found}
