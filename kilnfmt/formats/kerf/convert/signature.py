"""Make the schema that Kiln needs for a Kerf tool, which declares none, from how it uses its parameters."""

import ast
from typing import Any

from kilnfmt.core.schema import JSON_TYPES
from kilnfmt.formats.kerf.registrations import Registration
from kilnfmt.languages.python.annotations import Annotations, NoSchema
from kilnfmt.languages.python.code import PythonCode


def signature_of(code: PythonCode, known: Registration) -> tuple[dict[str, Any], str]:
    """The schema of `run(input_data, params)`, and the annotation to write after `input_data`."""
    kind = _input_type(code, known)
    keys = dict.fromkeys(found[1] for use in _uses(code, known, 1)[1] if (found := code.keyed(use)))
    options = f"Options, among them: {', '.join(keys)}." if keys else "Options, if any."
    typed = {"type": JSON_TYPES[kind]} if kind else {}
    parameter = _uses(code, known, 0)[0]
    if kind in (None, "list") and parameter and parameter.annotation:
        try:
            typed = Annotations(code).schema(parameter.annotation)
        except (NoSchema, RecursionError):
            # The schema will list every type, which the tool's own annotation would contradict.
            kind = kind or "Any"
    schema = {
        "type": "object",
        "properties": {
            "input_data": {**typed, "description": "What the tool works on."},
            "params": {"type": "object", "description": options},
        },
        "required": ["input_data"],
        "additionalProperties": False,
    }
    return schema, f": {kind}" if kind else ""


def _input_type(code: PythonCode, known: Registration) -> str | None:
    """A chain starts with text, but a step may be meant to follow one that gives something else."""
    parameter, names = _uses(code, known, 0)
    uses = list(map(code.parent, names))
    if parameter and parameter.annotation:
        written = ast.unparse(parameter.annotation).lower()
        kind = written.partition("[")[0]
        return kind if kind in JSON_TYPES and kind != "bool" and "|" not in written else None
    given_to = {code.dotted(use.func) for use in uses if isinstance(use, ast.Call)}
    methods = {use.attr for use in uses if isinstance(use, ast.Attribute)}
    if "isinstance" in given_to:
        return None
    if methods & {"items", "keys", "values"} or any(map(code.keyed, names)):
        return "dict"
    is_iterated = any(isinstance(use, ast.For | ast.comprehension) for use in uses)
    may_be_other = is_iterated or given_to & {"sum", "sorted", "max", "min", "json.dumps"}
    return None if (may_be_other and not methods) or methods - set(dir(str)) else "str"


def _uses(code: PythonCode, known: Registration, index: int) -> tuple[ast.arg | None, list[ast.Name]]:
    """One of the tool's parameters, and each use of it."""
    parameters = [*known.function.args.posonlyargs, *known.function.args.args] if known.function else []
    if index >= len(parameters):
        return None, []
    parameter = parameters[index]
    return parameter, [use for use in code.uses(parameter.arg) if code.visible_bindings(use) == [parameter]]
