"""Rules for the shape of a BaseTool's class."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import project_rule, rule
from kilnfmt.check.settings import Settings
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import Artifact, Pointer
from kilnfmt.core.places import at_file, at_node
from kilnfmt.core.project import Project
from kilnfmt.core.schema import BRANCHING, SchemaFault, schema_fault
from kilnfmt.formats.basetool.check.code import host_parameters, tool_class
from kilnfmt.formats.basetool.classes import FIELDS, HOST_MODULE, PREFIX, SERVER_MODULE, ToolClass, classes_of
from kilnfmt.formats.basetool.rules.examples import CODE, example
from kilnfmt.languages.python.code import needed_imports
from kilnfmt.languages.python.signatures import Function, call_fault

_KINDS = ("basetool",)
_REFUSED = "the host refuses the tool"
_DECLARE_MORE = frozenset({*BRANCHING, "patternProperties", "$ref"})
_NEEDED = {
    "name": f'name = "{PREFIX}..."',
    "description": 'description = "..."',
    "input_schema": 'input_schema = {"type": "object", "properties": {...}}',
    "execute": "def execute(self, params, ctx) -> str",
}


@rule("error", _KINDS, before=example("Shout(BaseTool)", "Shout"), after=example())
def basetool_no_class(context: RuleContext) -> Iterator[Finding]:
    """A file does not have exactly one subclass of `BaseTool` at its top level.

    The host takes one tool from each file. With several, which one it takes is not documented, so that
    gives a warning; kilnfmt takes the first.
    """
    artifact = context.artifact
    classes = classes_of(artifact)
    if context.compiles and not classes:
        message = "no class at the top level of this file inherits from BaseTool"
        yield at_file(artifact, artifact.path, None, message, "write `class MyTool(BaseTool):`")
    for extra in classes[1:]:
        message = f"`{extra.node.name}` is a second tool in this file, after `{classes[0].node.name}`"
        yield context.at(extra.node, message, "move it to a file of its own").as_warning()


@rule("error", _KINDS, before=example("from base", "from app.plugins.base"), after=example())
def basetool_wrong_import(context: RuleContext) -> Iterator[Finding]:
    """`BaseTool` is imported from somewhere other than `base`.

    The host's own plugins use `app.plugins.base`, which does not exist where custom tools run.
    """
    for node, module in needed_imports(context.code):
        if module != HOST_MODULE and is_host_import(node, module):
            hint = f"write `from {HOST_MODULE} import BaseTool, SandboxToolContext`"
            yield context.at(node, f"`{module}` does not exist where custom tools run", hint)


def is_host_import(node: ast.AST, module: str) -> bool:
    names = {alias.name for alias in node.names} if isinstance(node, ast.ImportFrom) else set()
    return module in (HOST_MODULE, SERVER_MODULE) or bool(names & {"BaseTool", "SandboxToolContext"})


@rule("error", _KINDS, before=example("description =", "summary ="), after=example())
def basetool_missing_member(context: RuleContext) -> Iterator[Finding]:
    """The class lacks `name`, `description`, `input_schema` or `execute`.

    The host checks for all four when the tool is saved.
    """
    if (found := tool_class(context)) is None:
        return
    for member, example_line in _NEEDED.items():
        if member not in found.members:
            message = f"`{found.node.name}` has no `{member}`"
            finding = context.at(found.node, message, f"add `{example_line}`", _REFUSED)
            yield finding._replace(severity="warning", label="") if found.is_open else finding


@rule("warning", _KINDS, before=example('"custom_shout"', '"CUSTOM_SHOUT".lower()'), after=example())
def basetool_unreadable_member(context: RuleContext) -> Iterator[Finding]:
    """A value of the class can be told only by running the file.

    It cannot be checked, shown or converted. Literals, and constants made of them, can be read.
    """
    if (found := tool_class(context)) is None:
        return
    for field in FIELDS:
        if field in found.members and field not in found.values:
            message = f"`{field}` cannot be read without running the file, so it is not checked"
            yield context.at(found.members[field] or found.node, message, "write it as a literal")


@rule("error", _KINDS, before=example('"custom_shout"', '"shout"'), after=example())
def basetool_invalid_member(context: RuleContext) -> Iterator[Finding]:
    """The name, the description or the category is not one that the host takes.

    The name is in snake_case and starts with `custom_`. The other two are text, and the description is
    not empty.
    """
    if (found := tool_class(context)) is None:
        return
    for field, value in found.values.items():
        if fault := _member_fault(field, value):
            yield context.at(found.members[field] or found.node, *fault, _REFUSED)


def _member_fault(field: str, value: object) -> tuple[str, str] | None:
    """A message and a hint."""
    if field == "name" and not (isinstance(value, str) and re.fullmatch(f"{PREFIX}[a-z0-9_]+", value)):
        message = f"the name must be in snake_case and start with `{PREFIX}`, but is {value!r:.80}"
        return message, f'write "{_valid_name(str(value)):.80}"'
    if field == "description" and not (isinstance(value, str) and value.strip()):
        return "the description must be text, and not empty", "say what the tool does"
    if field == "category" and not isinstance(value, str | None):
        return "the category must be text", "correct it, or leave it out"
    return None


def _valid_name(name: str) -> str:
    words = re.findall("[a-z0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower())
    return PREFIX + ("_".join(words).removeprefix(PREFIX) or "tool")


@rule("error", _KINDS, before=example('"string"', '"str"'), after=example())
def basetool_invalid_schema(context: RuleContext) -> Iterator[Finding]:
    """`input_schema` is not a JSON Schema for an object.

    The model's provider refuses the tool, or the model has to guess its arguments.
    """
    found = tool_class(context)
    if found is None or "input_schema" not in found.values:
        return
    schema = found.values["input_schema"]
    if fault := _schema_fault(schema):
        message = f"`input_schema` is not valid: {fault.message}"
        yield context.at(_part(found, fault.pointer), message, fault.hint)
    elif "properties" in schema and _DECLARE_MORE.isdisjoint(schema):
        for index, name in enumerate(schema.get("required", ())):
            if name not in schema["properties"]:
                message = f"`{name}` is required, but is not among the properties"
                hint = "describe it there, or correct the name"
                yield context.at(_part(found, ("required", index)), message, hint)


def _schema_fault(schema: object) -> SchemaFault | None:
    if not isinstance(schema, dict):
        return SchemaFault("it must be a dict", f"write {_NEEDED['input_schema']}", ())
    if fault := schema_fault(schema):
        return fault
    if schema.get("type") != "object":
        return SchemaFault('it must have "type": "object"', "arguments always come as one object", ("type",))
    return None


def _part(found: ToolClass, pointer: Pointer) -> ast.AST:
    """The expression in `input_schema` that `pointer` leads to, as far as it is written out."""
    node = found.members["input_schema"] or found.node
    for step in pointer:
        parts: dict[object, ast.expr] = {}
        if isinstance(node, ast.Dict):
            parts = {
                k.value: v for k, v in zip(node.keys, node.values, strict=True) if isinstance(k, ast.Constant)
            }
        elif isinstance(node, ast.List):
            parts = dict(enumerate(node.elts))
        if step not in parts:
            break
        node = parts[step]
    return node


@rule("error", _KINDS, before=example("params, ctx", "params"), after=example())
def basetool_wrong_signature(context: RuleContext) -> Iterator[Finding]:
    """The host cannot make the class, or cannot call its `execute`.

    It makes the class with no arguments, calls `execute(params, ctx)`, and awaits nothing.
    """
    found = tool_class(context)
    if found is None:
        return
    hint = f"write `{_NEEDED['execute']}`"
    if isinstance(start := found.members.get("__init__"), Function) and (fault := call_fault(start, 1)):
        yield context.at(start, f"the host passes nothing to __init__, but it {fault}", "give that a default")
    if found.execute and (message := _execute_fault(found.execute)):
        yield context.at(found.execute, message, hint)
    if isinstance(value := found.members.get("execute"), ast.Constant):
        yield context.at(value, "`execute` must be a method", hint)


def _execute_fault(execute: Function) -> str | None:
    if isinstance(execute, ast.AsyncFunctionDef):
        return "`execute` is async, but the host never awaits it"
    if not execute.decorator_list and (fault := call_fault(execute, 3)):
        return f"the host calls execute(self, params, ctx), but it {fault}"
    if [parameter.arg for parameter in host_parameters(execute)] == ["ctx", "params"]:
        return "`ctx` and `params` are in the wrong order"
    return None


@project_rule(
    "error",
    _KINDS,
    before=example(yell_py=CODE),
    after=example(yell_py=CODE.replace("custom_shout", "custom_yell")),
)
def basetool_duplicate_name(project: Project, _: Settings) -> Iterator[tuple[Artifact, Finding]]:
    """Two active tools in one folder have the same name.

    The model calls a tool by its name, so only one of them can be reached.
    """
    first: dict[str, Artifact] = {}
    for tool in project.artifacts:
        if not tool.function_name or tool.archived:
            continue
        if (other := first.setdefault(tool.function_name, tool)) is not tool:
            message = f"`{tool.function_name}` is also the name of the tool in {other.id}"
            hint = "rename one, or set `active = false` in its sidecar"
            found = classes_of(tool)[0]
            yield tool, at_node(tool, tool.sources[0], found.members["name"] or found.node, message, hint)
