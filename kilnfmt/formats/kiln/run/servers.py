"""The MCP servers of one run. Each is reached through a child, so a sandbox holds client and server both."""

from __future__ import annotations

import os
import sys
from threading import Event, Lock
from types import ModuleType
from typing import Any

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.read.servers import TRANSPORTS
from kilnfmt.run import limits
from kilnfmt.run.job import Job, RunResult, program_in
from kilnfmt.run.on_disk import code_on_disk, require_unchanged
from kilnfmt.run.runner import Runner
from kilnfmt.run.service import Service, Unanswered


class Unavailable(Exception):
    """kilnfmt cannot make a call that Kiln might. The text continues a sentence about the callee."""


class Servers:
    def __init__(self, project: Project, runner: Runner, notes: list[str]) -> None:
        self._project, self._runner, self._notes = project, runner, notes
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

                job = client_job(mcp_client, server, fields, self._runner, self._notes)
                self._services[server.path] = Service(self._runner, job._replace(on_disk=on_disk))
        try:
            reply = self._services[server.path].request(request, stop)
        except Unanswered as silence:
            outcome = silence.outcome or RunResult("crashed", message="the run has ended")
            cause = why_ended(outcome.message, outcome.printed, self._runner)
            raise Unavailable(f"is out of reach: {cause}") from None
        return reply if isinstance(reply, dict) else {}

    def close(self) -> None:
        for service in self._services.values():
            service.close(limits.EXIT_SECONDS)


def client_job(
    client: ModuleType, server: Artifact, fields: dict[str, Any], runner: Runner, notes: list[str]
) -> Job:
    """`client` is a program whose payload says how to reach the server."""
    properties, sandbox = fields["properties"], runner.sandbox
    if fields["type"] not in TRANSPORTS:
        raise Unavailable(f"is on {server.name}, which is not an MCP server")
    if fields["type"] == "remote_mcp" and sandbox and not sandbox.network:
        raise Unavailable("is on a remote server, and the sandbox has no network without --network")
    secrets = {}
    for key, variable in _secret_variables(fields).items():
        # An unapproved entry could name any variable of the user's.
        if sandbox and variable not in runner.variables:
            advice = f"the sandbox is given none without --env {variable}"
            notes.append(f"{server.name} did not get its secret {key}: {advice}")
        elif variable in os.environ:
            secrets[key] = os.environ[variable]
        else:
            notes.append(f"{server.name} did not get its secret {key}: set the variable {variable}")
    if fields["type"] == "remote_mcp":
        payload = {"url": properties["server_url"], "headers": properties.get("headers", {}) | secrets}
    else:
        environment = {"PATH": _search_path(runner)} | properties.get("env_vars", {}) | secrets
        payload = {"command": properties["command"], "args": properties.get("args", []), "env": environment}
    # An empty folder, as in Kiln: `python -m server` must not find a file of the project.
    label = f"MCP server '{server.name}'"
    return Job(program_in(client), payload, label, float("inf"), files={}, own_python=True)


def secret_values(fields: dict[str, Any]) -> list[tuple[str, str]]:
    """Each secret's key with its value, from the environment or as someone has typed it into the entry."""
    typed = fields["properties"].get("headers" if fields["type"] == "remote_mcp" else "env_vars") or {}
    return [
        (key, value)
        for key, variable in _secret_variables(fields).items()
        for value in (os.environ.get(variable), typed.get(key))
        if value
    ]


def why_ended(message: str, printed: str, runner: Runner) -> str:
    cause = "; it printed: ".join([message, *printed.strip().splitlines()[-1:]])
    where = " (the sandbox sees only the files that --share names)" if runner.sandbox else ""
    return f"{cause[:600]}{where}"


def _secret_variables(fields: dict[str, Any]) -> dict[str, str]:
    """For each secret, the variable of the user's that holds it."""
    if fields["type"] == "remote_mcp":
        keys = fields["properties"].get("secret_header_keys", ())
        return {key: key.upper().replace("-", "_") for key in keys}
    return {key: key for key in fields["properties"].get("secret_env_var_keys", ())}


def _search_path(runner: Runner) -> str:
    chosen = [os.path.dirname(runner.python)] if runner.python else []
    own = os.path.dirname(sys.executable)
    usual = [own, "/usr/local/bin", "/usr/bin"] if runner.sandbox else [*os.get_exec_path(), own]
    return os.pathsep.join([*chosen, *usual])
