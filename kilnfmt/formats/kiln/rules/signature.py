"""The schema against the code. Kiln never compares them, so a mismatch first shows in front of a model."""

import ast
import keyword
import re
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.check.shadow import Diagnostic, ShadowFile
from kilnfmt.core.finding import Finding
from kilnfmt.core.places import json_line
from kilnfmt.core.schema import resolve
from kilnfmt.core.shapes import Shape
from kilnfmt.formats.kiln.check.entry_point import (
    JUDGE_ARGUMENTS,
    MEMOISERS,
    EntryPoint,
    arguments,
    entry_point,
    or_from_code,
    signature,
)
from kilnfmt.formats.kiln.check.values import Trial
from kilnfmt.formats.kiln.model.loadable import KILN_CODE
from kilnfmt.formats.kiln.model.names import RESERVED_PARAMETERS
from kilnfmt.formats.kiln.read.children import dig
from kilnfmt.formats.kiln.rules.examples import PLAIN, judge, parameters, tool

_TOOL = ("code_tool",)
_PROPERTIES = ("parameters_schema", "properties")
_REPEAT = "def run(text: str, times: int{}) -> str:\n    return text * times\n"
_BOTH = parameters(text="string", times="integer")
_OPTIONAL = parameters(("text",), text="string", times="integer")
_SCORE = 'def score({0}: str) -> dict[str, float]:\n    return {{"short": float(len({0}) < 80)}}\n'
_LIST_FOR_TUPLE = re.compile(r'type "list\[.*(?:has type|expected) "tuple\[')
_MISMATCHES = ("assignment", "list-item", "dict-item", "typeddict-item")


def _where(context: RuleContext, *pointer: str) -> str:
    return f"code_tool.kiln:{json_line(context.artifact, ('parameters_schema', *pointer))}"


@rule(
    "error",
    _TOOL,
    before=tool(PLAIN, parameters_schema=_BOTH),
    after=tool(_REPEAT.format(""), parameters_schema=_BOTH),
)
def property_not_accepted(context: RuleContext) -> Iterator[Finding]:
    """The schema lets the model send an argument that `run` does not take.

    Kiln passes every argument by keyword, so the call raises `TypeError`.
    """
    if not (found := context.derived(signature)):
        return
    entry, passed = found
    label = "the call fails whenever the model sends this"
    spare = [name for name in entry.parameters if name not in passed.properties]
    for name in _sendable_names(passed):
        if not entry.takes(name) and name not in entry.parameters:
            hint = or_from_code(context, _how_to_accept(name, spare))
            yield context.at_json(
                (*_PROPERTIES, name), f"run() does not take `{name}`", hint, label, key=True
            )
    if passed.invites_extras and entry.function.args.kwarg is None:
        key = "patternProperties" if passed.keywords.get("patternProperties") else "additionalProperties"
        message = "the schema invites other properties, but run() takes none"
        finding = context.at_json(
            ("parameters_schema", key), message, "add **kwargs to run()", label, key=True
        )
        # `true` only spells out the default, under which a model keeps to the listed properties.
        yield finding.as_warning(passed.keywords.get(key) is True)


def _sendable_names(passed: Shape) -> list[str]:
    names = [name for name, shapes in passed.properties.items() if shapes]
    if not passed.is_closed:
        names += sorted(passed.required - passed.properties.keys())
    return names


def _how_to_accept(name: str, spare: list[str]) -> str:
    """`spare` are the parameters that no property has the name of."""
    if not name.isidentifier() or keyword.iskeyword(name):
        return "no parameter can have this name: rename the property, or take **kwargs"
    if nearest := get_close_matches(name, spare, 1):
        return f"run() has `{nearest[0]}`: give both the same name"
    return f"add a parameter `{name}` to run(), or remove the property"


@rule(
    "error",
    _TOOL,
    before=tool(_REPEAT.format(""), parameters_schema=parameters(text="string")),
    after=tool(_REPEAT.format(""), parameters_schema=_BOTH),
)
def parameter_not_in_schema(context: RuleContext) -> Iterator[Finding]:
    """`run` requires a parameter that the schema does not mention.

    The model does not know of it, so every call fails. With a default, which is then all that it ever
    holds, this is only a warning. A name that starts with `_` is taken to be meant so.
    """
    if found := context.derived(signature):
        entry, passed = found
        for name, parameter in entry.parameters.items():
            if passed.properties.get(name) or name in passed.required:
                continue
            hint = or_from_code(context, f'add it to "properties" in {_where(context, "properties")}')
            label = "the model never sends this"
            if parameter.default is None:
                message = f"run() requires `{name}`, but the schema has no such property"
                yield context.at(parameter.node, message, f"give it a default, or {hint}", label)
            elif not name.startswith("_") and not passed.invites_extras:
                message = f"run() takes `{name}`, but the schema has no such property"
                yield context.at(parameter.node, message, f"remove it, or {hint}", label).as_warning()


@rule(
    "error",
    _TOOL,
    before=tool(_REPEAT.format(""), parameters_schema=_OPTIONAL),
    after=tool(_REPEAT.format(" = 1"), parameters_schema=_OPTIONAL),
)
def optional_without_default(context: RuleContext) -> Iterator[Finding]:
    """`run` requires a parameter that the schema leaves optional.

    The call fails whenever the model leaves it out. A `default` in the schema does not help: Kiln never
    fills it in.
    """
    if found := context.derived(signature):
        entry, passed = found
        for name, parameter in entry.parameters.items():
            if parameter.default is None and passed.properties.get(name) and name not in passed.required:
                message = f"`{name}` is optional in the schema, but run() requires it"
                hint = f'give it a default, or add "{name}" to "required" in {_where(context, "required")}'
                if "default" in passed.properties[name][0].keywords:
                    hint += "; Kiln does not fill in the schema's default"
                label = "the call fails whenever the model leaves this out"
                yield context.at(parameter.node, message, or_from_code(context, hint), label)


@rule("error", KILN_CODE, before=tool(PLAIN.replace("text: str", "text: str, /")), after=tool(PLAIN))
def positional_only(context: RuleContext) -> Iterator[Finding]:
    """A parameter stands before `/`, where no keyword can reach it.

    Kiln passes every argument by keyword.
    """
    if found := context.derived(signature):
        entry, passed = found
        for name, parameter in entry.parameters.items():
            is_harmless = parameter.default is not None and entry.takes(name)
            if parameter.positional_only and name in passed.properties and not is_harmless:
                message = f"`{name}` is positional-only, but Kiln passes it by keyword"
                yield context.at(parameter.node, message, "remove the `/`", "the call fails")


@rule(
    "error",
    _TOOL,
    before=tool(PLAIN.replace("text", "context"), parameters_schema=parameters(context="string")),
    after=tool(PLAIN.replace("text", "passage"), parameters_schema=parameters(passage="string")),
)
def reserved_name(context: RuleContext) -> Iterator[Finding]:
    """A property or the tool has a name that Kiln uses itself.

    `context` and `self` collide with the arguments of Kiln's own call, even if `run` takes `**kwargs`.
    A call to `task_response` is taken for the model's final answer, so a tool of that name never runs.
    """
    passed = context.derived(arguments)
    for name in RESERVED_PARAMETERS:
        if passed and (passed.properties.get(name) or name in passed.required):
            message = f"the parameter name `{name}` is reserved by Kiln"
            hint = "rename it, here and in run()"
            label = "the call fails before run() starts"
            yield context.at_json((*_PROPERTIES, name), message, hint, label, key=True)
    if context.artifact.function_name == "task_response":
        message = "the function name `task_response` is reserved by Kiln"
        yield context.at_json(
            ("tool_function_name",), message, "choose another name", "this tool is never run"
        )


@rule("error", KILN_CODE, before=tool(f"{PLAIN}\n\nrun = str.lower\n"), after=tool(PLAIN))
def entry_point_rebound(context: RuleContext) -> Iterator[Finding]:
    """`run` is bound again after its `def`.

    Kiln calls whatever the name holds last, so a reader of the first `def` sees the wrong program.
    `run = wrap(run)` is a decorator in other words, and is fine.
    """
    entry = context.derived(entry_point)
    if entry is None:
        return
    name = entry.function.name
    for node in entry.rebindings:
        hint = f"keep one `def {name}`, and give this another name"
        yield context.at(
            node, f"`{name}` is bound again here", hint, "the earlier def is not what Kiln calls"
        )


@rule(
    "error",
    KILN_CODE,
    before=tool(_REPEAT.format(""), parameters_schema=parameters(text="string", times="number")),
    after=tool(_REPEAT.format(""), parameters_schema=_BOTH),
    typed=True,
)
def schema_type_mismatch(context: RuleContext) -> Iterator[Finding]:
    """The schema lets through a value that the parameter's annotation rules out.

    Nothing converts arguments: they arrive as JSON's strings, numbers, booleans, lists, dicts and `None`,
    never as an enum, a date or a dataclass. A list for a `tuple` is only a warning.
    """
    if not (found := context.derived(signature)) or not context.shadows:
        return
    entry, passed = found
    for trial, said in _first_rejections(context.shadows[0]):
        node = entry.parameters[trial.parameter].node
        assert node.annotation is not None
        annotation = ast.unparse(node.annotation)
        message = f"`{trial.parameter}` is annotated `{annotation}`, but may be given {trial.sample.meaning}"
        hint = "change the annotation"
        if context.artifact.kind == "code_tool":
            hint += f", or the schema in {_where(context, 'properties', trial.parameter)}"
        label = "the code gets a type that it does not expect"
        finding = context.at(node, message, or_from_code(context, hint), label)
        yield finding.as_warning(_LIST_FOR_TUPLE.search(said.message) is not None)
    yield from _unhashable_arguments(context, entry, passed)


def _first_rejections(shadow: ShadowFile) -> Iterator[tuple[Trial, Diagnostic]]:
    """For each parameter, the first sample from the schema that mypy has refused for its annotation."""
    reported = set()
    for trial, said in shadow.rejected.items():
        if not isinstance(trial, Trial) or said.code not in _MISMATCHES or trial.parameter in reported:
            continue
        # A schema that lists no properties says nothing against a TypedDict's.
        if said.message.startswith("Missing key") and "{**" in trial.sample.expression:
            continue
        reported.add(trial.parameter)
        yield trial, said


def _unhashable_arguments(context: RuleContext, entry: EntryPoint, passed: Shape) -> Iterator[Finding]:
    for wrapper in entry.wrappers:
        if context.code.dotted(wrapper) not in MEMOISERS:
            continue
        for name, shapes in passed.properties.items():
            if name in entry.parameters and any(shape.type in ("array", "object") for shape in shapes):
                message = (
                    f"{entry.name} is cached, but `{name}` may be a list or a dict, which cannot be hashed"
                )
                yield context.at(wrapper, message, "remove the decorator: each call has a new process anyway")


@rule("error", ("code_judge",), before=judge(_SCORE.format("answer")), after=judge(_SCORE.format("output")))
def judge_parameters(context: RuleContext) -> Iterator[Finding]:
    """A judge's `score` does not fit Kiln's call.

    It must name `output` or `trace`, and may name `reference_data` and `task_input`. Kiln passes only
    those that are named, so `**kwargs` gets nothing.
    """
    if found := context.derived(signature):
        entry, _ = found
        known = JUDGE_ARGUMENTS.properties
        hint = f"Kiln can pass {', '.join(known)}"
        unknown = [p for name, p in entry.parameters.items() if name not in known and p.default is None]
        for parameter in unknown:
            message = f"score() requires `{parameter.node.arg}`, which Kiln never passes"
            yield context.at(parameter.node, message, hint, "every call fails")
        if not unknown and not entry.parameters.keys() & {"output", "trace"}:
            yield context.at(
                entry.function, "score() takes neither `output` nor `trace`", hint, "every call fails"
            )


@rule(
    "warning",
    ("code_tool",),
    before=tool(parameters_schema=parameters(text={"type": "string", "description": ""})),
    after=tool(parameters_schema=parameters(text={"type": "string", "description": "The text to shout."})),
)
def undescribed_parameter(context: RuleContext) -> Iterator[Finding]:
    """A parameter has an empty description, or has none while others of the tool do.

    The model has only its name and its type to go by. One that the tool's description names is left alone.
    """
    schema = context.artifact.schema
    properties = dig(schema, ("properties",))
    if not isinstance(properties, dict):
        return
    parts = {name: part for name, part in properties.items() if isinstance(part, dict)}
    bare = {name: part for name, part in parts.items() if not _is_described(schema, part)}
    for name, part in bare.items():
        is_oversight = "description" in part or len(bare) < len(parts)
        if is_oversight and name not in context.artifact.description:
            message = f"the parameter `{name}` has no description"
            hint = or_from_code(context, 'add a "description" for the model') + " once the docstring has one"
            yield context.at_json((*_PROPERTIES, name), message, hint, key=True)


def _is_described(schema: Any, part: dict[str, Any]) -> bool:
    """Itself, or by what it refers to."""
    target = resolve(schema, part["$ref"]) if isinstance(part.get("$ref"), str) else None
    return any(str(dig(each, ("description",)) or "").strip() for each in (part, target))
