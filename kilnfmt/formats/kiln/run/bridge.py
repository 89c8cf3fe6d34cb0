"""Answer the calls that a tool makes through `kiln.tools`."""

from __future__ import annotations

import json
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from functools import partial
from threading import BoundedSemaphore, Event, Lock
from typing import Any, NamedTuple

from kilnfmt.core.model import AllowedCall, Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.inside import tool as inside_tool
from kilnfmt.formats.kiln.model.tool_ids import parse_tool_id
from kilnfmt.formats.kiln.read.children import text_at
from kilnfmt.formats.kiln.run.judges import validate_scores
from kilnfmt.formats.kiln.run.loading import load
from kilnfmt.formats.kiln.run.replies import ARITHMETIC, Reply, calculate, collision, error
from kilnfmt.formats.kiln.run.servers import Servers, Unavailable
from kilnfmt.run import limits
from kilnfmt.run.job import CallRefused, Exchange, Job, RunResult, program_in
from kilnfmt.run.on_disk import CodeChanged, code_on_disk
from kilnfmt.run.support import Request
from kilnfmt.run.validation import Validator, describe_parameters

_MAX_DEPTH = 10
_TRACEBACKS_SHOWN = 3
_LIST = "list_tools"
_NEEDS_KILN = {"rag": "searches documents", "task": "runs a task", "builtin": "calls a model or Kiln's API"}


class AllowedTool(NamedTuple):
    entry: str
    family: str
    """Those of `ToolId`, with "arithmetic" for the built-ins that kilnfmt has too."""
    name: str = ""
    description: str = ""
    schema: Any = None
    artifact: Artifact | None = None
    fields: Any = None
    fault: str = ""
    """Why it is dropped."""


def _resolve_allowlist(project: Project, tool: Artifact) -> list[AllowedTool]:
    """What one tool may call, resolved as Kiln does: an entry that does not load is dropped."""
    return [_resolve(project, callee) for callee in project.allowed_calls(tool)]


def _resolve(project: Project, callee: AllowedCall) -> AllowedTool:
    tool_id = parse_tool_id(callee.entry)
    assert tool_id
    target = AllowedTool(callee.entry, tool_id.family, callee.name or "", schema=callee.schema)
    if tool_id.family == "builtin":
        return _builtin(target)
    if tool_id.key is None and (configs := project.related_with_key(f"rag_config:{tool_id.target}")):
        return target._replace(description=text_at(configs[0].data, "tool_description") or "")
    return _loaded(target, project.with_key(tool_id.key or ""))


def _builtin(target: AllowedTool) -> AllowedTool:
    operation = ARITHMETIC.get(target.name)
    if operation is None:
        return target
    properties = {
        "a": {"type": "number", "description": operation.a},
        "b": {"type": "number", "description": operation.b},
    }
    schema = target.schema | {"properties": properties}
    return target._replace(family="arithmetic", description=operation.description, schema=schema)


def _loaded(target: AllowedTool, found: Sequence[Artifact]) -> AllowedTool:
    """`found` are the artifacts that have its id."""
    if not found:
        return target._replace(fault="nothing that can be read has this id")
    if len(found) > 1:
        fault = f"{len(found)} folders have this id, and Kiln would take whichever its disk lists first"
        return target._replace(fault=fault)
    try:
        return target._replace(description=found[0].description, artifact=found[0], fields=load(found[0]))
    except CallRefused as refusal:
        return target._replace(fault=refusal.message)


class Bridge:
    """The nested calls of one run, at every depth."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._unplayed: dict[str, deque[Exchange]] = defaultdict(deque)
        for exchange in request.recording or ():
            self._unplayed[exchange.key].append(exchange)
        self._exchanges: list[Exchange] = []
        self._notes: list[str] = []
        self._printed = ""
        self._tracebacks = deque[str](maxlen=_TRACEBACKS_SHOWN)
        self._improvised = False
        self._allowlists: dict[str, list[AllowedTool]] = {}
        self._lock = Lock()
        self._turns = [BoundedSemaphore(limits.NESTED_AT_ONCE) for _ in range(_MAX_DEPTH)]
        self._validator = Validator()
        self._servers = Servers(request.project, request.runner, self._notes)

    def job(self, tool: Artifact, fields: Mapping[str, Any], arguments: Any, depth: int = 0) -> Job:
        source = tool.sources[0]
        place = f"{source.path} (inline code)" if source.pointer else source.path
        is_judge = tool.kind == "code_judge"
        return Job(
            program=program_in(inside_tool),
            payload={"code": source.text, "place": place, "arguments": arguments, "is_judge": is_judge},
            label=f"Code judge '{tool.name}'" if is_judge else f"Code tool '{tool.function_name}'",
            timeout=(fields["properties"] if is_judge else fields)["timeout_seconds"],
            serve=partial(self._serve, tool, depth),
            finish=None if depth else self._finish,
            close=None if depth else self._close,
        )

    def _close(self) -> None:
        self._validator.close()
        self._servers.close()

    def _finish(self, outcome: RunResult) -> RunResult:
        project = self._request.project
        stubs = self._request.stubs
        if self._request.artifact.kind == "code_judge":
            outcome = validate_scores(project, self._request.artifact, outcome)
        reached = project.reach([self._request.artifact])
        names = {call.name for tool in reached for call in project.allowed_calls(tool)}
        unused = [
            f"--stub {name} names nothing that this tool may call" for name in stubs if name not in names
        ]
        return outcome._replace(
            printed=self._printed + outcome.printed,
            details="" if outcome.ok else "".join([*self._tracebacks, outcome.details]),
            notes=[*unused, *(note for note in self._notes if note not in outcome.message)],
            exchanges=self._exchanges,
            improvised=self._improvised,
        )

    def _serve(self, caller: Artifact, depth: int, question: Any, ended: Event) -> Reply:
        match question:
            case [str(name), dict(arguments), bool(has_positional)]:
                with self._lock:
                    if caller.path not in self._allowlists:
                        self._allowlists[caller.path] = _resolve_allowlist(self._request.project, caller)
                targets = self._allowlists[caller.path]
                if name == _LIST:
                    reply = self._replayed(name, {}) or self._list(targets, ended)
                else:
                    reply = self._call(targets, name, arguments, has_positional, depth, ended)
                if depth == 0 and self._request.records:
                    self._exchanges.append(Exchange(name, arguments, reply))
                return reply
        return error("The call is malformed.")

    def _call(
        self,
        targets: list[AllowedTool],
        name: str,
        arguments: Any,
        has_positional: bool,
        depth: int,
        ended: Event,
    ) -> Reply:
        matches = [target for target in targets if target.name == name and not target.fault]
        if not matches:
            return self._not_allowed(name, targets)
        if len(matches) > 1:
            return error(f"Ambiguous tool name '{name}' — resolves to multiple allowlisted tools.")
        try:
            target = self._described(matches[0], ended)
            return (
                self._invalid_call(target, arguments, has_positional, ended)
                or self._replayed(name, arguments)
                or self._dispatch(target, arguments, depth, ended)
            )
        except CodeChanged as change:
            # The tool may swallow the error, and its result then proves nothing.
            self._improvised = True
            self._note(change.message)
            return error(change.message)
        except CallRefused as refusal:
            return error(refusal.message)
        except RecursionError:
            return error("The arguments or their schema are nested too deeply.")
        except Unavailable as cause:
            return error(self._suggest_stub(name, cause))

    def _not_allowed(self, name: str, targets: list[AllowedTool]) -> Reply:
        for target in targets:
            if target.fault:
                self._note(f"the allowlist entry {target.entry} is dropped: {target.fault}")
        names = sorted({target.name for target in targets if not target.fault})
        return error(f"Tool '{name}' is not available. Available tools: {names}.", "ToolNotAllowed")

    def _invalid_call(
        self, target: AllowedTool, arguments: Any, has_positional: bool, ended: Event
    ) -> Reply | None:
        name = target.name
        schema = target.schema or {}
        if has_positional:
            example = ", ".join(f"{parameter}=..." for parameter in schema.get("properties", ()))
            message = f"Tool '{name}' must be called with keyword arguments, e.g. tools.{name}({example})."
        elif (fault := self._validator.fault(schema, arguments, ended)) is not None:
            if fault.argument:  # The caller gets Kiln's own text, which does not name it.
                self._note(f"a call to {name} was refused for its argument `{fault.argument}`")
            message = (
                f"Invalid arguments for tool '{name}'. The error from the schema check was: {fault.message}. "
                f"The JSON was: \n```json\n{arguments}\n```"
            )
        elif clash := collision(arguments):
            return error(clash)
        else:
            return None
        return error(f"{message} Expected parameters: {describe_parameters(schema)}.")

    def _replayed(self, name: str, arguments: Any) -> Reply | None:
        if self._request.recording is None:
            return None
        with self._lock:
            if left := self._unplayed.get(Exchange(name, arguments, {}).key):
                return dict(left.popleft().reply)
        return error(f"The snapshot holds no such call to '{name}'.")

    def _dispatch(self, target: AllowedTool, arguments: Any, depth: int, ended: Event) -> Reply:
        if target.name in self._request.stubs:
            return {"result": self._request.stubs[target.name]}
        if target.family == "arithmetic":
            return calculate(target.name, arguments)
        if target.family in _NEEDS_KILN or target.artifact is None:
            raise Unavailable(f"{_NEEDS_KILN[target.family]}, which needs Kiln itself")
        if target.family == "mcp":
            request = {"name": target.name, "arguments": arguments}
            return self._servers.request(target.artifact, target.fields, request, ended)
        job = self.job(target.artifact, target.fields, arguments, depth + 1)
        on_disk = code_on_disk(self._request.project, [target.artifact])
        return self._run_nested(job._replace(on_disk=on_disk), depth + 1, ended)

    def _run_nested(self, job: Job, depth: int, ended: Event) -> Reply:
        if depth == _MAX_DEPTH:
            message = "maximum nested code execution depth exceeded — check for a cycle"
            return error(message, raw=f"{job.label} failed: {message}")
        with self._turns[depth]:
            if ended.is_set():
                return error("The caller has ended.")
            outcome = self._request.runner.run(job, ended)
        with self._lock:
            if len(self._printed) < limits.PRINTED_BYTES_KEPT:
                self._printed += outcome.printed
            if outcome.details:
                self._tracebacks.append(f"Earlier, in a nested call:\n{outcome.details}\n")
        match outcome.ending, outcome.data:
            case "returned", _:
                return {"result": outcome.output}
            case "timed out", _:
                return error(outcome.message, "ToolTimeout")
            case "failed", [str(message), str(traceback)]:
                return error(message, raw=f"{job.label} failed: {message}{traceback}")
        return error(outcome.message, raw=outcome.message)

    def _described(self, target: AllowedTool, ended: Event) -> AllowedTool:
        """Only the live server knows an MCP tool's schema."""
        is_live = target.name not in self._request.stubs and self._request.recording is None
        if target.family != "mcp" or target.artifact is None or not is_live:
            return target
        reply = self._servers.request(target.artifact, target.fields, {"name": target.name}, ended)
        match reply:
            case {"description": str(description), "schema": dict(schema)}:
                if not isinstance(schema.get("properties"), dict):
                    raise CallRefused(f"JSON schema must be an object with properties: {schema}")
                return target._replace(description=description, schema=schema)
        raise CallRefused(str(reply.get("message")))

    def _list(self, targets: list[AllowedTool], ended: Event) -> Reply:
        return {"result": json.dumps([self._listed(target, ended) for target in targets], indent=2)}

    def _listed(self, target: AllowedTool, ended: Event) -> dict[str, Any]:
        try:
            if target.fault:
                raise CallRefused(target.fault)
            target = self._described(target, ended)
        except (CallRefused, Unavailable) as cause:
            why = self._suggest_stub(target.name, cause) if isinstance(cause, Unavailable) else cause.message
            return {"name": target.entry, "description": f"(unavailable: {why})", "parameters_schema": {}}
        return {
            "name": target.name,
            "description": target.description,
            "parameters_schema": target.schema or {},
        }

    def _suggest_stub(self, name: str, cause: Unavailable) -> str:
        """Say it in a note too, since the tool may swallow the error."""
        message = f"`{name}` {cause}. Stand in for it with --stub {name}=TEXT"
        self._improvised = True
        self._note(message)
        return message

    def _note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.append(note)
