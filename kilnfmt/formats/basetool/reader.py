"""Read a Python file if it is a tool for this host. Many other libraries have a `BaseTool` too.

The settings that the host keeps outside a tool's code are in its sidecar, `<file stem>.toml`.
"""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from kilnfmt.core.decoding import (
    Reading,
    Refused,
    as_utf8,
    conflict_in,
    decode_leniently,
    decode_text,
    parse_object,
)
from kilnfmt.core.model import Artifact, Problem, Source
from kilnfmt.formats.basetool.classes import (
    HOST_MODULE,
    PREFIX,
    SERVER_MODULE,
    ToolClass,
    ToolClasses,
    tool_classes,
)
from kilnfmt.languages.python.parsing import parse_file
from kilnfmt.languages.python.scopes import own_nodes
from kilnfmt.trees.base import Tree, basename, fold

_IMPORT_LINE = r"(?m)^from (?:app\.plugins\.)?base import\b|^import base\b"
_CUSTOM_NAME = rf"""\bname\b.{{0,20}}["']{PREFIX}"""

DEFAULTS: dict[str, Any] = {"network": False, "timeout": 30, "active": True}
TIMEOUTS = range(1, 121)


def read_tool(
    tree: Tree, path: str, data: bytes, entries: Mapping[str, str], *, is_known: bool = False
) -> Artifact | None:
    """`entries` are folded. `data` lists each `ToolClass`, or is None if the code does not compile."""
    name = basename(path)
    reading = Reading(tree)
    reading.files[path] = data
    sources, module = _parse(path, data)
    has_sidecar = fold(sidecar_path(name)) in entries
    import_is_enough = _is_import_enough(name, entries, has_sidecar)
    if isinstance(module, Problem):
        reading.problems.append(module)
        classes = None
        is_tool = _looks_like_a_tool(as_utf8(data).decode(errors="replace"), import_is_enough)
    else:
        classes = tool_classes(module)
        is_tool = _is_tool(module, classes, import_is_enough)
    if not is_tool and not is_known:
        return None
    settings = read_sidecar(reading, sidecar_path(path)) if has_sidecar else {}
    values = classes[0].values if classes else {}
    function_name = values.get("name")
    description = values.get("description")
    return Artifact(
        kind="basetool",
        id=name,
        name=name[:-3],
        path=path,
        behaviour=DEFAULTS | settings,
        files=reading.files,
        sources=sources,
        problems=tuple(reading.problems),
        function_name=function_name if isinstance(function_name, str) else None,
        description=description if isinstance(description, str) else "",
        schema=values.get("input_schema"),
        archived=settings.get("active") is False,
        data=classes,
        absent=() if has_sidecar else (sidecar_path(path),),
    )


def _parse(path: str, data: bytes) -> tuple[tuple[Source, ...], ast.Module | Problem]:
    """The file's source, unless it cannot be decoded, and its syntax tree or why there is none."""
    try:
        text = decode_text(path, data)
    except Refused as refusal:
        return (), refusal.problem
    return (Source(basename(path), path, text),), parse_file(path, text)


def _is_import_enough(name: str, entries: Mapping[str, str], has_sidecar: bool) -> bool:
    """Beside a base.py, `from base import BaseTool` is most likely about that file. Tests import it too."""
    if name.startswith(("test_", "conftest.")):
        return False
    return has_sidecar or entries.keys().isdisjoint((f"{HOST_MODULE}.py", HOST_MODULE))


def _looks_like_a_tool(text: str, import_is_enough: bool) -> bool:
    """For code that does not parse."""
    if re.search(_CUSTOM_NAME, text) and "input_schema" in text and "def execute" in text:
        return True
    return re.search(_IMPORT_LINE, text) is not None and (import_is_enough or "SandboxToolContext" in text)


def _is_tool(module: ast.Module, classes: ToolClasses, import_is_enough: bool) -> bool:
    nodes = list(own_nodes(*module.body))
    if any(isinstance(node, ast.ClassDef) and node.name == "BaseTool" for node in nodes):
        return False
    if any(map(_has_host_shape, classes)):
        return True
    imported = list(_imported_names(nodes))
    from_host = {name for source, name in imported if source in (HOST_MODULE, SERVER_MODULE)}
    if not classes:
        return _is_meant_as_a_tool(module, from_host, import_is_enough)
    if "SandboxToolContext" in [name for _, name in imported]:
        return True
    return import_is_enough and bool(from_host & {"BaseTool", "*"})


def _imported_names(nodes: list[ast.AST]) -> Iterator[tuple[str, str]]:
    """Each module with each name that is taken from it. A plain `import` takes "*"."""
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            source = "." * node.level + (node.module or "")
            yield from ((source, alias.name) for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from ((alias.name, "*") for alias in node.names)


def _is_meant_as_a_tool(module: ast.Module, from_host: set[str], import_is_enough: bool) -> bool:
    """For a file with no subclass. Other code may import `BaseTool` too, so it takes two more signs."""
    has_entry_point = any(getattr(node, "name", None) in ("execute", "run") for node in ast.walk(module))
    signs = ["SandboxToolContext" in from_host, import_is_enough, has_entry_point]
    return "BaseTool" in from_host and sum(signs) >= 2


def _has_host_shape(found: ToolClass) -> bool:
    is_named = str(found.values.get("name")).startswith(PREFIX)
    return is_named and {"input_schema", "execute"} <= found.members.keys()


def sidecar_path(code_path: str) -> str:
    return f"{code_path[:-3] if code_path.lower().endswith('.py') else code_path}.toml"


def read_sidecar(reading: Reading, path: str) -> dict[str, Any]:
    """What the file says, as JSON values and not yet validated."""
    import tomllib

    data = reading.raw(path)
    if data is None:
        return {}
    text = ""
    try:
        text = decode_leniently(path, data)
        return parse_object(path, json.dumps(tomllib.loads(text), default=repr))
    except Refused as refusal:
        reading.problems.append(refusal.problem)
    except (ValueError, RecursionError) as error:
        cause, _, where = str(error).partition(" (at ")
        place = [int(number) for number in re.findall(r"\d+", where)[:2]]
        message = f"{basename(path)} is not valid TOML: {cause}"
        hint = "correct the TOML at this place"
        problem = Problem("basetool-invalid-settings", path, message, hint, *place)
        reading.problems.append(conflict_in(path, text) or problem)
    return {}


def setting_faults(settings: Mapping[str, Any]) -> dict[str, str]:
    """For each setting that the host has no such value for, a sentence that says so."""
    faults = {
        key: f"`{key}` must be true or false, not {json.dumps(settings[key]):.40}"
        for key in ("network", "active")
        if not isinstance(settings[key], bool)
    }
    if type(settings["timeout"]) is not int or settings["timeout"] not in TIMEOUTS:
        given = json.dumps(settings["timeout"])
        faults["timeout"] = (
            f"`timeout` must be {TIMEOUTS[0]} to {TIMEOUTS[-1]} whole seconds, not {given:.40}"
        )
    return faults
