"""Run each tool's tests, and replay its snapshots, each in a process of its own."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any, NamedTuple

from kilnfmt.core.lookup import everything, find_all
from kilnfmt.core.model import Artifact, Problem
from kilnfmt.core.project import Choose, Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.run.calling import NotApproved, pass_gate
from kilnfmt.run.interpreter import missing_module_note
from kilnfmt.run.job import CallRefused, Job
from kilnfmt.run.on_disk import code_on_disk
from kilnfmt.run.recording import replay
from kilnfmt.run.runner import Runner
from kilnfmt.run.secrets import Secrets
from kilnfmt.run.snapshots import (
    HOW_TO_AGREE,
    NO_SANDBOX,
    NOT_RECORDED_HERE,
    ForeignSnapshot,
    Snapshot,
    folder_of,
    is_own,
    orphaned_folders,
    read_snapshot,
    snapshot_paths,
    snapshot_text,
)
from kilnfmt.run.support import Request, require_readable, run_support
from kilnfmt.trees.base import Unreadable, basename
from kilnfmt.trust.diff import diff_texts
from kilnfmt.trust.status import Status

STATES = ("passed", "failed", "error", "skipped")


class Case(NamedTuple):
    name: str
    """A test's id or a snapshot's file name, as seen from the tool's folder."""
    state: str
    seconds: float = 0.0
    details: str = ""
    foreign: ForeignSnapshot | None = None
    """Set for a snapshot that may yet pass, if the user agrees to run it outside the sandbox."""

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
        return f"{self.tool.name} (archived)" if self.tool.archived else self.tool.name

    @property
    def untested_copies(self) -> list[Artifact]:
        """For an archived tool, its live copies that have no tests. An edit by cloning leaves them behind."""
        if not self.tool.archived:
            return []
        project = self.status.project
        tests = self.status.derived(_tests_by_folder)
        return [
            copy
            for copy in project.in_family(project.family_of(self.tool))
            if not (copy.archived or copy.folder in tests or snapshot_paths(project, copy))
        ]

    @property
    def path(self) -> str:
        is_unknown = self.tool.id is None and self.tool.folder is None
        return self.status.paths(self.tool.path if is_unknown else folder_of(self.status.project, self.tool))

    @property
    def passed(self) -> bool:
        return not any(case.is_bad for case in self.cases)


def find_suites(projects: Sequence[Project], tools: Sequence[str]) -> list[Suite]:
    """What TOOL arguments name, or else all, that has tests or snapshots."""
    named = [pair for tool in tools for pair in find_all(projects, tool)] if tools else everything(projects)
    wanted = {(id(project), artifact.folder or artifact.key) for project, artifact in named}
    suites = []
    for project in projects:
        status = Status(project)
        suites += _suites_in(status, wanted)
        if not tools:
            suites += [_orphaned_suite(status, folder) for folder in orphaned_folders(project)]
    return suites


def _suites_in(status: Status, wanted: set[tuple[int, str]]) -> list[Suite]:
    project = status.project
    host = run_support(project)
    tests = status.derived(_tests_by_folder)
    suites = []
    for tool in project.artifacts:
        if tool.kind not in host.kinds or (id(project), tool.folder or tool.key) not in wanted:
            continue
        # A folder that cannot be listed may hold tests, and so must not pass unseen.
        may_hide_tests = tool.folder is None and host.prepare_tests
        if may_hide_tests or tool.folder in tests or snapshot_paths(project, tool):
            suites.append(Suite(status, tool, tests.get(tool.folder)))
    return suites


def _orphaned_suite(status: Status, folder: str) -> Suite:
    """One that fails, for snapshots whose tool is gone."""
    hint = "move them into the folder that `kilnfmt snapshot` now writes to, or delete them"
    problem = Problem("", folder, "no tool is here for these snapshots", hint)
    return Suite(status, Artifact("", None, basename(folder), folder, {}, {}, problems=(problem,)), None)


def _tests_by_folder(status: Status) -> dict[str | None, Artifact]:
    return {artifact.folder: artifact for artifact in status.project.artifacts if artifact.part_of}


def run_suites(
    suites: Sequence[Suite],
    runner: Runner,
    options_of: Callable[[Project], Choose],
    jobs: int | None = None,
    keyword: str | None = None,
) -> Generator[Suite]:
    """Yields each suite with its results, in the order given. Closing the generator ends what still runs."""
    stop = Event()
    pool = ThreadPoolExecutor(jobs or max(os.cpu_count() or 1, 4))
    runners = {project: runner.at(project.location) for project in {suite.status.project for suite in suites}}

    def run(suite: Suite) -> Suite:
        project = suite.status.project
        request = Request(project, suite.tool, "", None, runners[project], option=options_of(project))
        return _run_suite(suite, request, keyword, stop)

    try:
        yield from pool.map(run, suites)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _run_suite(suite: Suite, request: Request, keyword: str | None, stop: Event) -> Suite:
    paths = snapshot_paths(suite.status.project, suite.tool)
    if keyword:
        paths = [path for path in paths if keyword in basename(path)]
    try:
        cases = _test_cases(suite, request.runner, keyword, stop)
    except NotApproved as refusal:
        return suite._replace(cases=[Case("approval", "error", details=str(refusal))], refusal=refusal)
    except (CallRefused, Unreadable) as refusal:
        return suite._replace(cases=[Case("loading", "error", details=str(refusal))])
    cases += [_snapshot_case(request, suite.status, path, stop) for path in paths if not stop.is_set()]
    python = request.runner.python or sys.executable
    cases = [_with_advice(case, python) for case in cases]
    return suite._replace(cases=_without_secrets(cases, request, suite.tests or suite.tool))


def _test_cases(suite: Suite, runner: Runner, keyword: str | None, stop: Event) -> list[Case]:
    """Run its tests, if it has any. Either way, raises if the tool may not run or would not load."""
    project = suite.status.project
    require_readable(suite.tool)
    if suite.tests:
        require_readable(suite.tests)
    start = suite.tests or suite.tool
    if runner.sandbox is None:
        pass_gate(suite.status, start)
    prepare = run_support(project).prepare_tests
    job = prepare(project, suite.tool, suite.tests, keyword) if prepare else None
    if job is None:
        return []
    job = job._replace(on_disk=code_on_disk(project, [start, suite.tool]))
    return _run_tests(job, basename(start.path), runner, stop)


def _without_secrets(cases: list[Case], request: Request, tested: Artifact) -> list[Case]:
    """A failure quotes values, and so does the name of a test with parameters. Both end up in CI's logs."""
    if not any(case.details or "[" in case.name for case in cases):
        return cases
    hide = Secrets(request.project, tested, request.runner.variables).log_without
    return [case._replace(name=hide(case.name), details=hide(case.details)) for case in cases]


def _run_tests(job: Job, file: str, runner: Runner, stop: Event) -> list[Case]:
    """The program asks `[name]` as a test starts, and `[name, state, seconds, details]` as it ends."""
    cases: list[Case] = []
    running = file

    def note(report: Any, _: Event) -> None:
        nonlocal running
        match report:
            case [str(name)]:
                running = name
            case [str(name), state, float(seconds), str(details)] if state in STATES:
                cases.append(Case(name, state, seconds, details))

    outcome = runner.run(runner.timed(job._replace(serve=note)), stop)
    if outcome.output != "passed" and not (outcome.output and any(case.is_bad for case in cases)):
        parts = (
            outcome.printed.strip()[-4000:],
            outcome.details,
            outcome.message or f"{job.label} reports a failure",
        )
        cases.append(Case(running, "error", outcome.seconds, "\n".join(filter(None, parts))))
    return cases


def _snapshot_case(request: Request, status: Status, path: str, stop: Event) -> Case:
    """Only the user's own snapshots are replayed with the user's rights."""
    name = basename(path)
    tool = request.artifact
    try:
        recorded = read_snapshot(status.project, path)
    except KilnfmtError as error:
        return Case(name, "error", details=str(error))
    if request.runner.sandbox or is_own(status.project, tool, recorded):
        return _replay(request, status, name, recorded, stop)
    sandboxed = request.runner.sandboxed()
    if sandboxed is None:
        case = Case(name, "error")
        reason = NO_SANDBOX
        details = f"It was not run: {NOT_RECORDED_HERE}, and {NO_SANDBOX}."
    else:
        case = _replay(request._replace(runner=sandboxed), status, name, recorded, stop)
        if not case.is_bad:
            return case
        reason = "it fails in the sandbox"
        details = (
            f"{case.details}\nIt ran in the sandbox, without your files and variables: {NOT_RECORDED_HERE}."
        )
    foreign = ForeignSnapshot(status, tool, status.paths(path), recorded, reason)
    return case._replace(details=f"{details}\nhelp: {HOW_TO_AGREE}", foreign=foreign)


def _replay(request: Request, status: Status, name: str, recorded: Snapshot, stop: Event) -> Case:
    tool = request.artifact
    try:
        outcome, now, lacks = replay(request, status, recorded, stop)
    except KilnfmtError as refusal:
        return Case(name, "failed", details=refusal.message)
    changes = diff_texts({name: snapshot_text(recorded)}, {name: snapshot_text(now)})
    if not (changes or lacks):
        return Case(name, "passed", outcome.seconds)
    called = shlex.quote(tool.id if tool.folder and tool.id else recorded.tool or status.paths(tool.path))
    advice = f"If this change is meant, run `kilnfmt snapshot {called} --update`."
    lines = [lacks] if lacks else ["--- recorded", "+++ now", *changes[0].lines, outcome.details]
    return Case(name, "failed", outcome.seconds, "\n".join(filter(None, [*lines, advice])))


def _with_advice(case: Case, python: str) -> Case:
    if case.is_bad and (note := missing_module_note(case.details, python)):
        return case._replace(details=f"{case.details}\n{note}")
    return case
