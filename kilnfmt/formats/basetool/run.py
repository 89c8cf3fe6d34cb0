"""BaseTool files, with the settings of their sidecars."""

from __future__ import annotations

from typing import Any

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.schema import schema_fault, validator
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.basetool.classes import classes_of
from kilnfmt.formats.basetool.inside import tool as inside_tool
from kilnfmt.formats.basetool.reader import setting_faults, sidecar_path
from kilnfmt.run.job import CallRefused, Job, RunResult, program_in
from kilnfmt.run.support import Offer, Request, RunSupport
from kilnfmt.run.validation import require_valid

_RECORDS: dict[str, dict[str, Any]] = {
    "project": {"id": 1, "name": ""},
    "assistant": {"id": 1, "name": ""},
    "user": {"id": 1, "email": ""},
}
_CONTEXT = {
    "type": "object",
    "properties": {
        **{
            key: {"type": ["object", "null"], "propertyNames": {"enum": list(v)}}
            for key, v in _RECORDS.items()
        },
        "conversation_id": {"type": ["integer", "null"]},
        **{key: {"const": {}} for key in ("plugin_config", "app_config")},
    },
    "additionalProperties": False,
}


def _loadable_name(tool: Artifact) -> str:
    name = tool.function_name or tool.name
    hint = "`kilnfmt check` shows the place"
    if not classes_of(tool):
        raise CallRefused(f"{tool.path} has no class that inherits from BaseTool", hint)
    if faults := list(setting_faults(tool.behaviour).values()):
        raise CallRefused(f"{sidecar_path(tool.path)}: {faults[0]}", hint)
    if tool.schema is not None and (broken := schema_fault(tool.schema)):
        raise CallRefused(f"the input_schema of {name} is not valid: {broken.message}", hint)
    return name


def _offers(_: Project, tool: Artifact) -> list[Offer]:
    return [Offer(_loadable_name(tool), tool.description, tool.schema or {})]


def _prepare(request: Request) -> Job:
    tool = request.artifact
    settings = tool.behaviour
    name = _loadable_name(tool)
    if not isinstance(request.arguments, dict):
        raise CallRefused(
            f"the arguments of {name} must be a JSON object", """write --args '{"name": "value"}'"""
        )
    require_valid(tool.schema or {}, request.arguments, name, request.validator)

    def finish(outcome: RunResult) -> RunResult:
        notes = list(outcome.notes)
        if not settings["active"]:
            notes.append(f"{name} is not active, so its host offers it to no model")
        if request.is_trial:
            notes.append(f"took {outcome.seconds * 1000:.0f} ms")
        return outcome._replace(notes=notes)

    payload = {
        "code": tool.sources[0].text,
        "file": tool.id,
        "class": classes_of(tool)[0].node.name,
        "params": request.arguments,
        "context": _context(request.context),
    }
    # As on the host, each run starts in an empty folder.
    return Job(
        program_in(inside_tool),
        payload,
        f"Tool '{name}'",
        settings["timeout"],
        settings["network"],
        {},
        finish=finish,
    )


def _context(given: Any) -> dict[str, Any]:
    """The host gives all of a record's keys, so one that is left out gets a plain value."""
    if given is None or given == {}:
        return {}
    if error := next(validator(_CONTEXT).iter_errors(given), None):
        hint = """give some of project, assistant, user and conversation_id: '{"user": {"id": 7}}'"""
        raise KilnfmtError(f"--ctx is not what the host would give: {error.message[:200]}", hint)
    return {
        key: _RECORDS.get(key, {}) | value if isinstance(value, dict) else value
        for key, value in given.items()
    }


RUN = RunSupport(
    frozenset({"basetool"}), _prepare, takes_context=True, keeps_last_result=True, offers=_offers
)
