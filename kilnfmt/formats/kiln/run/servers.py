"""The MCP servers of one run. Each is reached through a child, so a sandbox holds client and server both."""

from __future__ import annotations

import os
import sys
from threading import Event, Lock
from typing import Any

from kilnfmt.core.model import Artifact
from kilnfmt.run import limits
from kilnfmt.run.job import Job, program_in
from kilnfmt.run.runner import Runner
from kilnfmt.run.service import Service, Unanswered


class Unavailable(Exception):
    """kilnfmt cannot make a call that Kiln might. The text continues a sentence about the callee."""


class Servers:
    def __init__(self, runner: Runner, notes: list[str]) -> None:
        self._runner, self._notes = runner, notes
        self._services: dict[str, Service] = {}
        self._lock = Lock()

    def request(self, server: Artifact, fields: dict[str, Any], request: Any, stop: Event) -> dict[str, Any]:
        """Start the server on first use, as Kiln does, and keep it for the rest of the run."""
        with self._lock:
            if server.path not in self._services:
                self._services[server.path] = Service(self._runner, self._job(server, fields))
        try:
            reply = self._services[server.path].request(request, stop)
        except Unanswered as silence:
            outcome = silence.outcome
            said = outcome.printed.strip().splitlines()[-1:] if outcome else []
            cause = "; it printed: ".join([outcome.message if outcome else "the run has ended", *said])
            where = " (the sandbox sees only the files that --share names)" if self._runner.sandbox else ""
            raise Unavailable(f"is out of reach: {cause[:600]}{where}") from None
        return reply if isinstance(reply, dict) else {}

    def close(self) -> None:
        for service in self._services.values():
            service.close(limits.EXIT_SECONDS)

    def _job(self, server: Artifact, fields: dict[str, Any]) -> Job:
        properties, sandbox = fields["properties"], self._runner.sandbox
        if fields["type"] == "remote_mcp":
            if sandbox and not sandbox.network:
                raise Unavailable("is on a remote server, and the sandbox has no network without --network")
            secrets = self._secrets(server, properties.get("secret_header_keys", ()), is_header=True)
            payload = {"url": properties["server_url"], "headers": properties.get("headers", {}) | secrets}
        elif fields["type"] == "local_mcp":
            secrets = self._secrets(server, properties.get("secret_env_var_keys", ()), is_header=False)
            environment = {"PATH": self._search_path()} | properties.get("env_vars", {}) | secrets
            payload = {
                "command": properties["command"],
                "args": properties.get("args", []),
                "env": environment,
            }
        else:
            raise Unavailable(f"is on {server.name}, which is not an MCP server")
        from kilnfmt.formats.kiln.inside import mcp_client

        # An empty folder, as in Kiln: `python -m server` must not find a file of the project.
        return Job(
            program_in(mcp_client),
            payload,
            f"MCP server '{server.name}'",
            float("inf"),
            files={},
            own_python=True,
        )

    def _search_path(self) -> str:
        chosen = [os.path.dirname(self._runner.python)] if self._runner.python else []
        own = os.path.dirname(sys.executable)
        usual = [own, "/usr/local/bin", "/usr/bin"] if self._runner.sandbox else [*os.get_exec_path(), own]
        return os.pathsep.join([*chosen, *usual])

    def _secrets(self, server: Artifact, keys: list[str], *, is_header: bool) -> dict[str, str]:
        """The sandbox gets none: an unapproved entry could name any variable of the user's."""
        found = {}
        for key in keys:
            variable = key.upper().replace("-", "_") if is_header else key
            if self._runner.sandbox:
                self._notes.append(f"{server.name} did not get its secret {key}: the sandbox is given none")
            elif variable in os.environ:
                found[key] = os.environ[variable]
            else:
                self._notes.append(f"{server.name} did not get its secret {key}: set the variable {variable}")
        return found
