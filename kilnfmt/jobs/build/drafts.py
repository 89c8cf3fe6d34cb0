"""Make a tool of a draft, check it, and run its tests in the sandbox. It exists only in memory meanwhile."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.config import load_settings
from kilnfmt.check.engine import check
from kilnfmt.check.settings import UNDER_REVIEW
from kilnfmt.convert.tool import Export, PortableTool, converter_of, snake_case
from kilnfmt.core.finding import Finding, Verdict
from kilnfmt.core.model import Artifact, Source
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import find_projects
from kilnfmt.formats.kiln.check.tool_calls import names_are_computed, uses_in
from kilnfmt.formats.kiln.format import KILN, read_kiln
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.providers.rewriting import for_all_providers
from kilnfmt.formats.kiln.write.project import tool_files
from kilnfmt.formats.registry import FORMATS
from kilnfmt.jobs.build.conversation import Draft
from kilnfmt.jobs.build.limits import TESTS_SECONDS
from kilnfmt.jobs.build.trial import Need, Trial, Workbench
from kilnfmt.jobs.write.from_function.adapting import for_kiln
from kilnfmt.jobs.write.from_function.choosing import choose
from kilnfmt.jobs.write.naming import require_free, title_of
from kilnfmt.jobs.write.new import kiln_tool
from kilnfmt.jobs.write.signature import signature_of
from kilnfmt.languages.library import NETWORK
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.rewriting import parsed
from kilnfmt.languages.python.signatures import Function
from kilnfmt.review import facts
from kilnfmt.review.capabilities import own_capabilities
from kilnfmt.review.sentence import sentence
from kilnfmt.run.launch import Sandbox
from kilnfmt.run.testing import Suite, run_suites
from kilnfmt.trees.base import basename
from kilnfmt.trees.listed import MemoryTree, OverlayTree
from kilnfmt.trust.status import Status

_NAME_WORDS = 4


def try_draft(bench: Workbench, draft: Draft, name: str | None, request: str) -> Trial:
    """`name` is the user's choice. Their `request` stands in for a name or a description that is missing."""
    code, test_code = bench.finishing.formatted([draft.code, draft.tests])
    trial = Trial(code, test_code)
    before = bench.project()
    try:
        trial = _as_tool(bench, before, trial, name, draft.name, request)
    except KilnfmtError as fault:
        return trial._replace(faults=[str(fault)])
    project, tool, tests = _with_draft(before, trial)
    exported = _read_export(trial.export)
    trial = trial._replace(
        capabilities=sentence(own_capabilities(project, tool)),
        findings=_findings(project, [tool, tests], exported),
    )
    if trial.errors:
        return trial
    needs = [*map(Need, trial.calls), *_network_need(project, tool, tests, exported)]
    for need in needs:
        if not bench.consents(trial, need):
            return trial._replace(faults=[f"the user has not allowed it to {need}"])
    sandbox = Sandbox(network=any(need.callee is None for need in needs))
    runner = bench.runner._replace(sandbox=sandbox, timeout=TESTS_SECONDS).at(bench.root)
    (suite,) = run_suites([Suite(Status(project), tool, tests)], runner, bench.finishing.options_of)
    if all(case.state == "skipped" for case in suite.cases):
        return trial._replace(cases=suite.cases, faults=["no test has run"])
    return trial._replace(cases=suite.cases, faults=[])


def _with_draft(before: Project, trial: Trial) -> tuple[Project, Artifact, Artifact]:
    """The project as it would be once the draft is saved, and in it the new tool and its tests."""
    assert trial.tool
    folder = f"{layout.TOOLS_FOLDER}/{trial.tool.id} - {trial.tool.name}"
    files = tool_files(trial.tool) | {layout.TOOL_TESTS: trial.tests.encode()}
    project = read_kiln(OverlayTree(before.tree, {f"{folder}/{file}": data for file, data in files.items()}))
    tool, tests = (artifact for artifact in project.artifacts if artifact.folder == folder)
    return project, tool, tests


def _read_export(export: Export | None) -> list[Project]:
    if not (export and export.files):
        return []
    files = {os.path.basename(path): text.encode() for path, text in export.files.items()}
    return find_projects(MemoryTree(files))


def _findings(project: Project, parts: Sequence[Artifact], exported: Sequence[Project]) -> list[Finding]:
    """Neither the draft's comments nor the project's choice of rules can silence one."""
    with CheckSession(FORMATS) as session:
        chosen = load_settings(project, session.rules) if project.location else UNDER_REVIEW
        settings = UNDER_REVIEW._replace(
            python_version=chosen.python_version, packages=chosen.packages, ruff_select=chosen.ruff_select
        )
        verdicts = check([project], session, settings, only=lambda _, a: any(a is part for part in parts))
        found = _findings_in(verdicts)
        if exported:
            # Kiln's warnings are about Kiln. Its errors come first, being in code that the model knows.
            errors = [finding for finding in found if finding.severity == "error"]
            found = errors or _findings_in(check(exported, session, settings))
    for finding in found:
        if finding.rule == "check-failed":
            raise KilnfmtError(f"the draft could not be checked: {finding.message}", finding.hint)
    return [finding._replace(path=basename(finding.path)) for finding in found]


def _findings_in(verdicts: Iterable[Verdict]) -> list[Finding]:
    return [finding for verdict in verdicts for finding in verdict.findings]


def _network_need(
    project: Project, tool: Artifact, tests: Artifact, exported: Sequence[Project]
) -> list[Need]:
    """Code that reaches for the network unseen finds none in the sandbox."""
    own = own_capabilities(project, tool)
    is_set = any(artifact.behaviour.get("network") for other in exported for artifact in other.artifacts)
    if not is_set and not any(capability.kind == NETWORK for capability in own):
        return []
    capabilities = [*own, *own_capabilities(project, tests)]
    hosts = {each.words or each.detail for each in capabilities if each.kind == facts.HOST}
    return [Need(None, tuple(sorted(hosts)))]


def _as_tool(
    bench: Workbench, project: Project, trial: Trial, name: str | None, proposed: str | None, request: str
) -> Trial:
    """Raises with whatever keeps the draft from being a tool."""
    code = _parsed_draft(trial)
    function = _entry_function(code, name or proposed)
    place = f"{layout.TOOL_CODE}:{function.lineno}"
    signature = signature_of(code, function, place)
    (text,) = bench.finishing.formatted([for_kiln(code, function, signature.not_plain, place)[0]])
    calls = _callee_names(bench, parsed(text))
    if not name:
        own_name = None if function.name == "run" else function.name
        name = _free_name(bench, project, proposed or own_name or " ".join(request.split()[:_NAME_WORDS]))
    description = signature.description or request
    schema = for_all_providers(signature.schema)[0]
    allowlist = [bench.callees[callee].call for callee in calls]
    tool = kiln_tool(title_of(name), name, description, schema, text, allowlist)
    export = _export(bench, PortableTool(name, description, schema, text))
    # The function is now called `run`.
    tests = re.sub(rf"(?<![\w\"']){function.name}\b", "run", trial.tests)
    return Trial(text, tests, name, description, schema, calls, tool=tool, export=export)


def _parsed_draft(trial: Trial) -> PythonCode:
    """The tool's code. Raises if that or the tests are missing."""
    if not trial.code.strip():
        raise KilnfmtError("there is no block of Python with the tool")
    if not re.search(r"\btool\b", trial.tests):
        hint = "add one that starts with `import tool`, in which `def test_...():` asserts on `tool.run(...)`"
        raise KilnfmtError("there is no block of Python with tests of it", hint)
    code = PythonCode(Source(layout.TOOL_CODE, layout.TOOL_CODE, trial.code))
    if code.fault:
        raise KilnfmtError(f"{layout.TOOL_CODE}:{code.fault.line}: {code.fault.message}")
    return code


def _entry_function(code: PythonCode, name: str | None) -> Function:
    """`run`, or else the function that the model has named after the tool."""
    with suppress(KilnfmtError):
        function = choose(code, None, "run" if code.top_level("run") else name)
        if function in code.module.body:
            return function
    raise KilnfmtError("the tool has no function `run` at its top level")


def _callee_names(bench: Workbench, code: PythonCode) -> list[str]:
    names = sorted({use.name for use in uses_in(code, ())})
    for name in names:
        if name not in bench.callees:
            raise KilnfmtError(f"`{name}` is not among the tools that it may call")
    if names_are_computed(code):
        raise KilnfmtError("each tool that it calls must be named in the code, as `tools.NAME`")
    return names


def require_name_free(bench: Workbench, project: Project, name: str) -> None:
    hint = "give another function name with --name"
    try:
        require_free(project, name)
    except KilnfmtError as error:
        raise KilnfmtError(error.message, hint) from None
    template = converter_of(bench.host).template
    if template is None or bench.host is KILN:
        return
    for path in template(name, "", bench.root).files:
        if os.path.lexists(path):
            raise KilnfmtError(f"{path} exists already", hint)


def _free_name(bench: Workbench, project: Project, words: str) -> str:
    base = snake_case(words)[:60].rstrip("_") or "new_tool"
    for name in (base, *(f"{base}_{number}" for number in range(2, 100))):
        with suppress(KilnfmtError):
            require_name_free(bench, project, name)
            return name
    raise KilnfmtError(f"the name `{base}` is taken")


def _export(bench: Workbench, tool: PortableTool) -> Export | None:
    write = converter_of(bench.host).from_portable
    return write(tool, bench.root) if write and bench.host is not KILN else None
