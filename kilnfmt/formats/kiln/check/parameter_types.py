"""Let the schema speak in mypy's copy: it types the parameters of `run`, and is tried against annotations."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from kilnfmt.check.checkers.casts import type_parameter, type_values
from kilnfmt.check.checkers.schema_types import Sample, as_far_as_seen, samples
from kilnfmt.check.context import RuleContext
from kilnfmt.check.shadow import HELPERS, ShadowFile
from kilnfmt.core.schema import JSON_TYPES
from kilnfmt.core.shapes import Shapes
from kilnfmt.formats.kiln.check.entry_point import signature
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import is_none
from kilnfmt.languages.python.control_flow import start_of
from kilnfmt.languages.python.regexes import may_not_match
from kilnfmt.languages.python.signatures import Parameter, converted_parameters
from kilnfmt.languages.python.values.known import KnownValues

_CONSTRAINTS = frozenset({"pattern", "format", "enum", "const"})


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
    first = min(uses, key=start_of)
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
