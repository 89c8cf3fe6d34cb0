"""The `kiln` package as an editor should see it: every tool of the project, typed from its schema."""

from collections.abc import Iterator, Sequence

from kilnfmt.core.graph import grouped
from kilnfmt.core.model import AllowedCall
from kilnfmt.core.project import Project
from kilnfmt.core.schema import PYTHON_TYPES
from kilnfmt.core.shapes import Shape, Shapes, known_arguments
from kilnfmt.formats.kiln.check.stubs import is_plain_name
from kilnfmt.formats.kiln.check.tool_calls import NOT_TOOLS
from kilnfmt.formats.kiln.read.references import callable_tools
from kilnfmt.formats.kiln.read.servers import known_tools

# A checker holds each overload against all the others.
_MOST_NAMESAKES = 10
# A tool may be called `list` or `str`, so every other name has a prefix.
_HEAD = '''\
# mypy: disable-error-code="overload-cannot-match"
# pyright: reportOverlappingOverload=false
import builtins as _b
import typing as _t

from ._shared import Array as _Array, ToolCallError as ToolCallError
from ._shared import ToolNotAllowed as ToolNotAllowed, ToolTimeout as ToolTimeout

{} list_tools() -> _b.list[_b.dict[_b.str, _t.Any]]:
    """The name, description and schema of each tool in this one's allowlist."""
'''
_SHARED = '''\
from collections.abc import Iterator
from typing import Protocol, TypeVar

_T = TypeVar("_T", covariant=True)

class Array(Protocol[_T]):
    """A list or a tuple, but no string, set or dict."""
    def __contains__(self, value: object, /) -> bool: ...
    def __iter__(self) -> Iterator[_T]: ...
    def __rmul__(self, value: int, /) -> object: ...

class _Failure(Exception):
    tool: str
    message: str
    raw: str | None
    def __init__(self, tool: str, message: str, raw: str | None = None) -> None: ...

class ToolCallError(_Failure): ...
class ToolNotAllowed(_Failure): ...
class ToolTimeout(_Failure): ...
'''
_ANYTHING = "**_others: _t.Any"
_IGNORED = """\
# These follow from the tools, so each clone writes its own, and no merge has to reconcile them.
/tools.pyi
/async_tools.pyi
"""
_ATTRIBUTES = """\
# Where these are committed all the same, a merge keeps the lines of both sides.
/tools.pyi merge=union
/async_tools.pyi merge=union
"""


def typings(projects: Sequence[Project]) -> dict[str, str]:
    offered = grouped(
        (tool.name or "", (_parameters(tool.schema), docstring_of(project, tool)))
        for project in projects
        for tool in callable_tools(project)
    )
    names = sorted(name for name in offered if is_plain_name(name) and name not in NOT_TOOLS)
    files = {
        "kiln/__init__.pyi": "from . import async_tools as async_tools, tools as tools\n",
        "kiln/_shared.pyi": _SHARED,
        "kiln/.gitignore": _IGNORED,
        "kiln/.gitattributes": _ATTRIBUTES,
    }
    for module, keyword in (("tools", "def"), ("async_tools", "async def")):
        functions = (text for name in names for text in _functions(keyword, name, dict(offered[name])))
        files[f"kiln/{module}.pyi"] = "\n".join([_HEAD.format(keyword), *functions])
    return files


def _functions(keyword: str, name: str, described: dict[str, str]) -> Iterator[str]:
    """`described` has a description for each list of parameters that a tool of this name has."""
    forms = described if len(described) <= _MOST_NAMESAKES else {_ANYTHING: ""}
    for parameters, description in forms.items():
        # One line each, so that a union of two versions is still Python.
        body = repr(description) if description else "..."
        function = f"{keyword} {name}({parameters}) -> _b.str: {body}\n"
        yield f"@_t.overload\n{function}" if len(forms) > 1 else function


def _parameters(schema: object) -> str:
    if (shape := known_arguments(schema)) is None:
        return _ANYTHING
    named = [
        f"{name}: {_type(shapes)}{'' if name in shape.required else ' = ...'}"
        for name, shapes in shape.properties.items()
        if is_plain_name(name)
    ]
    is_open = shape.invites_extras or len(named) < len(shape.properties.keys() | shape.required)
    parameters = ["*", *named] if named else []
    if is_open:
        parameters.append(_ANYTHING)
    return ", ".join(parameters)


def _type(shapes: Shapes) -> str:
    def one(shape: Shape) -> str:
        if shape.values and shape.type in ("string", "integer"):
            return f"_t.Literal[{', '.join(map(ascii, shape.values))}]"
        if shape.type == "array":
            return f"_Array[{_type(shape.items)}]"
        others = {"object": "_t.Mapping[_b.str, _t.Any]", "null": "None", "any": "_t.Any"}
        return others.get(shape.type) or f"_b.{PYTHON_TYPES[shape.type]}"

    return " | ".join(dict.fromkeys(map(one, shapes))) or "_t.NoReturn"


def docstring_of(project: Project, tool: AllowedCall) -> str:
    description = _own_description(project, tool)
    if lines := _argument_lines(tool.schema):
        description = "\n".join([description, "", "Args:", *lines])
    return description.strip()


def _own_description(project: Project, tool: AllowedCall) -> str:
    providers = project.with_key(tool.key or "")
    if not providers:
        return ""
    if not tool.is_served:
        return providers[0].description
    text = known_tools(project, providers[0]).tools.get(tool.name or "", {}).get("description")
    return text if isinstance(text, str) else ""


def _argument_lines(schema: object) -> list[str]:
    if (shape := known_arguments(schema)) is None:
        return []
    lines = []
    for name, shapes in shape.properties.items():
        if shapes and isinstance(text := shapes[0].keywords.get("description"), str):
            lines.append(f"    {name}: {' '.join(text.split())}")
    return lines
