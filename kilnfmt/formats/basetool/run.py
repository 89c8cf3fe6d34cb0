"""BaseTool files, with the settings of their sidecars."""

from __future__ import annotations

from kilnfmt.core.schema import schema_fault
from kilnfmt.formats.basetool.classes import classes_of
from kilnfmt.formats.basetool.inside import tool as inside_tool
from kilnfmt.formats.basetool.sidecar import setting_faults, sidecar_path
from kilnfmt.run.job import CallRefused, Job, RunResult, program_in
from kilnfmt.run.support import Request, RunSupport
from kilnfmt.run.validation import require_valid


def _prepare(request: Request) -> Job:
    tool, settings = request.artifact, request.artifact.behaviour
    name, hint = tool.function_name or tool.name, "`kilnfmt check` shows the place"
    if not classes_of(tool):
        raise CallRefused(f"{tool.path} has no class that inherits from BaseTool", hint)
    for fault in setting_faults(settings).values():
        raise CallRefused(f"{sidecar_path(tool.path)}: {fault}", hint)
    if tool.schema is not None and (broken := schema_fault(tool.schema)):
        raise CallRefused(f"the input_schema of {name} is not valid: {broken.message}", hint)
    if not isinstance(request.arguments, dict):
        raise CallRefused(
            f"the arguments of {name} must be a JSON object", """write --args '{"name": "value"}'"""
        )
    require_valid(tool.schema or {}, request.arguments, name)

    def finish(outcome: RunResult) -> RunResult:
        inactive = [] if settings["active"] else [f"{name} is not active, so its host offers it to no model"]
        return outcome._replace(notes=[*outcome.notes, *inactive, f"took {outcome.seconds * 1000:.0f} ms"])

    payload = {
        "code": tool.sources[0].text,
        "file": tool.id,
        "class": classes_of(tool)[0].node.name,
        "params": request.arguments,
    }
    # As on the host, each run starts in an empty folder.
    program, label = program_in(inside_tool), f"Tool '{name}'"
    return Job(program, payload, label, settings["timeout"], settings["network"], {}, finish=finish)


RUN = RunSupport(frozenset({"basetool"}), _prepare)
