"""Carry out `kilnfmt check`."""

import signal
import sys
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from kilnfmt.check.config import CONFIG_FILES, load_settings
from kilnfmt.check.engine import check
from kilnfmt.check.session import Workshop
from kilnfmt.check.settings import Settings
from kilnfmt.cli.replay import Replay
from kilnfmt.core.finding import Verdict
from kilnfmt.core.lookup import Filter, touches
from kilnfmt.core.paths import Paths
from kilnfmt.core.project import Project
from kilnfmt.formats.discovery import working_copy
from kilnfmt.formats.registry import FORMATS
from kilnfmt.report.findings import findings_github, findings_json, findings_text, summary
from kilnfmt.report.terminal import Paint, print_error, show_progress, visible
from kilnfmt.trees.folder import FolderTree


class Request(NamedTuple):
    paths: tuple[str, ...] = ()
    staged: bool = False
    pre_commit: bool = False
    fix: bool = False
    strict: bool = False
    use_cache: bool = True
    format: str = "text"
    n8n_profile: str | None = None


def run_check(request: Request, replay: Replay) -> int:
    # A CI runner or a closed terminal ends a process this way, and the checkers must not outlive it.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with Workshop(FORMATS, use_cache=request.use_cache) as workshop:
        return _check(request, replay, workshop)


def _check(request: Request, replay: Replay, workshop: Workshop) -> int:
    @cache
    def settings(project: Project) -> Settings:
        chosen = load_settings(project, workshop.rules)
        return chosen._replace(
            strict=chosen.strict or request.strict,
            options={
                **chosen.options,
                **({"n8n-profile": request.n8n_profile} if request.n8n_profile else {}),
            },
        )

    projects, only = _read(request, replay, workshop)
    if request.fix:
        for project in projects:
            _fix(project, settings(project), only, workshop)
        projects, only = working_copy(request.paths, cache(FolderTree))
    verdicts = check(projects, workshop, settings, only=only, progress=_progress)
    show_progress("")
    found = [(verdict.project, finding) for verdict in verdicts for finding in verdict.findings]
    status = int(any(finding.severity == "error" or settings(project).strict for project, finding in found))
    is_plain = not (request.staged or request.pre_commit or request.fix)
    replay.inputs.is_whole = is_plain and all(finding.rule != "check-failed" for _, finding in found)
    return replay.answer(_render(request, verdicts), status)


def _read(request: Request, replay: Replay, workshop: Workshop) -> tuple[Sequence[Project], Filter]:
    if not (request.staged or request.pre_commit):
        for path in request.paths or ".":
            replay.inputs.depend_on(
                path, (*(format.marker for format in FORMATS if format.marker), *CONFIG_FILES, ".git")
            )
        return working_copy(request.paths, replay.inputs.tree)
    from kilnfmt.api.staged import StagedChange

    if request.pre_commit:
        change = StagedChange(".", request.paths, workshop)
        return change.projects, change.affects
    change = StagedChange(request.paths[0] if request.paths else ".", (), workshop)
    if not request.paths:
        return change.projects, change.affects
    scopes = [change.inside(path) for path in request.paths]
    return (
        change.projects,
        lambda project, artifact: (
            any(touches(artifact, scope) for scope in scopes) and change.affects(project, artifact)
        ),
    )


def _fix(project: Project, settings: Settings, only: Filter, workshop: Workshop) -> None:
    from kilnfmt.check.fix.repairs import fixed_files
    from kilnfmt.check.fix.writing import rewrite

    written, errors = rewrite(project, fixed_files(project, workshop, settings, only))
    for path in written:
        print(f"Fixed {visible(Paths(project.tree.root)(path))}", file=sys.stderr)
    for error in errors:
        print_error(error, "warning")


def _render(request: Request, verdicts: Sequence[Verdict]) -> str:
    if request.format == "json":
        return findings_json(verdicts)
    if request.format == "github":
        return findings_github(verdicts)
    if request.format == "sarif":
        from kilnfmt.report.sarif import findings_sarif

        return findings_sarif(verdicts)
    if text := findings_text(verdicts, Paint()):
        return f"{text}\n\n{summary(verdicts)}"
    # A commit hook is silent when all is well.
    return "" if request.staged or request.pre_commit else summary(verdicts)


def _progress(done: int, total: int) -> None:
    show_progress(f"Checking {done:,} of {total:,}" if done else f"Checking {total:,}...")
