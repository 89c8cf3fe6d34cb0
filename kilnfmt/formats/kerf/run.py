"""Kerf's tools, and the deterministic chain of its workflows."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import Any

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
_INPUT_KEYS = ("input", "input_data")
_ONE_STRING = {"properties": {"input_data": {"type": "string"}}, "required": ["input_data"]}


def _prepare(request: Request) -> Job:
    artifact = request.artifact
    given, params = _input_and_params(request.arguments)
    # Kerf skips a file that it cannot load. Only the sandbox lets such a file get this far.
    present = [f for f in request.project.artifacts if (f.id or "").startswith(f"{layout.TOOLS_FOLDER}/")]
    notes = [f"{file.id} is left out: {file.problems[0].message}" for file in present if file.problems]
    files = {file.id or "": file.files[file.path] for file in present if not file.problems}
    payload: dict[str, Any] = {"files": sorted(filter(layout.is_loaded, files)), "input": given}
    if artifact.kind == "kerf_workflow":
        _require_shape(artifact)
        if params:
            raise KilnfmtError("a workflow takes only an input", "its steps' params are in its own file")
        label = f"Kerf workflow '{artifact.name}'"
        payload |= {"input": given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)}
        payload |= {"steps": [step for _, step in steps(artifact)]}
        if task := artifact.fields.get("task_type"):
            notes.append(f"no model is called: this is the input that its {task} step would get")
    else:
        name = _tool_name(artifact, request.tool)
        roles = {known.role for known in registered_by(artifact).known if known.name == name}
        role = "condition" if roles == {"condition"} else "tool"
        label = f"Kerf {role} '{name or artifact.name}'"
        payload |= {"tool": name, "role": role, "file": artifact.id, "params": params}
    return Job(program_in(chain), payload, label, SECONDS, files=files, notes=notes)


def _require_shape(workflow: Artifact) -> None:
    for _, message, hint in shape_faults(workflow.fields):
        raise CallRefused(f"Kerf would refuse {workflow.path}: {message}", hint)


def _offers(_: Project, artifact: Artifact) -> list[Offer]:
    """A file's tools, and a workflow that calls no model."""
    if artifact.kind == "kerf_workflow":
        _require_shape(artifact)
        chain = ", then ".join(step["tool"] for _, step in steps(artifact))
        is_whole = chain and not artifact.fields.get("task_type")
        name = artifact.function_name
        return [Offer(name, f"Pass a text through {chain}.", _ONE_STRING)] if name and is_whole else []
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


def _input_and_params(arguments: Any) -> tuple[Any, dict[str, Any]]:
    """--args is the input itself, or an object of the input and the params."""
    key = (
        next((key for key in _INPUT_KEYS if key in arguments), None) if isinstance(arguments, dict) else None
    )
    if key is None:
        return arguments, {}
    params = arguments.get("params", {})
    if not isinstance(params, dict):
        raise KilnfmtError(
            '"params" in --args must be an object', """write '{"input": "...", "params": {}}'"""
        )
    return arguments[key], {
        name: value for name, value in arguments.items() if name not in (key, "params")
    } | params


def _tool_name(file: Artifact, typed: str) -> str | None:
    """None stands for the one tool that the file will turn out to register."""
    if (found := file.parsed(Registrations)) is None:
        raise KilnfmtError(f"Kerf does not load {file.path}", "give the name of a tool or of a workflow")
    tools = [known for known in found.known if known.role == "tool"]
    names = list(dict.fromkeys(known.name for known in tools or found.known))
    if typed in names:
        return typed
    is_file = typed.casefold() in (file.name.casefold(), (file.id or "").casefold()) or os.path.lexists(typed)
    if typed in file.aliases and not is_file:
        return typed
    if found.opaque:
        return None if is_file else typed
    if len(names) != 1:
        raise KilnfmtError(
            f"{file.path} registers {', '.join(names) or 'no tool'}", "give the name of one tool"
        )
    return names[0]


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
