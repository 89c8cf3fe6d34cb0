"""Check projects: recall what is known, judge the rest in batches, then apply the project-wide rules."""

import contextlib
import os
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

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
    cache = session.cache
    pending: list[_Pending] = []
    work = []
    for project in projects:
        chosen = settings if isinstance(settings, Settings) else settings(project)
        findings_cache, modules, verdicts = FindingsCache(project, cache), LocalModules(project), []
        # Rule choice is applied afterwards, so that changing it costs nothing.
        bearing = chosen._replace(select=(), ignore=(), warn=(), exclude=(), strict=False, allowed_secrets=())
        for artifact in chain(_judged(project), stored_files(project) if stored else ()):
            if (only and not only(project, artifact)) or is_excluded(chosen, project, artifact):
                continue
            if artifact.kind in REACHED_CODE:
                verdicts.append(Verdict(project, artifact, []))
                continue
            calls, local = project.allowed_calls(artifact), modules.named_by(artifact)
            known = findings_cache.recall(key := findings_cache.key(artifact, calls, local, bearing))
            verdicts.append(Verdict(project, artifact, known or []))
            if known is None:
                pending.append(_Pending(verdicts[-1], calls, local, bearing, findings_cache, key))
        work.append((project, chosen, findings_cache, verdicts))
    try:
        if pending:
            _judge(pending, session, progress)
    finally:
        for _, _, findings_cache, _ in work:
            findings_cache.save()
    if cache and pending:
        cache.prune()
    return [
        verdict
        for project, chosen, _, verdicts in work
        for verdict in _complete(project, chosen, verdicts, session.rules)
    ]


def circumstances(
    project: Project, settings: Settings, rules: RuleBook
) -> Iterator[tuple[Artifact, Hashable]]:
    """Each artifact, with all that its verdict is made from. Where that is equal, so are the verdicts."""
    keys, modules = FindingsCache(project, None), LocalModules(project)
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
    if any(item.verdict.artifact.sources for item in pending):
        session.warm_up()
    if len(pending) >= _WORTH_PRIMING:
        from kilnfmt.check.checkers.priming import prime_mypy

        prime_mypy(session, (item.verdict.artifact for item in pending), pending[0].settings)
    from kilnfmt.check.batch import Batch
    from kilnfmt.check.context import RuleContext
    from kilnfmt.check.rule import Rule

    def prepared(item: _Pending) -> tuple[RuleContext, Sequence[Rule]]:
        support, artifact = session.rules.support(item.verdict.project.format), item.verdict.artifact
        context = RuleContext(
            artifact,
            item.allowed_calls,
            item.settings,
            support.dialect,
            session.rules.why_unknown,
            item.local_modules,
            item.verdict.project.format.review,
        )
        return context, session.rules.for_kind(item.verdict.project.format, artifact.kind)

    running: deque[tuple[list[_Pending], Batch]] = deque()
    at_once, done = min(os.cpu_count() or 1, _MOST_AT_ONCE), 0
    groups = deque(_even_groups(pending))
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(lambda: [batch.close() for _, batch in running])
        while groups or running:
            if progress:
                progress(done, len(pending))
            if groups and len(running) < at_once:
                group = groups.popleft()
                running.append((group, Batch(dict(map(prepared, group)), session)))
                continue
            group, batch = running[0]
            for item, findings in zip(group, map(_without_echoes, batch.finish()), strict=True):
                item.verdict.findings.extend(findings)
                # A crash or a stall may have been the machine's fault.
                if not any(finding.rule == "check-failed" for finding in findings):
                    item.findings_cache.remember(item.key, findings)
            running.popleft()[1].close()
            done += len(group)


def _without_echoes(findings: list[Finding]) -> list[Finding]:
    """mypy, too, stumbles over syntax that the host's Python lacks."""
    refused = {finding.path for finding in findings if finding.rule == "syntax-error"}
    return [f for f in findings if f.path not in refused or f.rule not in ("check-failed", "mypy:syntax")]


def _even_groups(pending: list[_Pending]) -> Iterator[list[_Pending]]:
    count = -(-len(pending) // _BATCH_SIZE)
    size = -(-len(pending) // count)
    return (pending[start : start + size] for start in range(0, len(pending), size))


def _complete(
    project: Project, settings: Settings, verdicts: list[Verdict], rules: RuleBook
) -> Iterator[Verdict]:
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
