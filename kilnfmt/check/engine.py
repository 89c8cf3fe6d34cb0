"""Check projects: recall what is known, judge the rest in batches, then apply the project-wide rules."""

import math
import os
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

from kilnfmt import limits
from kilnfmt.check.cache import FindingsCache
from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.config import is_excluded
from kilnfmt.check.local_modules import LocalModules
from kilnfmt.check.rulebook import RuleBook
from kilnfmt.check.settings import OVER_LIMIT, SECRET, UNSILENCEABLE, Settings, covers, governing_rule
from kilnfmt.core.finding import Finding, Verdict
from kilnfmt.core.graph import grouped
from kilnfmt.core.lookup import Filter
from kilnfmt.core.model import REACHED_CODE, AllowedCall, Artifact
from kilnfmt.core.places import at_file
from kilnfmt.core.project import Project
from kilnfmt.core.stored_files import stored_files

if TYPE_CHECKING:
    from kilnfmt.check.batch import Batch

# One run of mypy takes a whole ordinary project. Larger ones are split, to bound memory and use each core.
_BATCH_SIZE = 600
_MOST_AT_ONCE = 4
# From here on, preparing the files for mypy takes longer than starting it once more.
_WORTH_PRIMING = 100

Progress = Callable[[int, int], None]


class _Pending(NamedTuple):
    verdict: Verdict
    allowed_calls: Sequence[AllowedCall]
    local_modules: Mapping[str, str]
    settings: Settings
    findings_cache: FindingsCache
    key: str


class _ProjectCheck:
    """The verdicts on one project. Those that the cache lacks are `pending`, and are filled in later."""

    def __init__(self, project: Project, settings: Settings, session: CheckSession) -> None:
        self.project = project
        self.settings = settings
        self.cache = FindingsCache(project, session.cache)
        self.verdicts: list[Verdict] = []
        self.pending: list[_Pending] = []
        self._modules = LocalModules(project)
        # Rule choice is applied afterwards, so that changing it costs nothing.
        self._key_settings = settings._replace(
            select=(), ignore=(), warn=(), exclude=(), strict=False, allowed_secrets=()
        )

    def add(self, artifact: Artifact) -> None:
        if artifact.kind in REACHED_CODE:
            self.verdicts.append(Verdict(self.project, artifact, []))
            return
        calls = self.project.allowed_calls(artifact)
        modules = self._modules.named_by(artifact)
        key = self.cache.key(artifact, calls, modules, self._key_settings)
        known = self.cache.recall(key)
        verdict = Verdict(self.project, artifact, known or [])
        self.verdicts.append(verdict)
        if known is None:
            self.pending.append(_Pending(verdict, calls, modules, self._key_settings, self.cache, key))


def check(
    projects: Sequence[Project],
    session: CheckSession,
    settings: Settings | Callable[[Project], Settings] = Settings(),  # noqa: B008
    *,
    only: Filter | None = None,
    progress: Progress | None = None,
    stored: bool = False,
) -> list[Verdict]:
    """A verdict on each artifact and related file, or on those that `only` accepts. Nothing is run.

    With `stored`, that includes snapshots and the record of migrations.
    """
    checks = []
    for project in projects:
        own = settings if isinstance(settings, Settings) else settings(project)
        project_check = _ProjectCheck(project, own, session)
        for artifact in _chosen(project, own, only, stored):
            project_check.add(artifact)
        checks.append(project_check)
    pending = [item for each in checks for item in each.pending]
    try:
        if pending:
            _judge(pending, session, progress)
    finally:
        for each in checks:
            each.cache.save()
    if session.cache and pending:
        session.cache.prune()
    verdicts: list[Verdict] = []
    for each in checks:
        verdicts += _complete(each.project, each.settings, each.verdicts, session.rules)
    return verdicts


def _chosen(project: Project, settings: Settings, only: Filter | None, stored: bool) -> Iterator[Artifact]:
    artifacts = _judged(project)
    if stored:
        artifacts = chain(artifacts, stored_files(project))
    for artifact in artifacts:
        if (only is None or only(project, artifact)) and not is_excluded(settings, project, artifact):
            yield artifact


def verdict_inputs(
    project: Project, settings: Settings, rules: RuleBook
) -> Iterator[tuple[Artifact, Hashable]]:
    """Each artifact, with all that its verdict is made from. Where that is equal, so are the verdicts."""
    keys = FindingsCache(project, None)
    modules = LocalModules(project)
    related = grouped((id(artifact), found) for artifact, found in rules.project_findings(project, settings))
    for artifact in _judged(project):
        key = keys.key(artifact, project.allowed_calls(artifact), modules.named_by(artifact), settings)
        yield artifact, (project.format.name, project.root, key, *related.get(id(artifact), ()))


def _judged(project: Project) -> Iterator[Artifact]:
    """Code that is only reached runs in an environment of its own, so only a limit is reported of it."""
    for artifact in (*project.artifacts, *project.related):
        if artifact.kind not in REACHED_CODE or any(each.rule == OVER_LIMIT for each in artifact.problems):
            yield artifact


def _judge(pending: list[_Pending], session: CheckSession, progress: Progress | None) -> None:
    """Fill in the pending verdicts. While ruff and mypy work on one batch, the next is prepared."""
    _warm_up(pending, session)
    waiting = deque(_even_groups(pending))
    running: deque[tuple[list[_Pending], Batch]] = deque()
    at_once = min(os.cpu_count() or 1, _MOST_AT_ONCE)
    done = 0
    try:
        while waiting or running:
            if progress:
                progress(done, len(pending))
            if waiting and len(running) < at_once:
                group = waiting.popleft()
                running.append((group, _start_batch(group, session)))
            else:
                group, batch = running[0]
                _finish_batch(group, batch)
                running.popleft()
                batch.close()
                done += len(group)
    finally:
        for _, batch in running:
            batch.close()


def _warm_up(pending: list[_Pending], session: CheckSession) -> None:
    if any(item.verdict.artifact.sources for item in pending):
        session.warm_up()
    if len(pending) >= _WORTH_PRIMING:
        from kilnfmt.check.checkers.priming import prime_mypy

        prime_mypy(session, (item.verdict.artifact for item in pending), pending[0].settings)


def _start_batch(group: list[_Pending], session: CheckSession) -> "Batch":
    from kilnfmt.check.batch import Batch
    from kilnfmt.check.context import RuleContext

    work = {}
    for item in group:
        project, artifact, _ = item.verdict
        context = RuleContext(
            artifact,
            item.allowed_calls,
            item.settings,
            session.rules.support(project.format).dialect,
            session.rules.why_unknown,
            item.local_modules,
            project.format.review,
        )
        work[context] = session.rules.for_kind(project.format, artifact.kind)
    return Batch(work, session)


def _finish_batch(group: list[_Pending], batch: "Batch") -> None:
    for item, findings in zip(group, map(_without_echoes, batch.finish()), strict=True):
        item.verdict.findings.extend(findings)
        # A crash or a stall may have been the machine's fault.
        if not any(finding.rule == "check-failed" for finding in findings):
            item.findings_cache.remember(item.key, findings)


def _without_echoes(findings: list[Finding]) -> list[Finding]:
    """mypy, too, stumbles over syntax that the host's Python lacks."""
    refused = {finding.path for finding in findings if finding.rule == "syntax-error"}
    return [f for f in findings if f.path not in refused or f.rule not in ("check-failed", "mypy:syntax")]


def _even_groups(pending: list[_Pending]) -> Iterator[list[_Pending]]:
    count = math.ceil(len(pending) / _BATCH_SIZE)
    size = math.ceil(len(pending) / count)
    return (pending[start : start + size] for start in range(0, len(pending), size))


def _complete(
    project: Project, settings: Settings, verdicts: list[Verdict], rules: RuleBook
) -> Iterator[Verdict]:
    """Add what the project rules and the reader have found, and apply the settings."""
    if not verdicts:
        return
    by_artifact = {id(verdict.artifact): verdict for verdict in verdicts}
    for artifact, finding in rules.project_findings(project, settings):
        if verdict := by_artifact.get(id(artifact)):
            verdict.findings.append(finding)
    for verdict in verdicts:
        wanted = list(_as_configured(verdict.findings, settings))
        wanted += islice(_unreadable(verdict.artifact), limits.REPEATS)
        if wanted:
            from kilnfmt.core.masking import findings_without_secrets

            wanted = findings_without_secrets(verdict.artifact, wanted)
        yield verdict._replace(
            findings=sorted(wanted, key=lambda f: (f.path, f.line, f.column, f.rule, f.message))
        )


def _as_configured(findings: list[Finding], settings: Settings) -> Iterator[Finding]:
    for finding in findings:
        if finding.rule == SECRET and finding.subject in settings.allowed_secrets:
            continue
        rule = governing_rule(finding)
        is_selected = not settings.select or covers(settings.select, rule)
        if rule in UNSILENCEABLE:
            yield finding
        elif is_selected and not covers(settings.ignore, rule):
            yield finding.as_warning(covers(settings.warn, rule))


def _unreadable(artifact: Artifact) -> Iterator[Finding]:
    """What the reader ran into. That part went unchecked, so no setting, comment or cache has a say in it."""
    for rule, path, message, hint, line, column in artifact.problems:
        place = (line, column, 1) if path in artifact.files and rule != OVER_LIMIT else None
        finding = at_file(artifact, path, place, message, hint)._replace(rule=rule)
        yield finding.as_warning(artifact.part_of and rule != OVER_LIMIT)
