"""Check a draft, and run its tests in the sandbox. It exists only in memory meanwhile."""

import os
from collections.abc import Sequence

from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.config import load_settings
from kilnfmt.check.engine import check
from kilnfmt.check.settings import UNDER_REVIEW
from kilnfmt.convert.tool import Export
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import find_projects
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.write.project import tool_files
from kilnfmt.formats.registry import FORMATS
from kilnfmt.jobs.build.conversation import Draft
from kilnfmt.jobs.build.limits import TESTS_SECONDS
from kilnfmt.jobs.build.shaping import as_tool
from kilnfmt.jobs.build.trial import Bench, Need, Trial
from kilnfmt.review import facts
from kilnfmt.review.capabilities import own_capabilities
from kilnfmt.review.sentence import sentence
from kilnfmt.review.support import NETWORK
from kilnfmt.run.launch.command import Sandbox
from kilnfmt.run.testing import Suite, run_suites
from kilnfmt.trees.base import basename
from kilnfmt.trees.listed import MemoryTree, OverlayTree
from kilnfmt.trust.status import Status


def try_draft(bench: Bench, draft: Draft, name: str | None, request: str) -> Trial:
    """`name` is the user's choice. Their `request` stands in for a name or a description that is missing."""
    code, test_code = bench.finishing.formatted([draft.code, draft.tests])
    trial, before = Trial(code, test_code), bench.project()
    try:
        trial = as_tool(bench, before, trial, name, draft.name, request)
    except KilnfmtError as fault:
        return trial._replace(faults=[str(fault)])
    assert trial.tool
    folder = f"{layout.TOOLS_FOLDER}/{trial.tool.id} - {trial.tool.name}"
    files = tool_files(trial.tool) | {layout.TOOL_TESTS: trial.tests.encode()}
    project = read_kiln(OverlayTree(before.tree, {f"{folder}/{file}": data for file, data in files.items()}))
    tool, tests = (artifact for artifact in project.artifacts if artifact.folder == folder)
    exported = _read_export(trial.export)
    trial = trial._replace(
        capabilities=sentence(own_capabilities(project, tool)),
        findings=_findings(project, [tool, tests], exported),
    )
    if trial.errors:
        return trial
    needs = [*map(Need, trial.calls), *_network_need(project, tool, tests, exported)]
    if refused := next((need for need in needs if not bench.consents(trial, need)), None):
        return trial._replace(faults=[f"the user has not allowed it to {refused}"])
    walls = Sandbox(network=any(need.callee is None for need in needs))
    runner = bench.runner._replace(sandbox=walls, timeout=TESTS_SECONDS).at(bench.root)
    (suite,) = run_suites([Suite(Status(project), tool, tests)], runner, bench.finishing.options_of)
    is_idle = all(case.state == "skipped" for case in suite.cases)
    return trial._replace(cases=suite.cases, faults=["no test has run"] * is_idle)


def _read_export(export: Export | None) -> list[Project]:
    files = {os.path.basename(path): text.encode() for path, text in (export.files if export else {}).items()}
    return find_projects(MemoryTree(files)) if files else []


def _findings(project: Project, parts: Sequence[Artifact], exported: Sequence[Project]) -> list[Finding]:
    """Neither the draft's comments nor the project's choice of rules can silence one."""
    with CheckSession(FORMATS) as session:
        chosen = load_settings(project, session.rules) if project.location else UNDER_REVIEW
        settings = UNDER_REVIEW._replace(
            python_version=chosen.python_version, packages=chosen.packages, ruff_select=chosen.ruff_select
        )
        verdicts = check([project], session, settings, only=lambda _, a: any(a is part for part in parts))
        found = [finding for verdict in verdicts for finding in verdict.findings]
        if exported:
            # Kiln's warnings are about Kiln. Its errors come first, being in code that the model knows.
            found = [finding for finding in found if finding.severity == "error"] or [
                finding for verdict in check(exported, session, settings) for finding in verdict.findings
            ]
    for failure in (finding for finding in found if finding.rule == "check-failed"):
        raise KilnfmtError(f"the draft could not be checked: {failure.message}", failure.hint)
    return [finding._replace(path=basename(finding.path)) for finding in found]


def _network_need(
    project: Project, tool: Artifact, tests: Artifact, exported: Sequence[Project]
) -> list[Need]:
    """Code that reaches for the network unseen finds none in the sandbox."""
    own = own_capabilities(project, tool)
    is_set = any(artifact.behaviour.get("network") for other in exported for artifact in other.artifacts)
    named = (c.words or c.detail for c in (*own, *own_capabilities(project, tests)) if c.kind == facts.HOST)
    return [Need(None, tuple(sorted(set(named))))] if is_set or any(c.kind == NETWORK for c in own) else []
