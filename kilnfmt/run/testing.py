"""Run each tool's tests, and replay its snapshots, each in a process of its own."""

from __future__ import annotations

import os
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any, NamedTuple

from kilnfmt.core.lookup import everything, find_all
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.run.calling import NotApproved, call, pass_gate
from kilnfmt.run.job import CallRefused, Job
from kilnfmt.run.runner import Runner
from kilnfmt.run.snapshots import parse_snapshot, snapshot_of, snapshot_paths, snapshot_text
from kilnfmt.run.support import Request, require_readable, run_support
from kilnfmt.trees.base import Unreadable, basename
from kilnfmt.trust.diff import diff_versions
from kilnfmt.trust.digest import Version
from kilnfmt.trust.status import Status

STATES = ("passed", "failed", "error", "skipped")


class Case(NamedTuple):
    name: str
    """A test's id or a snapshot's file name, as seen from the tool's folder."""
    state: str
    seconds: float = 0.0
    details: str = ""

    @property
    def is_bad(self) -> bool:
        return self.state in ("failed", "error")


class Suite(NamedTuple):
    """One tool's folder."""

    status: Status
    tool: Artifact
    tests: Artifact | None
    cases: Sequence[Case] = ()
    refusal: NotApproved | None = None

    @property
    def name(self) -> str:
        return self.tool.name

    @property
    def path(self) -> str:
        return self.status.paths(self.tool.folder or self.tool.path)

    @property
    def passed(self) -> bool:
        return not any(case.is_bad for case in self.cases)


def find_suites(projects: Sequence[Project], tools: Sequence[str]) -> list[Suite]:
    """The folders that TOOL arguments name, or else all, that have tests or snapshots."""
    named = [pair for tool in tools for pair in find_all(projects, tool)] if tools else everything(projects)
    folders = {(id(project), artifact.folder or artifact.path) for project, artifact in named}
    suites = []
    for project in projects:
        host = run_support(project)
        if not (host.prepare_tests or host.nested_errors):
            continue
        status = Status(project)
        tests = {artifact.folder: artifact for artifact in project.artifacts if artifact.part_of}
        suites += [
            Suite(status, tool, tests.get(tool.folder))
            for tool in project.artifacts
            if tool.kind in host.kinds and (id(project), tool.folder or tool.path) in folders
            # A folder that cannot be listed may hold tests, and so must not pass unseen.
            if tool.folder is None or tool.folder in tests or snapshot_paths(tool)
        ]
    return suites


def run_suites(
    suites: Sequence[Suite], runner: Runner, jobs: int | None = None, keyword: str | None = None
) -> Generator[Suite]:
    """Yields each suite with its results, in the order given. Closing the generator ends what still runs."""
    stop = Event()
    pool = ThreadPoolExecutor(jobs or max(os.cpu_count() or 1, 4))
    try:
        yield from pool.map(lambda suite: _run_suite(suite, runner, keyword, stop), suites)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _run_suite(suite: Suite, runner: Runner, keyword: str | None, stop: Event) -> Suite:
    status, tool, tests = suite[:3]
    paths = [path for path in snapshot_paths(tool) if not keyword or keyword in basename(path)]
    cases = []
    try:
        for artifact in filter(None, (tool, tests)):
            require_readable(artifact)
        if runner.sandbox is None:
            pass_gate(status, tests or tool)
        prepare = run_support(status.project).prepare_tests
        if prepare and (job := prepare(status.project, tool, tests, keyword)):
            cases += _run_tests(job, basename((tests or tool).path), runner, stop)
    except NotApproved as refusal:
        return suite._replace(cases=[Case("approval", "error", details=str(refusal))], refusal=refusal)
    except (CallRefused, Unreadable) as refusal:
        return suite._replace(cases=[Case("loading", "error", details=str(refusal))])
    cases += [_replay(status, tool, path, runner, stop) for path in paths if not stop.is_set()]
    return suite._replace(cases=cases)


def _run_tests(job: Job, file: str, runner: Runner, stop: Event) -> list[Case]:
    """The program asks `[name]` as a test starts, and `[name, state, seconds, details]` as it ends."""
    cases: list[Case] = []
    running = [file]

    def note(report: Any, _: Event) -> None:
        match report:
            case [str(name)]:
                running[0] = name
            case [str(name), state, float(seconds), str(details)] if state in STATES:
                cases.append(Case(name, state, seconds, details))

    outcome = runner.run(runner.timed(job._replace(serve=note)), stop)
    if outcome.output != "passed" and not (outcome.output and any(case.is_bad for case in cases)):
        parts = (
            outcome.printed.strip()[-4000:],
            outcome.details,
            outcome.message or f"{job.label} reports a failure",
        )
        cases.append(Case(running[0], "error", outcome.seconds, "\n".join(filter(None, parts))))
    return cases


def _replay(status: Status, tool: Artifact, path: str, runner: Runner, stop: Event) -> Case:
    name, project = basename(path), status.project
    try:
        recorded = parse_snapshot(path, project.tree.read(path), run_support(project).nested_errors)
    except KilnfmtError as error:
        return Case(name, "error", details=str(error))
    request = Request(
        project, tool, name, recorded.arguments, runner, records=True, recording=recorded.exchanges
    )
    try:
        outcome = call(request, status, stop)
    except CallRefused as refusal:
        return Case(name, "failed", details=refusal.message)
    snapshots = recorded, snapshot_of(recorded.arguments, outcome)
    changes = diff_versions(*(Version("snapshot", {}, {name: snapshot_text(one)}) for one in snapshots))
    if not changes:
        return Case(name, "passed", outcome.seconds)
    advice = f"If this change is meant, run `kilnfmt snapshot {tool.id or tool.function_name} --update`."
    lines = ["--- recorded", "+++ now", *changes[0].lines, outcome.details or advice]
    return Case(name, "failed", outcome.seconds, "\n".join(lines))
