"""Talk to MCP servers: for a tool's nested calls, or directly, to list their tools or call one.

Each is reached through a child, so a sandbox holds client and server both.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from functools import partial
from threading import Event, Lock
from types import ModuleType
from typing import Any

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.redaction import Search, replaced
from kilnfmt.core.secrets import Secret, without_scheme
from kilnfmt.core.wording import did_you_mean, first_few
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.read.servers import (
    TRANSPORTS,
    command_here,
    secret_variables,
    served_id,
    served_tool,
)
from kilnfmt.formats.kiln.run.loading import load, load_project
from kilnfmt.limits import FILE_BYTES
from kilnfmt.run import limits
from kilnfmt.run.job import CallRefused, Job, RunResult, program_in
from kilnfmt.run.on_disk import code_on_disk, require_unchanged
from kilnfmt.run.runner import Runner
from kilnfmt.run.service import Service, Unanswered
from kilnfmt.run.support import Request
from kilnfmt.run.validation import require_valid

_BOUNDS = {
    "pages": limits.SERVER_PAGES,
    "tools": limits.SERVER_TOOLS,
    "bytes": FILE_BYTES,
    "memory": limits.CLIENT_MEMORY_BYTES,
}


class Unavailable(Exception):
    """kilnfmt cannot make a call that Kiln might. The text continues a sentence about the callee."""


class Servers:
    def __init__(self, project: Project, runner: Runner, notes: list[str]) -> None:
        self._project = project
        self._runner = runner
        self._notes = notes
        self._services: dict[str, Service] = {}
        self._lock = Lock()

    def request(self, server: Artifact, fields: dict[str, Any], request: Any, stop: Event) -> dict[str, Any]:
        """Start the server on first use, as Kiln does, and keep it for the rest of the run."""
        on_disk = code_on_disk(self._project, [server])
        # One that is running already may import more of its files to answer.
        require_unchanged(on_disk, self._runner.sandbox)
        with self._lock:
            if server.path not in self._services:
                from kilnfmt.formats.kiln.inside import mcp_client

                job = _client_job(mcp_client, self._project, server, fields, self._runner, self._notes)
                self._services[server.path] = Service(self._runner, job._replace(on_disk=on_disk))
        try:
            reply = self._services[server.path].request(request, stop)
        except Unanswered as silence:
            outcome = silence.outcome or RunResult("crashed", message="the run has ended")
            cause = _why_ended(outcome.message, outcome.printed, self._runner)
            raise Unavailable(f"is out of reach: {cause}") from None
        return reply if isinstance(reply, dict) else {}

    def close(self) -> None:
        for service in self._services.values():
            service.close(limits.EXIT_SECONDS)


def _client_job(
    client: ModuleType,
    project: Project,
    server: Artifact,
    fields: dict[str, Any],
    runner: Runner,
    notes: list[str],
) -> Job:
    """`client` is a program whose payload says how to reach the server."""
    properties = fields["properties"]
    sandbox = runner.sandbox
    if fields["type"] not in TRANSPORTS:
        raise Unavailable(f"is on {server.name}, which is not an MCP server")
    if fields["type"] == "remote_mcp" and sandbox and not sandbox.network:
        raise Unavailable("is on a remote server, and the sandbox has no network without --network")
    secrets = _secrets_for(server, fields, runner, notes)
    if fields["type"] == "remote_mcp":
        payload = {"url": properties["server_url"], "headers": properties.get("headers", {}) | secrets}
    else:
        environment = {"PATH": _search_path(runner)} | properties.get("env_vars", {}) | secrets
        payload = command_here(properties, project.location or "") | {"env": environment}
    # An empty folder, as in Kiln: `python -m server` must not find a file of the project.
    label = f"MCP server '{server.name}'"
    return Job(program_in(client), payload, label, float("inf"), files={}, own_python=True)


def _secrets_for(
    server: Artifact, fields: dict[str, Any], runner: Runner, notes: list[str]
) -> dict[str, str]:
    """The server's secrets from the user's environment. Adds a note for each that it does not get."""
    secrets = {}
    for key, variable in secret_variables(fields).items():
        # An unapproved entry could name any variable of the user's.
        if runner.sandbox and variable not in runner.variables:
            advice = f"the sandbox is given none without --env {variable}"
            notes.append(f"{server.name} did not get its secret {key}: {advice}")
        elif variable in os.environ:
            secrets[key] = os.environ[variable]
        else:
            notes.append(f"{server.name} did not get its secret {key}: set the variable {variable}")
    return secrets


def _secret_values(fields: dict[str, Any]) -> list[tuple[str, str]]:
    """Each secret's key with its value, from the environment or as someone has typed it into the entry."""
    typed = fields["properties"].get("headers" if fields["type"] == "remote_mcp" else "env_vars") or {}
    return [
        (key, value)
        for key, variable in secret_variables(fields).items()
        for value in (os.environ.get(variable), typed.get(key))
        if value
    ]


def _why_ended(message: str, printed: str, runner: Runner) -> str:
    from kilnfmt.formats.kiln.inside.mcp_session import STRAY

    lines = printed.strip().splitlines()
    strays = [line[:200] for line in lines if line.startswith(STRAY)]
    others = [line for line in lines if not line.startswith(STRAY)]
    cause = "; it printed: ".join([message, *strays[-1:], *others[-1:]])
    where = " (the sandbox sees only the files that --share names)" if runner.sandbox else ""
    return f"{cause[:600]}{where}"


def _search_path(runner: Runner) -> str:
    chosen = [os.path.dirname(runner.python)] if runner.python else []
    own = os.path.dirname(sys.executable)
    usual = [own, "/usr/local/bin", "/usr/bin"] if runner.sandbox else [*os.get_exec_path(), own]
    return os.pathsep.join([*chosen, *usual])


def live_listing(project: Project, server: Artifact, runner: Runner) -> tuple[dict[str, Any], list[str]]:
    """The server's instructions and tools without its secrets, and notes. The caller holds the gate."""
    job = _direct_job(project, server, runner)._replace(on_disk=code_on_disk(project, [server]))
    outcome = runner.run(runner.timed(job))
    hide = partial(_hidden, secrets=_secret_values(server.fields))
    if not outcome.ok:
        message = _why_ended(" ".join(hide(outcome.message).split()), hide(outcome.printed), runner)
        hint = "mend the server or its entry" if outcome.ending != "timed out" else "--timeout waits longer"
        raise KilnfmtError(f"{server.path}: {message}", "; ".join([*outcome.notes, hint]))
    listing = json.loads(outcome.output or "")
    listing |= {"instructions": hide(listing["instructions"]), "tools": hide(listing["tools"])}
    return listing, [*outcome.notes, *_past_first_page(hide(listing["later"]))]


def prepare_call(request: Request) -> Job:
    """The arguments are held to the live schema, and never to the pin, which nobody has approved."""
    server = request.artifact
    notes = list[str]()
    served = served_tool(request.project, request.tool)
    assert served is not None, "only SERVER:TOOL leads to a server"
    place = TRANSPORTS[server.fields["type"]]
    if request.tool.startswith("mcp::") and not request.tool.startswith(f"mcp::{place}::"):
        raise KilnfmtError(f"{server.name} is a {place} server", f"give the id {served_id(*served)}")
    if request.stubs:
        raise KilnfmtError("a server's tool makes no call that --stub could answer", "leave --stub out")
    name = served[1]

    def check_call(listing: Any, _: Event) -> None:
        schemas = {tool["name"]: tool["inputSchema"] for tool in reversed(listing["tools"])}
        if name not in schemas:
            hint = did_you_mean(name, schemas) or f"it has {first_few(sorted(schemas), 20) or 'none'}"
            raise KilnfmtError(f"the server {server.name} has no tool `{name}`", hint)
        if not isinstance(request.arguments, dict):
            raise CallRefused(f"the arguments of {name} must be an object", """write '{"name": "value"}'""")
        require_valid(schemas[name], request.arguments, name)
        if name in listing["later"]:
            notes.extend(_past_first_page([name]))

    def finish(outcome: RunResult) -> RunResult:
        return outcome._replace(notes=[*outcome.notes, *notes])

    job = _direct_job(
        request.project, server, request.runner, call={"name": name, "arguments": request.arguments}
    )
    return job._replace(serve=check_call, finish=finish)


def _direct_job(project: Project, server: Artifact, runner: Runner, **extra: Any) -> Job:
    from kilnfmt.formats.kiln.inside import mcp_direct

    load_project(project)
    notes: list[str] = []
    try:
        job = _client_job(mcp_direct, project, server, load(server), runner, notes)
    except Unavailable as cause:
        raise KilnfmtError(f"each tool of {server.name} {cause}") from None
    payload = {"server": job.payload, "bounds": _BOUNDS, **extra}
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
