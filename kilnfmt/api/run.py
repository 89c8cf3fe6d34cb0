"""Run a tool, or record a call to it: only what is approved, or else inside a sandbox."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple, Unpack

from kilnfmt.api.options import options_of
from kilnfmt.core.decoding import Refused, parse_json
from kilnfmt.core.locks import require_editable
from kilnfmt.core.model import SERVER
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where, projects_for
from kilnfmt.formats.registry import FORMATS
from kilnfmt.run import snapshots
from kilnfmt.run.calling import call, find_runnable, host_that_runs, pass_gate, reach
from kilnfmt.run.job import CallRefused, RunResult
from kilnfmt.run.runner import Runner, RunOptions, runner_for
from kilnfmt.run.support import Request, RunSupport, run_support
from kilnfmt.trust.status import Item, Status


class TypedArguments(NamedTuple):
    """Arguments as a person gave them. Only the tool's host knows whether bare text will do."""

    name: str
    text: str


class Recording(NamedTuple):
    """One snapshot, and the call that it was to record."""

    path: str
    result: RunResult | None
    """None if the host would refuse the call."""
    trouble: KilnfmtError | None = None
    """Why the snapshot was not written."""


def run_tool(
    project: Where,
    tool: str,
    arguments: Any = None,
    *,
    stubs: Mapping[str, str] | None = None,
    options: Mapping[str, str] | None = None,
    **how: Unpack[RunOptions],
) -> RunResult:
    """Call a tool as its host would. Raises `NotApproved` or `CallRefused` before anything has run.

    `arguments` is a JSON value, and `stubs` gives the reply to every call of a function name. `tool` may be
    SERVER:TOOL, whose arguments can be refused only once the server has started and given its schema.
    """
    request = _request(project, tool, arguments, stubs, runner_for(**how))
    return call(request._replace(option=options_of(request.project, options)), Status(request.project))


def snapshot_tool(
    project: Where,
    tool: str,
    arguments: Any = None,
    *,
    name: str | None = None,
    update: bool = False,
    stubs: Mapping[str, str] | None = None,
    **how: Unpack[RunOptions],
) -> list[Recording]:
    """Record a call in a file beside the tool. `update`, with no arguments, records its snapshots again."""
    request = _request(project, tool, arguments, stubs, runner_for(**how))._replace(records=True)
    found, artifact = request.project, request.artifact
    require_editable(found.location or "")
    if not (errors := run_support(found).nested_errors):
        having = " and ".join(f.title for f in FORMATS if f.run and f.run().nested_errors)
        raise KilnfmtError(
            f"{artifact.name} is not in a {having} project", f"snapshots are for {having}'s tools"
        )
    if artifact.kind == SERVER:
        raise KilnfmtError(
            f"{artifact.name} is a server, and has no snapshots", "record a tool that calls it"
        )
    if update and arguments is None:
        paths = [snapshots.path_for(artifact, None, name)] if name else snapshots.snapshot_paths(artifact)
        calls = {
            path: snapshots.parse_snapshot(path, found.tree.read(path), errors).arguments for path in paths
        }
    else:
        calls = {snapshots.path_for(artifact, request.arguments, name): request.arguments}
    if not calls:
        raise KilnfmtError(f"{artifact.name} has no snapshot to update", "record one with --args")
    status = Status(found)
    return [_record(request._replace(arguments=given), status, path) for path, given in calls.items()]


class Approved(NamedTuple):
    """One thing as it was when it passed the gate. Run this code: the files may have changed since."""

    kind: str
    id: str | None
    name: str
    digest: str
    code: Mapping[str, str]
    """Each source's text by its name, such as "tool.py"."""
    metadata: Mapping[str, object]


def require_approved(path: str | os.PathLike[str], tool: str) -> list[Approved]:
    """Raise `NotApproved` unless `tool`, in the project at `path`, and all that it can reach are approved.

    `tool` is an id, a function name or a path. Returns what was checked, the tool first. Nothing is run.
    """
    project, artifact = find_runnable(projects_for(path, [tool]), tool)
    status = Status(project)
    pass_gate(status, artifact)
    return [_approved(status.item(reached)) for reached in reach(project, artifact)]


def _approved(entry: Item) -> Approved:
    artifact = entry.artifact
    code = {source.name: source.text for source in artifact.sources}
    return Approved(artifact.kind, artifact.id, artifact.name, entry.digest, code, artifact.behaviour)


def _request(where: Where, tool: str, given: Any, stubs: Mapping[str, str] | None, runner: Runner) -> Request:
    project, artifact = find_runnable(projects_for(where, [tool]), tool, to_call=True)
    return Request(
        project, artifact, tool, _parsed(given, host_that_runs(project, artifact)), runner, stubs or {}
    )


def _parsed(given: Any, host: RunSupport) -> Any:
    if not isinstance(given, TypedArguments):
        try:
            given = TypedArguments("`arguments`", host.no_arguments if given is None else json.dumps(given))
        except (TypeError, ValueError, RecursionError) as error:
            raise KilnfmtError(
                f"the arguments are not JSON: {error}", "give plain values, lists and dicts"
            ) from None
    try:
        return parse_json(*given)
    except Refused as refusal:
        # What opens like JSON was meant as JSON.
        if host.takes_text and not given.text.lstrip().startswith(("{", "[")):
            return given.text
        problem = refusal.problem
        example = """write JSON such as '{"text": "hi"}', or @FILE, or - for standard input"""
        raise KilnfmtError(
            f"{problem.message} (line {problem.line}, column {problem.column})", example
        ) from None


def _record(request: Request, status: Status, path: str) -> Recording:
    shown = status.paths(path)
    try:
        result = call(request, status)
    except CallRefused as refusal:
        return Recording(
            shown, None, KilnfmtError(f"{shown} was not written: {refusal.message}", refusal.hint)
        )
    if not result.ok or result.improvised:
        cause = "a nested call could not be made" if result.improvised else "the call failed"
        return Recording(shown, result, KilnfmtError(f"{shown} was not written, because {cause}"))
    snapshots.write_snapshot(request.project, path, snapshots.snapshot_of(request.arguments, result))
    return Recording(shown, result)
