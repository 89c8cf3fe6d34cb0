"""Read a file's `BaseTool` subclasses, without running it."""

import ast
from typing import Any, NamedTuple

from kilnfmt.core.model import Artifact
from kilnfmt.languages.python.constants import NotConstant, constant
from kilnfmt.languages.python.scopes import Definitions, names_in, own_nodes
from kilnfmt.languages.python.signatures import Function

HOST_MODULE = "base"
SERVER_MODULE = "app.plugins.base"
"""Where the host's own plugins get `BaseTool`. It does not exist where custom tools run."""
PREFIX = "custom_"
FIELDS = ("name", "description", "input_schema", "category")


class ToolClass(NamedTuple):
    node: ast.ClassDef
    lineage: tuple[ast.ClassDef, ...]
    """The class, then those in the file that it inherits from."""
    members: Definitions
    """With what it inherits. A property that only returns an expression stands for that expression."""
    values: dict[str, Any]
    """Those of FIELDS that are constant."""
    is_open: bool
    """Whether it may get further members from a decorator, or from a class that is not in the file."""

    @property
    def execute(self) -> Function | None:
        member = self.members.get("execute")
        return member if isinstance(member, Function) else None


class ToolClasses(tuple[ToolClass, ...]):
    """An artifact's `data`."""


def classes_of(artifact: Artifact) -> ToolClasses:
    return artifact.parsed(ToolClasses) or ToolClasses()


def tool_classes(module: ast.Module) -> ToolClasses:
    """The subclasses at the top level that no other one inherits from."""
    names = names_in(module.body)
    roots = {"BaseTool"} | {
        node.asname
        for node in own_nodes(*module.body)
        if isinstance(node, ast.alias) and node.name == "BaseTool" and node.asname
    }
    lineages: dict[str, tuple[ast.ClassDef, ...]] = {}
    for node in (node for node in module.body if isinstance(node, ast.ClassDef)):
        above = (c for base in node.bases if isinstance(base, ast.Name) for c in lineages.get(base.id, ()))
        # A class that two bases share comes after both, as in Python's own order.
        lineages[node.name] = (node, *reversed(dict.fromkeys(reversed(list(above)))))
    inherited = {ancestor for lineage in lineages.values() for ancestor in lineage[1:]}
    found = []
    for lineage in (lineage for lineage in lineages.values() if lineage[0] not in inherited):
        bases = {last_name(base) for node in lineage for base in node.bases}
        if bases & roots:
            foreign = bases - roots - lineages.keys() - {"object", "ABC"}
            found.append(_tool_class(lineage, names, bool(foreign or any(c.decorator_list for c in lineage))))
    return ToolClasses(found)


def last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def _tool_class(lineage: tuple[ast.ClassDef, ...], names: Definitions, is_open: bool) -> ToolClass:
    members: dict[str, ast.AST | None] = {}
    for node in reversed(lineage):
        members |= {name: _unwrapped(member) for name, member in names_in(node.body).items()}
    if isinstance(start := members.get("__init__"), Function):
        for part in ast.walk(start):
            if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store) and part.attr in FIELDS:
                members[part.attr] = None
    values = {}
    for field in members.keys() & FIELDS:
        try:
            # In `name = name`, the right side is the module's.
            others = {name: member for name, member in members.items() if name != field}
            values[field] = constant(members[field], {**names, **others})
        except NotConstant:
            continue
    return ToolClass(lineage[0], lineage, members, values, is_open)


def _unwrapped(member: ast.AST | None) -> ast.AST | None:
    if not (
        isinstance(member, Function) and any(last_name(d).endswith("property") for d in member.decorator_list)
    ):
        return member
    body = member.body[1:] if ast.get_docstring(member) is not None else member.body
    return body[0].value if len(body) == 1 and isinstance(body[0], ast.Return) else None
