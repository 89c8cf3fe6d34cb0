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

_Fault = tuple[Pointer, str, str]
"""A place, what is wrong there, and what to do."""


def steps(workflow: Artifact) -> list[tuple[int, dict[str, Any]]]:
    """The steps that are objects, each with its index and with its defaults filled in."""
    chain = workflow.fields.get("tool_chain")
    if not isinstance(chain, list):
        return []
    return [(index, STEP_DEFAULTS | step) for index, step in enumerate(chain) if isinstance(step, dict)]


def registered_names(project: Project) -> tuple[dict[str, set[str]], list[Artifact]]:
    """The names of tools and of conditions, by that role, and the files that may register further ones."""
    names = {role: set(built_in) for role, built_in in layout.BUILT_IN.items()}
    unread = []
    for file in project.artifacts:
        if file.kind != "kerf_file" or not layout.is_loaded(file.id or ""):
            continue
        found = registered_by(file)
        for known in found.known:
            names[known.role].add(known.name)
        if file.data is None or found.opaque:
            unread.append(file)
    return names, unread


def step_calls(project: Project, workflow: Artifact) -> list[AllowedCall]:
    """What a workflow's steps name besides its `calls`: built-ins, and what is surely missing."""
    names, unread = registered_names(project)
    calls = []
    for index, step in steps(workflow):
        for role, registered in names.items():
            name = step.get(role)
            if not isinstance(name, str) or name == STEP_DEFAULTS.get(role):
                continue
            is_missing = name not in registered and not unread
            if name in layout.BUILT_IN[role] or is_missing:
                calls.append(AllowedCall(name, ("tool_chain", index, role), name, found=name in registered))
    return calls


def shape_faults(data: dict[str, Any]) -> Iterator[_Fault]:
    """Each reason for which Kerf would refuse a workflow."""
    for key, choices in (("task_type", (*layout.TASK_TYPES, None)), ("fallback", layout.FALLBACKS)):
        if key in data and data[key] not in choices:
            message = f"{json.dumps(data[key]):.60} is not a {key.replace('_', ' ')}"
            yield (key,), message, f"use one of {', '.join(filter(None, choices))}"
    chain = data["tool_chain"] if isinstance(data.get("tool_chain"), list) else []
    for index, step in enumerate(chain):
        if isinstance(step, dict) and "tool" not in step:
            yield ("tool_chain", index), "this step names no tool", 'add "tool"'
    yield from _type_faults((), data, _TYPES)
    for index, step in enumerate(chain):
        pointer = ("tool_chain", index)
        if isinstance(step, dict):
            yield from _type_faults(pointer, step, _STEP_TYPES)
        else:
            yield pointer, f"a step must be an object, not {json.dumps(step):.60}", 'write {"tool": "name"}'


def _type_faults(pointer: Pointer, fields: dict[str, Any], types: dict[str, type]) -> Iterator[_Fault]:
    for key, kind in types.items():
        if key not in fields or isinstance(fields[key], kind):
            continue
        if key == "schema_path" and fields[key] is None:
            continue
        message = f"`{key}` must be {a(JSON_TYPES[kind.__name__])}, not {json.dumps(fields[key]):.60}"
        yield (*pointer, key), message, "correct the value, or leave it out"
