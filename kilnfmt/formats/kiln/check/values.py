"""Where a tool's JSON comes from: the arguments of `run`, and the replies of other tools.

In mypy's copy the schema types the parameters of `run`, and is tried against their annotations.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from kilnfmt.check.checkers.schema_types import Sample, as_far_as_seen, samples, type_parameter, type_values
from kilnfmt.check.context import RuleContext
from kilnfmt.check.shadow import HELPERS, ShadowFile
from kilnfmt.core.giving_up import cached_with_reasons, watching
from kilnfmt.core.model import Source
from kilnfmt.core.schema import JSON_TYPES
from kilnfmt.core.shapes import ANY, Shape, Shapes, TooComplex, shapes_of
from kilnfmt.formats.kiln.check.entry_point import find_entry_point, signature
from kilnfmt.formats.kiln.check.tool_calls import Use, uses
from kilnfmt.languages.python.bindings import consumers
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import is_none, string_in
from kilnfmt.languages.python.control_flow import first_reached
from kilnfmt.languages.python.regexes import may_not_match
from kilnfmt.languages.python.signatures import Parameter, converted_parameters
from kilnfmt.languages.python.values.known import KnownValues
from kilnfmt.languages.python.values.tracing import Inputs, Value, default_shapes, either

PROSE = (Shape("string", {"format": "prose"}),)
"""A reply that is certain not to be JSON."""
_JSON_START = re.compile(r'\s*(?:$|[-"\[{\d]|true|false|null|NaN|Infinity)')
_CONSTRAINTS = frozenset({"pattern", "format", "enum", "const"})


def inputs(context: RuleContext) -> Inputs:
    values: dict[ast.AST, Value] = dict(_arguments(context))
    for _, call, shapes in context.derived(parsed_replies):
        if shapes is not PROSE:
            values[call] = Value(shapes, "reply")
    return Inputs(values)


def parsed_replies(context: RuleContext) -> list[tuple[Use, ast.Call, Shapes]]:
    """Each `json.loads` of a reply whose shape is certain."""
    found = []
    for use in context.derived(uses):
        if use.call is None or len(use.callees) != 1:
            continue
        callee = use.callees[0]
        for parse in _parses(context.code, use.call):
            if shapes := _reply(callee.code) if callee.code else _structured_reply(callee.reply_schema):
                found.append((use, parse, shapes))
    return found


def _structured_reply(schema: object) -> Shapes:
    """Kiln hands over the structured content whole, even a `{"result": ...}`, if it fits the schema."""
    # The server's author chose the schema, so one that is past a limit only leaves the reply untyped.
    with watching(), suppress(TooComplex):
        return tuple(shape for shape in shapes_of(schema) if shape.type == "object")
    return ()


def _parses(code: PythonCode, call: ast.Call) -> Iterator[ast.Call]:
    """Each plain `json.loads` of what a call gives."""
    above = code.parent(call)
    for user, _ in consumers(code, above if isinstance(above, ast.Await) else call):
        if isinstance(user, ast.Call) and code.dotted(user.func) == "json.loads" and not user.keywords:
            yield user


def _arguments(context: RuleContext) -> Iterator[tuple[ast.arg, Value]]:
    found = context.derived(signature)
    if found is None:
        return
    entry, passed = found
    for name, parameter in entry.parameters.items():
        if (shapes := passed.properties.get(name)) and not parameter.positional_only:
            if name not in passed.required and parameter.default is not None:
                shapes += default_shapes(parameter.default)
            yield parameter.node, Value(shapes, "schema")
    if (rest := entry.function.args.kwarg) and context.artifact.kind == "code_tool":
        others = {name: shapes for name, shapes in passed.properties.items() if name not in entry.parameters}
        yield rest, Value((passed._replace(properties=others),), "schema")


@cached_with_reasons(256)
def _reply(text: str) -> Shapes:
    """What parsing the reply of the tool with this code gives. Nothing, unless every `return` is plain."""
    code = PythonCode(Source("", "", text), entry_point="run")
    entry = find_entry_point(code, "run")
    if entry is None or not entry.gives_result or code.yields(entry.function):
        return ()
    results = code.returned(entry.function)
    if results and all(map(_is_prose, results)):
        return PROSE
    values = KnownValues(code)
    annotation = entry.function.returns if len(results) == 1 else None
    # The caller may well know when there is no answer.
    whole = either(_parsed(values, result, annotation) for result in results if not is_none(result))
    return values.settled(whole.shapes) if whole else ()


def _parsed(values: KnownValues, result: ast.expr, annotation: ast.expr | None) -> Value | None:
    """What a caller gets by parsing one result."""
    match result:
        case ast.Call(function, [dumped]) if values.code.dotted(function) == "json.dumps":
            return values.of(dumped)
    value = values.of(result) or _promised(values.code, annotation)
    # A string is sent as it is, and may hold any JSON.
    return None if value and "string" in value.types else value


def _promised(code: PythonCode, annotation: ast.expr | None) -> Value | None:
    """A list or a dict of anything, if the annotation says so."""
    outer = annotation.value if isinstance(annotation, ast.Subscript) else annotation
    name = (outer and code.dotted(outer)) or ""
    type = {"list": "array", "dict": "object"}.get(name.removeprefix("typing.").lower())
    return Value((Shape(type, items=ANY, extra=ANY),)) if type else None


def _is_prose(node: ast.expr) -> bool:
    start = string_in(node.values[0] if isinstance(node, ast.JoinedStr) and node.values else node)
    return start is not None and len(start) > 2 and not _JSON_START.match(start)


class Trial(NamedTuple):
    """The tag of a line that assigns a sample to a parameter's annotation."""

    parameter: str
    sample: Sample


def type_parameters(context: RuleContext, shadow: ShadowFile) -> None:
    values = context.values
    _type_entry_point(context, shadow, values)
    type_values(shadow, values)


def _type_entry_point(context: RuleContext, shadow: ShadowFile, values: KnownValues) -> None:
    if not (found := context.derived(signature)):
        return
    entry, passed = found
    trials: list[tuple[str, Trial]] = []
    converted = converted_parameters(entry.function)
    for name, parameter in entry.parameters.items():
        node, default, _ = parameter
        if (value := values.of(node)) is None or name in converted:
            continue
        if default and (name in passed.required or node.annotation is None):
            shadow.wrap(default, f"{HELPERS}.as_any")
        type_parameter(shadow, values, node, value.shapes)
        shadow.unchecked.update(_unchecked_uses(context.code, node, value.shapes))
        trials += _trials(context.code, parameter, passed.properties[name])
    if trials:
        shadow.append("def _kilnfmt_trials() -> None:")
    for number, (annotation, trial) in enumerate(trials):
        shadow.append(f"    _{number}: {annotation} = {trial.sample.expression}", trial)


def _trials(code: PythonCode, parameter: Parameter, shapes: Shapes) -> list[tuple[str, Trial]]:
    """The samples to try against a parameter's annotation, each with the text of that."""
    if parameter.node.annotation is None or _plainly_fits(code, parameter.node.annotation, shapes):
        return []
    annotation = _annotation(parameter)
    seen = as_far_as_seen(shapes, _levels(code, annotation), sees_values="Literal" in code.source.text)
    return [(annotation, Trial(parameter.node.arg, sample)) for sample in samples(seen)]


def _unchecked_uses(code: PythonCode, parameter: ast.arg, shapes: Shapes) -> Iterator[ast.expr]:
    """The first use of an argument, which nothing can have tested yet, and a search of it for a pattern."""
    uses = [use for use in code.uses(parameter.arg) if code.visible_bindings(use) == [parameter]]
    if not uses or code.uses("locals"):
        return
    first = first_reached(code, uses)
    if len({shape.type for shape in shapes}) > 1:
        yield first
    call = code.parent(first)
    is_any_text = all(shape.keywords.keys().isdisjoint(_CONSTRAINTS) for shape in shapes)
    if isinstance(call, ast.Call) and is_any_text and may_not_match(code, call):
        yield call


def _plainly_fits(code: PythonCode, annotation: ast.expr, shapes: Shapes) -> bool:
    """The usual case, which mypy need not be asked about."""
    name = annotation.id if isinstance(annotation, ast.Name) else ""
    fits = {JSON_TYPES.get(name)} - {"array", "object"}
    if name == "float":
        fits.add("integer")
    return not code.bindings(name) and all(shape.type in fits for shape in shapes)


def _levels(code: PythonCode, annotation: str) -> float:
    """How deep an annotation can look into a value. A class or an alias of the tool's own has no bound."""
    bindings = (binding for name in re.findall(r"\w+", annotation) for binding in code.bindings(name))
    is_spelt_out = all(isinstance(binding, ast.alias) for binding in bindings)
    return annotation.count("[") + 1 if is_spelt_out else float("inf")


def _annotation(parameter: Parameter) -> str:
    assert parameter.node.annotation is not None
    text = re.sub(r"[\r\n]", " ", ast.unparse(parameter.node.annotation))
    return f"{HELPERS}.Optional[{text}]" if is_none(parameter.default) else text
