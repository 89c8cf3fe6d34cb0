"""Talk to an MCP server with no tool in between: list its tools, or call one."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import partial
from threading import Event
from typing import Any

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.redaction import Search, replaced
from kilnfmt.core.secrets import Secret, without_scheme
from kilnfmt.core.wording import did_you_mean, first_few
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.read.servers import TRANSPORTS, served_id, served_tool
from kilnfmt.formats.kiln.run.loading import load, load_project
from kilnfmt.formats.kiln.run.servers import Unavailable, client_job, secret_values, why_ended
from kilnfmt.limits import FILE_BYTES
from kilnfmt.run import limits
from kilnfmt.run.job import CallRefused, Job, RunResult
from kilnfmt.run.on_disk import code_on_disk
from kilnfmt.run.runner import Runner
from kilnfmt.run.support import Request
from kilnfmt.run.validation import require_valid

_BOUNDS = {
    "pages": limits.SERVER_PAGES,
    "tools": limits.SERVER_TOOLS,
    "bytes": FILE_BYTES,
    "memory": limits.CLIENT_MEMORY_BYTES,
}


def live_listing(project: Project, server: Artifact, runner: Runner) -> tuple[dict[str, Any], list[str]]:
    """The server's instructions and tools without its secrets, and notes. The caller holds the gate."""
    job = _job(project, server, runner)._replace(on_disk=code_on_disk(project, [server]))
    outcome = runner.run(runner.timed(job))
    hide = partial(_hidden, secrets=secret_values(server.fields))
    if not outcome.ok:
        message = why_ended(" ".join(hide(outcome.message).split()), hide(outcome.printed), runner)
        hint = "mend the server or its entry" if outcome.ending != "timed out" else "--timeout waits longer"
        raise KilnfmtError(f"{server.path}: {message}", "; ".join([*outcome.notes, hint]))
    listing = json.loads(outcome.output or "")
    listing |= {"instructions": hide(listing["instructions"]), "tools": hide(listing["tools"])}
    return listing, [*outcome.notes, *_past_first_page(hide(listing["later"]))]


def prepare_call(request: Request) -> Job:
    """The arguments are held to the live schema, and never to the pin, which nobody has approved."""
    server, notes = request.artifact, list[str]()
    served = served_tool(request.project, request.tool)
    assert served is not None, "only SERVER:TOOL leads to a server"
    place = TRANSPORTS[server.fields["type"]]
    if request.tool.startswith("mcp::") and not request.tool.startswith(f"mcp::{place}::"):
        raise KilnfmtError(f"{server.name} is a {place} server", f"give the id {served_id(*served)}")
    if request.stubs:
        raise KilnfmtError("a server's tool makes no call that --stub could answer", "leave --stub out")
    name = served[1]

    def vet(listing: Any, _: Event) -> None:
        schemas = {tool["name"]: tool["inputSchema"] for tool in reversed(listing["tools"])}
        if name not in schemas:
            hint = did_you_mean(name, schemas) or f"it has {first_few(sorted(schemas), 20) or 'none'}"
            raise KilnfmtError(f"the server {server.name} has no tool `{name}`", hint)
        if not isinstance(request.arguments, dict):
            raise CallRefused(f"the arguments of {name} must be an object", """write '{"name": "value"}'""")
        require_valid(schemas[name], request.arguments, name)
        notes.extend(_past_first_page([name] if name in listing["later"] else []))

    def finish(outcome: RunResult) -> RunResult:
        return outcome._replace(notes=[*outcome.notes, *notes])

    job = _job(request.project, server, request.runner, call={"name": name, "arguments": request.arguments})
    return job._replace(serve=vet, finish=finish)


def _job(project: Project, server: Artifact, runner: Runner, **errand: Any) -> Job:
    from kilnfmt.formats.kiln.inside import mcp_direct

    load_project(project)
    notes: list[str] = []
    try:
        job = client_job(mcp_direct, server, load(server), runner, notes)
    except Unavailable as cause:
        raise KilnfmtError(f"each tool of {server.name} {cause}") from None
    payload = {"server": job.payload, "bounds": _BOUNDS, **errand}
    return job._replace(payload=payload, timeout=limits.SERVER_SECONDS, notes=notes, may_leave_processes=True)


def _past_first_page(names: Sequence[str]) -> list[str]:
    note = f"Kiln 1.2.0 reads only the first page of a server's tools, and will not find {first_few(names)}"
    return [note] if names else []


def _hidden(value: Any, secrets: Sequence[tuple[str, str]]) -> Any:
    """A server may repeat its key, in a default or in its instructions."""
    known = [
        Secret(text, name=key) for key, whole in secrets for text in (whole, without_scheme(whole.strip()))
    ]
    text = json.dumps(value)
    spots = Search(known, wanted=lambda secret: False).spots(text)
    return json.loads(replaced(text, spots, lambda secret: f"<secret {json.dumps(secret.name)[1:-1]}>"))
