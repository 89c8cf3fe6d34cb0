"""Read workflows/*.json. One that Kerf would refuse is still shown, hashed and checked."""

import json
import posixpath
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any

from kilnfmt.core.decoding import Reading
from kilnfmt.core.model import AllowedCall, Artifact, Pointer
from kilnfmt.core.project import Project
from kilnfmt.core.schema import JSON_TYPES
from kilnfmt.core.wording import a
from kilnfmt.formats.kerf import layout
from kilnfmt.formats.kerf.files import walk
from kilnfmt.formats.kerf.registrations import registered_by
from kilnfmt.trees.base import Tree, join, relative

# A key that is left out and a key that holds its default mean the same. That of `fallback` is in kerf.toml.
_DEFAULTS: dict[str, Any] = {"task_type": None, "schema_path": None, "tool_chain": [], "template_params": {}}
_STEP_DEFAULTS: dict[str, Any] = {"condition": "always_true", "params": {}}
_TYPES: dict[str, type] = {"schema_path": str, "tool_chain": list, "template_params": dict}
_STEP_TYPES: dict[str, type] = {"tool": str, "condition": str, "params": dict}


def read_workflows(
    tree: Tree, root: str, files: Sequence[Artifact], servers: Sequence[Artifact]
) -> Iterator[Artifact]:
    paths, unlisted = walk(tree, root, layout.WORKFLOWS_FOLDER, "kerf_workflow")
    paths = [path for path in paths if path.lower().endswith(".json")]
    tree.prefetch(paths)
    executed = tuple(file.key for file in files)
    tool_names = {alias for file in files for alias in file.aliases}
    for path in paths:
        reading, id = Reading(tree), relative(path, root)
        data = reading.json_object(path)
        if data is not None and "nodes" in data and data.keys().isdisjoint(layout.WORKFLOW_KEYS):
            continue  # An n8n export, which has a reader of its own.
        name = relative(id, layout.WORKFLOWS_FOLDER).removesuffix(".json")
        behaviour = {} if data is None else _behaviour(data, reading, root)
        schemas = [join(root, inside)] if (inside := _schema_file(data or {})) else []
        yield Artifact(
            kind="kerf_workflow",
            id=id,
            name=name,
            path=path,
            behaviour=behaviour,
            files=reading.files,
            # The servers are started only for the model's step.
            calls=(*executed, *(server.key for server in servers))
            if behaviour.get("task_type")
            else executed,
            problems=tuple(reading.problems),
            function_name=None if name in tool_names else name,
            data=data,
            absent=tuple(file for file in schemas if file not in reading.files),
        )
    yield from unlisted


def steps(workflow: Artifact) -> list[tuple[int, dict[str, Any]]]:
    """The steps that are objects, each with its index and with its defaults filled in."""
    chain = workflow.fields.get("tool_chain")
    listed = enumerate(chain) if isinstance(chain, list) else ()
    return [(index, _STEP_DEFAULTS | step) for index, step in listed if isinstance(step, dict)]


def registered_names(project: Project) -> tuple[dict[str, set[str]], list[Artifact]]:
    """The names of tools and of conditions, by that role, and the files that may register further ones."""
    files = [f for f in project.artifacts if f.kind == "kerf_file" and layout.is_loaded(f.id or "")]
    names = {role: {*built_in} for role, built_in in layout.BUILT_IN.items()}
    for known in (known for file in files for known in registered_by(file).known):
        names[known.role].add(known.name)
    return names, [file for file in files if file.data is None or registered_by(file).opaque]


def step_calls(project: Project, workflow: Artifact) -> list[AllowedCall]:
    """What a workflow's steps name besides its `calls`: built-ins, and what is surely missing."""
    names, unread = registered_names(project)
    return [
        AllowedCall(name, ("tool_chain", index, role), name, found=name in names[role])
        for index, step in steps(workflow)
        for role in names
        if isinstance(name := step.get(role), str) and name != _STEP_DEFAULTS.get(role)
        if name in layout.BUILT_IN[role] or not (name in names[role] or unread)
    ]


def shape_faults(data: dict[str, Any]) -> Iterator[tuple[Pointer, str, str]]:
    """Each reason for which Kerf would refuse a workflow, with its place and what to do."""
    for key, choices in (("task_type", (*layout.TASK_TYPES, None)), ("fallback", layout.FALLBACKS)):
        if key in data and data[key] not in choices:
            listed = ", ".join(filter(None, choices))
            yield (
                (key,),
                f"{json.dumps(data[key]):.60} is not a {key.replace('_', ' ')}",
                f"use one of {listed}",
            )
    chain = data.get("tool_chain")
    values: list[tuple[Pointer, Any, type]] = [
        ((key,), data[key], _TYPES[key]) for key in _TYPES if key in data
    ]
    for index, step in enumerate(chain if isinstance(chain, list) else ()):
        pointer = ("tool_chain", index)
        values.append((pointer, step, dict))
        if isinstance(step, dict):
            values += [((*pointer, key), step[key], kind) for key, kind in _STEP_TYPES.items() if key in step]
            if "tool" not in step:
                yield pointer, "this step names no tool", 'add "tool"'
    for where, value, kind in values:
        if not isinstance(value, kind) and (where, value) != (("schema_path",), None):
            what = f"`{where[-1]}`" if isinstance(where[-1], str) else "a step"
            hint = "correct the value, or leave it out" if what != "a step" else 'write {"tool": "name"}'
            yield where, f"{what} must be {a(JSON_TYPES[kind.__name__])}, not {json.dumps(value):.60}", hint


def _schema_file(data: dict[str, Any]) -> str | None:
    """Where `schema_path` leads, as seen from the project's root. None if that is not inside the project."""
    given = data.get("schema_path")
    if not isinstance(given, str) or not given or any(mark in given for mark in "\0\\:"):
        return None
    path = posixpath.normpath(given)
    is_outside = path.split("/")[0] in ("", ".", "..")
    return None if is_outside or any("\ud800" <= c <= "\udfff" for c in path) else path


def _behaviour(data: dict[str, Any], reading: Reading, root: str) -> dict[str, Any]:
    behaviour: dict[str, Any] = _without_defaults(data, _DEFAULTS)
    if isinstance(chain := behaviour.get("tool_chain"), list):
        behaviour["tool_chain"] = [_without_defaults(step, _STEP_DEFAULTS) for step in chain]
    if (inside := _schema_file(data)) is not None:
        # A schema that is missing or broken is for `check` to report: the workflow itself can be read.
        schema, path = Reading(reading.tree), join(root, inside)
        content: Any = schema.json_object(path)
        if content is None and path in schema.files:
            content = f"sha256:{sha256(schema.files[path]).hexdigest()}"
        reading.files |= schema.files
        behaviour["schema_path"] = {"path": data["schema_path"], "content": content}
    elif isinstance(data.get("schema_path"), dict):
        behaviour["schema_path"] = {"invalid": data["schema_path"]}
    return behaviour


def _without_defaults(fields: Any, defaults: dict[str, Any]) -> Any:
    if not isinstance(fields, dict):
        return fields
    return {key: value for key, value in fields.items() if key not in defaults or value != defaults[key]}
