"""What a workflow names, and why Kerf would refuse it. One that is refused is still shown and hashed."""

import json
from collections.abc import Iterator
from typing import Any

from kilnfmt.core.model import AllowedCall, Artifact, Pointer
from kilnfmt.core.project import Project
from kilnfmt.core.schema import JSON_TYPES
from kilnfmt.core.wording import a
from kilnfmt.formats.kerf import layout
from kilnfmt.formats.kerf.registrations import registered_by

STEP_DEFAULTS: dict[str, Any] = {"condition": "always_true", "params": {}}
_TYPES: dict[str, type] = {"schema_path": str, "tool_chain": list, "template_params": dict}
_STEP_TYPES: dict[str, type] = {"tool": str, "condition": str, "params": dict}


def steps(workflow: Artifact) -> list[tuple[int, dict[str, Any]]]:
    """The steps that are objects, each with its index and with its defaults filled in."""
    chain = workflow.fields.get("tool_chain")
    listed = enumerate(chain) if isinstance(chain, list) else ()
    return [(index, STEP_DEFAULTS | step) for index, step in listed if isinstance(step, dict)]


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
        if isinstance(name := step.get(role), str) and name != STEP_DEFAULTS.get(role)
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
