"""Kerf's tools, and the deterministic chain of its workflows."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from kilnfmt.core.model import SERVER, Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kerf import layout
from kilnfmt.formats.kerf.inside import chain
from kilnfmt.formats.kerf.registrations import Registrations, read_registrations, registered_by
from kilnfmt.formats.kerf.workflows import shape_faults, steps
from kilnfmt.run.job import CallRefused, Job, program_in
from kilnfmt.run.support import Offer, Request, RunSupport

SECONDS = 60
"""Kerf sets no limit. This is Kiln's default."""
_ONE_STRING = {"properties": {"input_data": {"type": "string"}}, "required": ["input_data"]}


class _Call(NamedTuple):
    """The part of a job that differs between a workflow and a tool."""

    label: str
    payload: dict[str, Any]
    notes: Sequence[str] = ()


def _prepare(request: Request) -> Job:
    given, params = _input_and_params(request.arguments)
    if request.artifact.kind == "kerf_workflow":
        call = _workflow_call(request.artifact, given, params)
    else:
        call = _tool_call(request.artifact, request.tool, given, params)
    files, notes = _tool_files(request.project)
    payload = {"files": sorted(filter(layout.is_loaded, files)), **call.payload}
    return Job(program_in(chain), payload, call.label, SECONDS, files=files, notes=[*notes, *call.notes])


def _tool_files(project: Project) -> tuple[dict[str, bytes], list[str]]:
    """The files under tools/, by path, and a note on each that is left out."""
    files = {}
    notes = []
    for file in project.artifacts:
        if not file.id or not file.id.startswith(f"{layout.TOOLS_FOLDER}/"):
            continue
        # Kerf skips a file that it cannot load. Only the sandbox lets such a file get this far.
        if file.problems:
            notes.append(f"{file.id} is left out: {file.problems[0].message}")
        else:
            files[file.id] = file.files[file.path]
    return files, notes


def _workflow_call(workflow: Artifact, given: Any, params: dict[str, Any]) -> _Call:
    _require_shape(workflow)
    if params:
        raise KilnfmtError("a workflow takes only an input", "its steps' params are in its own file")
    payload = {
        "input": given if isinstance(given, str) else json.dumps(given, ensure_ascii=False),
        "steps": [step for _, step in steps(workflow)],
    }
    notes = []
    if task := workflow.fields.get("task_type"):
        notes.append(f"no model is called: this is the input that its {task} step would get")
    return _Call(f"Kerf workflow '{workflow.name}'", payload, notes)


def _tool_call(file: Artifact, typed: str, given: Any, params: dict[str, Any]) -> _Call:
    name = _tool_name(file, typed)
    roles = {known.role for known in registered_by(file).known if known.name == name}
    role = "condition" if roles == {"condition"} else "tool"
    payload = {"input": given, "tool": name, "role": role, "file": file.id, "params": params}
    return _Call(f"Kerf {role} '{name or file.name}'", payload)


def _require_shape(workflow: Artifact) -> None:
    if faults := list(shape_faults(workflow.fields)):
        _, message, hint = faults[0]
        raise CallRefused(f"Kerf would refuse {workflow.path}: {message}", hint)


def _offers(_: Project, artifact: Artifact) -> list[Offer]:
    """A file's tools, and a workflow that calls no model."""
    if artifact.kind == "kerf_workflow":
        return _workflow_offers(artifact)
    if not artifact.aliases:
        return []
    # `run` has no use for these.
    from kilnfmt.formats.kerf.convert import signature_of
    from kilnfmt.languages.python.rewriting import parsed

    code = parsed(artifact.sources[0].text)
    tools = {known.name: known for known in read_registrations(code.module).known if known.role == "tool"}
    return [
        Offer(name, known.summary or name, signature_of(code, known)[0])
        for name, known in tools.items()
        if name in artifact.aliases
    ]


def _workflow_offers(workflow: Artifact) -> list[Offer]:
    _require_shape(workflow)
    tools = ", then ".join(step["tool"] for _, step in steps(workflow))
    if not tools or not workflow.function_name or workflow.fields.get("task_type"):
        return []
    return [Offer(workflow.function_name, f"Pass a text through {tools}.", _ONE_STRING)]


def _input_and_params(arguments: Any) -> tuple[Any, dict[str, Any]]:
    """--args is the input itself, or an object of the input and the params."""
    if not isinstance(arguments, dict) or arguments.keys().isdisjoint(("input", "input_data")):
        return arguments, {}
    key = "input" if "input" in arguments else "input_data"
    params = arguments.get("params", {})
    if not isinstance(params, dict):
        hint = """write '{"input": "...", "params": {}}'"""
        raise KilnfmtError('"params" in --args must be an object', hint)
    others = {name: value for name, value in arguments.items() if name not in (key, "params")}
    return arguments[key], others | params


def _tool_name(file: Artifact, typed: str) -> str | None:
    """None stands for the one tool that the file will turn out to register."""
    if (found := file.parsed(Registrations)) is None:
        raise KilnfmtError(f"Kerf does not load {file.path}", "give the name of a tool or of a workflow")
    names = _runnable_names(found)
    if typed in names:
        return typed
    is_file = _names_the_file(typed, file)
    if typed in file.aliases and not is_file:
        return typed
    if found.opaque:
        return None if is_file else typed
    if len(names) != 1:
        raise KilnfmtError(
            f"{file.path} registers {', '.join(names) or 'no tool'}", "give the name of one tool"
        )
    return names[0]


def _runnable_names(found: Registrations) -> list[str]:
    """Those of its tools, or with none those of its conditions."""
    tools = [known for known in found.known if known.role == "tool"]
    return list(dict.fromkeys(known.name for known in tools or found.known))


def _names_the_file(typed: str, file: Artifact) -> bool:
    return typed.casefold() in (file.name.casefold(), (file.id or "").casefold()) or os.path.lexists(typed)


def _may_register(project: Project, tool: str) -> Sequence[Artifact]:
    """A name that was read nowhere may be registered by such a file. Any will do, since a run loads all."""
    # SERVER:TOOL leads to the server, so that the refusal can say why.
    servers = [a for a in project.artifacts if a.kind == SERVER and tool.startswith(f"{a.name}:")]
    return (servers or [f for f in project.artifacts if registered_by(f).opaque])[:1]


RUN = RunSupport(
    frozenset({"kerf_file", "kerf_workflow"}),
    _prepare,
    '""',
    takes_text=True,
    find=_may_register,
    offers=_offers,
)
