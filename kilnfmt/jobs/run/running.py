"""Run a tool, or record a call to it: only what is approved, or else inside a sandbox."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

from kilnfmt.core.decoding import Refused, parse_json
from kilnfmt.core.locks import require_editable
from kilnfmt.core.model import SERVER, Artifact
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where, place_of, projects_for
from kilnfmt.jobs.options import options_of
from kilnfmt.run.calling import (
    call,
    executed_with,
    find_runnable,
    host_that_runs,
    is_approved,
    pass_gate,
    reach,
)
from kilnfmt.run.interpreter import Interpreter, find_python, interpreter_for, remember_python
from kilnfmt.run.job import CallRefused, RunResult
from kilnfmt.run.runner import Runner, RunOptions, runner_for
from kilnfmt.run.snapshots import (
    HOW_TO_AGREE,
    NO_SANDBOX,
    NOT_RECORDED_HERE,
    ConfirmSnapshot,
    ForeignSnapshot,
    Snapshot,
    is_own,
    path_for,
    read_snapshot,
    remember_as_own,
    snapshot_paths,
    write_snapshot,
)
from kilnfmt.run.support import Request, RunSupport
from kilnfmt.trust.signing.signers import checkout_of
from kilnfmt.trust.status import Item, Status

if TYPE_CHECKING:
    from kilnfmt.jobs.trust.approving import Choose


class TypedArguments(NamedTuple):
    """Arguments as a person gave them. Only the tool's host knows whether bare text will do."""

    name: str
    text: str


class Recording(NamedTuple):
    """One snapshot, and the call that it was to record."""

    path: str
    result: RunResult | None
    """None if the call was not made."""
    trouble: KilnfmtError | None = None
    """Why the snapshot was not written."""


def run_tool(
    project: Where,
    tool: str,
    arguments: Any = None,
    *,
    stubs: Mapping[str, str] | None = None,
    options: Mapping[str, str] | None = None,
    context: Any = None,
    choose: Choose | None = None,
    **how: Unpack[RunOptions],
) -> RunResult:
    """Call a tool as its host would. Raises `NotApproved` or `CallRefused` before anything has run.

    `arguments` is a JSON value, and `stubs` gives the reply to every call of a function name. `tool` may be
    SERVER:TOOL, whose arguments can be refused only once the server has started and given its schema.
    `context` has values for a BaseTool's `ctx`. `choose` is offered what is unapproved, as in `trust_tools`.
    """
    request = _request(project, tool, arguments, stubs, context, runner_for(**how))
    return call(request._replace(option=options_of(request.project, options)), _status(request, choose))


def snapshot_tool(
    project: Where,
    tool: str,
    arguments: Any = None,
    *,
    name: str | None = None,
    update: bool = False,
    stubs: Mapping[str, str] | None = None,
    context: Any = None,
    choose: Choose | None = None,
    confirm: ConfirmSnapshot | None = None,
    **how: Unpack[RunOptions],
) -> list[Recording]:
    """Record a call in a file near the tool. `update`, with no arguments, records its snapshots again.

    `confirm` is asked about one that this checkout did not record, if the sandbox will not do for it.
    """
    request = _request(project, tool, arguments, stubs, context, runner_for(**how))
    found = request.project
    artifact = request.artifact
    require_editable(found.location or "")
    if artifact.kind == SERVER:
        raise KilnfmtError(
            f"{artifact.name} is a server, and has no snapshots", "record a tool that calls it"
        )
    is_from_files = update and arguments is None
    calls = _calls_to_record(request, name, is_from_files)
    request = request._replace(option=options_of(found))
    status = _status(request, choose)
    recordings = []
    for path, each in calls.items():
        if is_from_files and not is_own(found, artifact, each):
            recordings.append(_record_foreign(request, status, path, each, confirm))
        else:
            is_unnamed = name is None and not is_from_files
            recordings.append(_record(request, status, path, each, is_unnamed=is_unnamed))
    return recordings


def _calls_to_record(request: Request, name: str | None, is_from_files: bool) -> dict[str, Snapshot]:
    """By the path of their snapshots: the call that was asked for, or else those that were recorded."""
    project = request.project
    artifact = request.artifact
    tool = request.tool
    is_called_by_name = artifact.folder is None and (tool in artifact.aliases or not os.path.lexists(tool))
    wanted = Snapshot(
        request.arguments, (), {}, tool=tool if is_called_by_name else None, context=request.context
    )
    path = path_for(project, artifact, wanted, name)
    if not is_from_files:
        return {path: wanted}
    paths = [path] if name else snapshot_paths(project, artifact)
    if not paths:
        raise KilnfmtError(f"{artifact.name} has no snapshot to update", "record one with --args")
    return {each: read_snapshot(project, each) for each in paths}


def choose_python(
    path: Where = None, python: str | os.PathLike[str] | None = None, *, unset: bool = False
) -> Interpreter:
    """The Python that runs the tools at `path`. `python` or `unset` first changes the checkout's choice."""
    root = os.path.realpath(place_of(path).root)
    if python is not None or unset:
        remember_python(checkout_of(root), None if python is None else find_python(os.fspath(python)))
    return interpreter_for(root)


def offer_unapproved(status: Status, artifacts: Sequence[Artifact], choose: Choose) -> Status:
    """How things stand once the user has been shown what keeps `artifacts` from running.

    No file is read again, so what then runs is what was shown.
    """
    needed = (other for artifact in artifacts for other in executed_with(status.project, artifact))
    if not (waiting := status.untrusted_among(needed)):
        return status
    from kilnfmt.jobs.trust.approving import offer
    from kilnfmt.jobs.trust.status import Items
    from kilnfmt.review.gains import riskiest_first

    offer(Items(riskiest_first(waiting), [status]), choose)
    return Status(status.project)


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


def _request(
    where: Where, tool: str, given: Any, stubs: Mapping[str, str] | None, context: Any, runner: Runner
) -> Request:
    project, artifact = find_runnable(projects_for(where, [tool]), tool, to_call=True)
    host = host_that_runs(project, artifact)
    request = Request(project, artifact, tool, _parsed(given, host), runner.at(project.location), stubs or {})
    return request if context is None else request._replace(context=_parsed(context, host))


def _status(request: Request, choose: Choose | None) -> Status:
    status = Status(request.project)
    if choose and not request.runner.sandbox:
        return offer_unapproved(status, [request.artifact], choose)
    return status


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


def _record_foreign(
    request: Request, status: Status, path: str, wanted: Snapshot, confirm: ConfirmSnapshot | None
) -> Recording:
    """Make a call that someone else chose: in the sandbox, or else once the user has agreed to it."""
    confined = request._replace(is_own=False)
    shown = status.paths(path)
    if request.runner.sandbox:
        return _record(confined, status, path, wanted)
    pass_gate(status, request.artifact)
    failed = None
    if needs := _needs_of(status.item(request.artifact)):
        # There it could well succeed, with a "not found" that would be recorded as the right result.
        reason = f"the sandbox withholds what the tool uses ({', '.join(needs)})"
    elif sandboxed := request.runner.sandboxed():
        recording = _record(confined._replace(runner=sandboxed), status, path, wanted)
        if recording.trouble is None or recording.result is None:
            return recording
        reason = "it fails in the sandbox"
        failed = recording.result
    else:
        reason = NO_SANDBOX
    if ForeignSnapshot(status, request.artifact, shown, wanted, reason).is_agreed(confirm):
        return _record(request, status, path, wanted)
    message = f"{shown} was not written: {NOT_RECORDED_HERE}, and {reason}"
    return Recording(shown, failed, KilnfmtError(message, HOW_TO_AGREE))


def _needs_of(item: Item) -> Sequence[str]:
    from kilnfmt.review.gains import Change

    return Change(item).kinds


def _record(
    request: Request, status: Status, path: str, wanted: Snapshot, *, is_unnamed: bool = False
) -> Recording:
    from kilnfmt.run.recording import record

    shown = status.paths(path)
    try:
        result, snapshot, fault = record(request, status, wanted)
    except CallRefused as refusal:
        return Recording(
            shown, None, KilnfmtError(f"{shown} was not written: {refusal.message}", refusal.hint)
        )
    if fault:
        return Recording(shown, result, KilnfmtError(f"{shown} was not written, because {fault}"))
    if is_unnamed:
        # The call may have shown an argument to be a secret, which then must have no part in the name.
        path = path_for(request.project, request.artifact, snapshot, None)
        shown = status.paths(path)
    write_snapshot(request.project, path, snapshot)
    # Unapproved callees have had a say in what a sandbox recorded.
    if request.is_own and is_approved(status, request.artifact):
        try:
            remember_as_own(request.project, request.artifact, snapshot)
        except KilnfmtError as error:
            note = f"it will be replayed as someone else's snapshot: {error.message}"
            result = result._replace(notes=[*result.notes, note])
    return Recording(shown, result._replace(requests=len(snapshot.http or ())))
