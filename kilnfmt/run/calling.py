"""Make one call to a tool of any format."""

from __future__ import annotations

from threading import Event

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.run.finding import executed_with
from kilnfmt.run.gate import pass_gate, reach
from kilnfmt.run.job import RunResult
from kilnfmt.run.support import Request, RunSupport, require_readable, run_support
from kilnfmt.trust.status import Status


def host_that_runs(project: Project, artifact: Artifact) -> RunSupport:
    host = run_support(project)
    if artifact.kind not in host.kinds:
        kind = project.format.label(artifact.kind)
        hint = "run tests with `kilnfmt test`" if artifact.part_of else "`kilnfmt list` shows the tools"
        raise KilnfmtError(f"{artifact.name} ({kind}) is not a tool that can be called", hint)
    return host


def call(request: Request, status: Status, stop: Event | None = None) -> RunResult:
    """Raises `NotApproved` or `CallRefused` before anything has run."""
    project, artifact, runner = request.project, request.artifact, request.runner
    host = host_that_runs(project, artifact)
    for needed in executed_with(project, artifact):
        require_readable(needed)
    if runner.sandbox is None:
        pass_gate(status, artifact)
    job = host.prepare(request)
    notes = []
    if job.network and runner.sandbox and not runner.sandbox.network:
        # Unapproved settings come from the very party that the sandbox is there to confine.
        if status.untrusted_among(reach(project, artifact)):
            notes.append(f"{artifact.name} asks for the network, but is not approved; --network grants it")
        else:
            runner = runner._replace(sandbox=runner.sandbox._replace(network=True))
    outcome = runner.run(runner.timed(job), stop)
    return outcome._replace(notes=[*notes, *outcome.notes])
