"""How Kiln's code tools and code judges are run: the format's `RunSupport`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from kilnfmt.core.model import SERVER, Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.inside.modules import ERRORS
from kilnfmt.formats.kiln.model.loadable import ENTRY_POINTS
from kilnfmt.formats.kiln.model.tool_ids import artifact_keys
from kilnfmt.formats.kiln.read.servers import served_tool
from kilnfmt.formats.kiln.run.bridge import Bridge
from kilnfmt.formats.kiln.run.judges import JUDGE_SCHEMA
from kilnfmt.formats.kiln.run.loading import load, load_project
from kilnfmt.formats.kiln.run.pytest_job import pytest_job
from kilnfmt.formats.kiln.run.replies import collision
from kilnfmt.formats.kiln.run.servers import prepare_call
from kilnfmt.run.job import CallRefused, Job
from kilnfmt.run.support import Offer, Request, RunSupport
from kilnfmt.run.validation import require_valid


def _prepare(request: Request) -> Job:
    tool = request.artifact
    arguments = request.arguments
    if tool.kind == SERVER:
        return prepare_call(request)
    load_project(request.project)
    fields = load(tool)
    if tool.kind == "code_judge":
        require_valid(JUDGE_SCHEMA, arguments, tool.name)
        return Bridge(request).job(tool, fields, dict.fromkeys(JUDGE_SCHEMA["properties"]) | arguments)
    require_valid(tool.schema, arguments, _name_to_call(fields), request.validator)
    if clash := collision(arguments):
        raise CallRefused(f"Kiln could not make this call: {clash}", "rename the parameter")
    return Bridge(request).job(tool, fields, arguments)


# Each reading of the files makes a new project, of which every tool is then asked for its offer.
_load_once = lru_cache(maxsize=1)(load_project)


def _offers(project: Project, tool: Artifact) -> Sequence[Offer]:
    if tool.kind != "code_tool":
        return ()
    _load_once(project)
    name = _name_to_call(load(tool))
    # The pins and search tools that it names are read now, and so are among what is looked at for changes.
    project.allowed_calls(tool)
    return [Offer(name, tool.description, tool.schema)]


def _name_to_call(fields: Mapping[str, Any]) -> str:
    name: str = fields["tool_function_name"]
    if name == "task_response":
        raise CallRefused("Kiln never runs a tool called task_response", "give it another function name")
    return name


def _by_tool_id(project: Project, tool: str) -> Sequence[Artifact]:
    """Kiln itself knows a tool as `kiln_tool::code::<id>`. SERVER:TOOL leads to the server."""
    if served := served_tool(project, tool):
        return served[:1]
    return [artifact for key in artifact_keys([tool]) for artifact in project.with_key(key)]


def _with_namesakes(project: Project, tool: Artifact) -> Sequence[Artifact]:
    """Of several folders with one id, Kiln may run any."""
    return project.with_key(tool.key)


RUN = RunSupport(
    frozenset(ENTRY_POINTS),
    _prepare,
    find=_by_tool_id,
    needs=_with_namesakes,
    nested_errors=tuple(ERRORS),
    prepare_tests=pytest_job,
    calls_servers=True,
    offers=_offers,
)
