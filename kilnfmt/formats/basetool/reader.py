"""Read a Python file if it is a tool for this host. Many other libraries have a `BaseTool` too.

The settings that the host keeps outside a tool's code are in its sidecar, `<file stem>.toml`.
"""

import ast
import json
import re
from collections.abc import Mapping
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
    reading, name = Reading(tree), basename(path)
    reading.files[path] = data
    sources, classes = [], None
    try:
        text = decode_text(path, data)
        sources.append(Source(name, path, text))
        module = parse_file(path, text)
    except Refused as refusal:
        text, module = as_utf8(data).decode(errors="replace"), refusal.problem
    has_sidecar = fold(sidecar_path(name)) in entries
    # Beside a base.py, `from base import BaseTool` is most likely about that file. Tests import it too.
    import_tells = has_sidecar or not entries.keys() & {f"{HOST_MODULE}.py", HOST_MODULE}
    import_tells &= not name.startswith(("test_", "conftest."))
    if isinstance(module, Problem):
        has_shape = re.search(_CUSTOM_NAME, text) and "input_schema" in text and "def execute" in text
        if not (
            is_known
            or has_shape
            or (re.search(_IMPORT_LINE, text) and (import_tells or "SandboxToolContext" in text))
        ):
            return None
        reading.problems.append(module)
    elif not _is_tool(module, classes := tool_classes(module), import_tells) and not is_known:
        return None
    settings = read_sidecar(reading, sidecar_path(path)) if has_sidecar else {}
    values = classes[0].values if classes else {}
    function_name, description = values.get("name"), values.get("description")
    return Artifact(
        kind="basetool",
        id=name,
        name=name[:-3],
        path=path,
        behaviour=DEFAULTS | settings,
        files=reading.files,
        sources=tuple(sources),
        problems=tuple(reading.problems),
        function_name=function_name if isinstance(function_name, str) else None,
        description=description if isinstance(description, str) else "",
        schema=values.get("input_schema"),
        archived=settings.get("active") is False,
        data=classes,
        absent=() if has_sidecar else (sidecar_path(path),),
    )


def _is_tool(module: ast.Module, classes: ToolClasses, import_tells: bool) -> bool:
    imported = set()
    for node in own_nodes(*module.body):
        if isinstance(node, ast.ImportFrom):
            imported |= {(f"{'.' * node.level}{node.module or ''}", alias.name) for alias in node.names}
        elif isinstance(node, ast.Import):
            imported |= {(alias.name, "*") for alias in node.names}
        elif isinstance(node, ast.ClassDef) and node.name == "BaseTool":
            return False
    from_host = {name for source, name in imported if source in (HOST_MODULE, SERVER_MODULE)}
    if any(_has_host_shape(found) for found in classes):
        return True
    if not classes:
        # Other code may import these too, so beside a base.py it takes an attempt at `execute`.
        attempt = any(getattr(node, "name", None) in ("execute", "run") for node in ast.walk(module))
        has_both = {"BaseTool", "SandboxToolContext"} <= from_host
        return (has_both and (attempt or import_tells)) or (
            "BaseTool" in from_host and import_tells and attempt
        )
    if any(name == "SandboxToolContext" for _, name in imported):
        return True
    return import_tells and bool(from_host & {"BaseTool", "*"})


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
        message, hint = f"{basename(path)} is not valid TOML: {cause}", "correct the TOML at this place"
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
