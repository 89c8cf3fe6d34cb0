"""The input schema that a framework would derive for a tool. The tests hold it against the real ones."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from docstring_parser import DocstringParam

from kilnfmt.core.model import Artifact
from kilnfmt.core.schema import Schema, properties_of
from kilnfmt.formats.python.arguments import is_supplied
from kilnfmt.formats.python.frameworks import FASTMCP, MCP_SDK, OPEN_WEBUI
from kilnfmt.formats.python.parameter_types import (
    Field,
    Types,
    Undescribable,
    outside_name,
    value_of,
)
from kilnfmt.formats.python.registrations import Tool
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import NotConstant
from kilnfmt.languages.python.docstrings import documented
from kilnfmt.languages.python.linking import Definition, Program
from kilnfmt.languages.python.signatures import Function, Parameter, parameters_of

LANGCHAIN = "langchain"
OPENAI_AGENTS = "agents"
PYDANTIC_AI = "pydantic_ai"
SMOLAGENTS = "smolagents"

_FORBID_OTHERS = (FASTMCP, OPENAI_AGENTS, PYDANTIC_AI)
_READ_DOCSTRINGS = (FASTMCP, OPENAI_AGENTS, PYDANTIC_AI, SMOLAGENTS, OPEN_WEBUI)
_KNOWN = (MCP_SDK, LANGCHAIN, *_READ_DOCSTRINGS)
_KEEP_SIGNATURES = ("staticmethod", "classmethod", "functools.cache", "functools.lru_cache", "tenacity.retry")
_CHANGED_IN_PLACE = ("__signature__", "__annotations__", "__name__")
_SIGNATURE_CHANGES = ("__signature__", "__annotations__", "__wrapped__", "makefun")


class Derived(NamedTuple):
    schema: Schema | None
    """None if not even its parameters are known. A part that is not known has the keyword `UNKNOWN`."""
    parameters: dict[str, Parameter] = {}  # noqa: RUF012
    """Those that the model is offered, by the name that it uses."""
    undescribable: tuple[tuple[ast.arg, Undescribable], ...] = ()


def schema_of(artifact: Artifact) -> Schema | None:
    tool = artifact.parsed(Tool)
    return derived(tool).schema if tool else None


def derived(tool: Tool) -> Derived:
    known = tool.program.derived(_known_schemas)
    key = (tool.function, tool.site.node, tool.framework)
    if key not in known:
        known[key] = _derive(tool)
    return known[key]


def _known_schemas(_: Program) -> dict[object, Derived]:
    return {}


def _documented(_: Program, function: Function) -> tuple[str, dict[str, DocstringParam]]:
    return documented(function)


def known_name(tool: Tool) -> str | None:
    """None if it is computed, or if the project's own code may give it another."""
    if not _is_told_plainly(tool) or _has_computed_name(tool):
        return None
    return tool.name if tool.setting("name") or _keeps_its_signature(tool) else None


def _has_computed_name(tool: Tool) -> bool:
    if "name" in tool.settings:
        return tool.setting("name") is None
    # As in `@server.tool(NAME)` and `server.add_tool(search, NAME)`.
    site = tool.site.node
    if not isinstance(site, ast.Call):
        return False
    if tool.is_by_decorator:
        return bool(site.args)
    return len(site.args) > 1 or bool(getattr(site.func, "args", ()))


def told_description(tool: Tool) -> str:
    """Some frameworks leave out the sections of a docstring."""
    if tool.framework in _READ_DOCSTRINGS and "description" not in tool.settings:
        return tool.program.derived(_documented, tool.function)[0]
    return tool.description


def is_seen_as_written(tool: Tool) -> bool:
    """Whether the framework is known, and nothing between it and the function may change the signature."""
    return tool.framework in _KNOWN and _is_told_plainly(tool) and _keeps_its_signature(tool)


def _is_told_plainly(tool: Tool) -> bool:
    return tool.is_direct and not _has_hidden_settings(tool) and not is_intercepted(tool)


def is_intercepted(tool: Tool) -> bool:
    """Whether the project has put its own in place of the server's method, in a subclass or on the object."""
    if tool.owner is None or not registering_method(tool):
        return False
    return tool.program.derived(_has_own_method, tool.owner, registering_method(tool))


def _has_own_method(program: Program, owner: Definition, method: str) -> bool:
    code, node = owner
    if code.attribute_stores(method):
        return True
    maker = getattr(node, "func", None) or getattr(node, "annotation", None)
    cls = program.definition(code, maker) if maker else None
    if cls is None or not isinstance(cls.node, ast.ClassDef):
        return False
    return any(program.class_member(cls, name) for name in (method, "add_tool"))


def _keeps_its_signature(tool: Tool) -> bool:
    changed = (node for name in _CHANGED_IN_PLACE for node in tool.code.attributes(name))
    if any(ast.unparse(node.value) == tool.function.name for node in changed):
        return False
    applied = tool.function.decorator_list
    if tool.site.node in applied:
        applied = applied[applied.index(tool.site.node) + 1 :]
    return all(_is_transparent(tool.program, tool.code, decorator) for decorator in applied)


def _has_hidden_settings(tool: Tool) -> bool:
    node = tool.site.node
    while isinstance(node, ast.Call):
        if any(keyword.arg is None for keyword in node.keywords):
            return True
        node = node.func
    return False


def _is_transparent(program: Program, code: PythonCode, decorator: ast.expr) -> bool:
    """The frameworks look through `functools.wraps`."""
    named = decorator.func if isinstance(decorator, ast.Call) else decorator
    if name := outside_name(program, code, named):
        return name in _KEEP_SIGNATURES
    home, function = program.definition(code, named)
    if not isinstance(function, Function) or any(word in home.source.text for word in _SIGNATURE_CHANGES):
        return False
    inner = [node for node in ast.walk(function) if isinstance(node, Function)]
    return any("functools.wraps" in home.decorators(each) for each in inner)


def _derive(tool: Tool) -> Derived:
    if not is_seen_as_written(tool):
        return Derived(None)
    types = Types(tool.program, reads_text=tool.framework in (FASTMCP, LANGCHAIN, OPENAI_AGENTS))
    if model := tool.settings.get("args_schema"):
        schema = types.schema(*model)
        return Derived(_with_definitions(schema, types) if properties_of(schema) else None)
    try:
        offered = list(_offered(tool))
    except NotConstant:
        return Derived(None)
    fields = {}
    parameters = {}
    undescribable = []
    for parameter in offered:
        field = _field(tool, types, parameter)
        name = parameter.node.arg if field.alias is None else field.alias
        fields[name] = field
        parameters[name] = parameter
        undescribable += [(parameter.node, each) for each in types.undescribable]
        types.undescribable.clear()
    is_known = "" not in fields and not (tool.function.args.vararg or tool.function.args.kwarg)
    whole = _with_definitions(_arguments(tool, fields), types) if is_known else None
    return Derived(whole, parameters, tuple(undescribable))


def _field(tool: Tool, types: Types, parameter: Parameter) -> Field:
    field = types.field(tool.code, parameter.node.annotation, parameter.default)
    if parameter.node.annotation is None and tool.framework == MCP_SDK:
        return field._replace(schema={"type": "string"} | field.schema)
    return field


def _arguments(tool: Tool, fields: dict[str, Field]) -> Schema:
    properties = {name: field.schema for name, field in fields.items()}
    if tool.framework in _READ_DOCSTRINGS:
        for name, said in tool.program.derived(_documented, tool.function)[1].items():
            if name in properties and said.description:
                properties[name] = {"description": said.description} | properties[name]
    is_strict = tool.framework == OPENAI_AGENTS and "strict_mode" not in tool.settings
    required = [name for name, field in fields.items() if field.is_required or is_strict]
    schema: Schema = {"type": "object", "properties": properties, "required": required}
    return schema | {"additionalProperties": False} if tool.framework in _FORBID_OTHERS else schema


def _with_definitions(schema: Schema, types: Types) -> Schema:
    return schema | {"$defs": types.definitions} if types.definitions else schema


def _offered(tool: Tool) -> Iterator[Parameter]:
    """Raises `NotConstant` if it is not known which are left out."""
    parameters = list(parameters_of(tool.function).values())
    if is_method(tool):
        del parameters[:1]
    if tool.framework == PYDANTIC_AI and registering_method(tool) == "tool":
        del parameters[:1]
    excluded = excluded_names(tool)
    for parameter in parameters:
        is_excluded = parameter.node.arg in excluded
        if not is_excluded and not is_supplied(tool.program, tool.code, parameter, tool.framework):
            yield parameter


def is_method(tool: Tool) -> bool:
    is_in_class = isinstance(tool.code.scope(tool.function), ast.ClassDef)
    return is_in_class and "staticmethod" not in tool.code.decorators(tool.function)


def registering_method(tool: Tool) -> str:
    """Such as "add_tool", or "" if it is offered by something other than a method."""
    node = tool.site.node
    while isinstance(node, ast.Call):
        node = node.func
    return node.attr if isinstance(node, ast.Attribute) and tool.owner else ""


def excluded_names(tool: Tool) -> list[str]:
    """Raises `NotConstant`."""
    if "exclude_args" not in tool.settings:
        return []
    names = value_of(tool.program, *tool.settings["exclude_args"])
    return list(map(str, names)) if isinstance(names, list) else []
