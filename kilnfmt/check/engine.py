"""Check projects: recall what is known, judge the rest in batches, then apply the project-wide rules."""

import math
import os
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

from kilnfmt import limits
from kilnfmt.check.cache import FindingsCache
from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.config import is_excluded
from kilnfmt.check.local_modules import LocalModules, own_module_names
from kilnfmt.check.program import Module, Modules
from kilnfmt.check.rulebook import RuleBook, is_silenced
from kilnfmt.check.settings import (
    OVER_LIMIT,
    SECRET,
    UNCHECKED_PACKAGE,
    UNSILENCEABLE,
    Settings,
    covers,
    governing_rule,
)
from kilnfmt.core.finding import Finding, Meanwhile, Verdict
from kilnfmt.core.graph import grouped
from kilnfmt.core.lookup import Filter
from kilnfmt.core.model import REACHED_CODE, TEST, AllowedCall, Artifact
from kilnfmt.core.places import at_file
from kilnfmt.core.project import Project
from kilnfmt.core.stored_files import stored_files
from kilnfmt.languages.python.imports import imports_in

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
    module: Module | None


class _ProjectCheck:
    """The verdicts on one project. Those that the cache lacks are `pending`, and are filled in later."""

    def __init__(self, project: Project, settings: Settings, session: CheckSession) -> None:
        self.project = project
        self.settings = settings
        self.cache = FindingsCache(project, session.cache)
        self.verdicts: list[Verdict] = []
        self.pending: list[_Pending] = []
        self.chosen: set[int] = set()
        """The `id()` of each artifact on which a verdict was asked for."""
        self.program = _program_of(project, session.rules)
        self._session = session
        self._rules = session.rules
        self._installed = settings.installed.names() if settings.installed else set()
        self._modules = LocalModules(project)
        # Rule choice is applied afterwards, so that changing it costs nothing.
        self._key_settings = settings._replace(
            select=(), ignore=(), warn=(), exclude=(), strict=False, allowed_secrets=()
        )

    @cached_property
    def project_findings(self) -> list[tuple[Artifact, Finding]]:
        return list(self._rules.project_findings(self.project, self.settings)) if self.verdicts else []

    def choose(self, artifacts: Sequence[Artifact]) -> None:
        """A module and its parts are checked together, since each may find a fault in the other."""
        self.chosen = set(map(id, artifacts))
        modules = {module.file.path: module for module in map(self.program.of, artifacts) if module}
        along = (each for module in modules.values() for each in (module.file, *module.parts))
        for artifact in {id(each): each for each in (*artifacts, *along)}.values():
            self._add(artifact)

    def _add(self, artifact: Artifact) -> None:
        module = self.program.of(artifact)
        if artifact.kind in REACHED_CODE and module is None:
            self.verdicts.append(Verdict(self.project, artifact, []))
            return
        calls = self.project.allowed_calls(artifact)
        modules = self._modules.named_by(artifact)
        settings = self._key_settings
        if not (self._program_needs_packages if module else self._needs_packages(artifact, modules)):
            settings = settings._replace(installed=None)
        key = self.cache.key(artifact, calls, modules, settings, self.program.stamp(artifact))
        known = self.cache.recall(key)
        verdict = Verdict(self.project, artifact, known or [])
        self.verdicts.append(verdict)
        if known is None:
            self.pending.append(_Pending(verdict, calls, modules, settings, self.cache, key, module))

    def _needs_packages(self, artifact: Artifact, local_modules: Mapping[str, str]) -> bool:
        """Only such an artifact waits for packages to be read, and is checked again when they change."""
        packages = self._packages_imported(artifact)
        # Environments often hold a stray `utils` or `tests`, which mypy would take for the artifact's own.
        return bool(packages) and packages.isdisjoint(own_module_names(artifact, local_modules))

    def _packages_imported(self, artifact: Artifact) -> set[str]:
        texts = [source.text for source in artifact.sources] if self._installed else []
        return {each.top for text in texts for each in imports_in(text) if not each.level} & self._installed

    @cached_property
    def _program_needs_packages(self) -> bool:
        return any(self._packages_imported(module.file) for module in self.program.at.values())

    def set_aside_unchecked_packages(self) -> None:
        for _, _, findings in self.verdicts:
            self._session.unchecked_packages.update(
                f.message for f in findings if f.rule == UNCHECKED_PACKAGE
            )
            findings[:] = [finding for finding in findings if finding.rule != UNCHECKED_PACKAGE]


def check(
    projects: Sequence[Project],
    session: CheckSession,
    settings: Settings | Callable[[Project], Settings] = Settings(),  # noqa: B008
    *,
    only: Filter | None = None,
    progress: Progress | None = None,
    stored: bool = False,
    meanwhile: Meanwhile = Meanwhile(),  # noqa: B008
) -> list[Verdict]:
    """A verdict on each artifact and related file, or on those that `only` accepts. Nothing is run.

    With `stored`, that includes snapshots and the record of migrations.
    """
    checks = []
    for project in projects:
        own = settings if isinstance(settings, Settings) else settings(project)
        project_check = _ProjectCheck(project, own, session)
        project_check.choose(list(_chosen(project_check.program, own, only, stored)))
        checks.append(project_check)
    pending = [item for each in checks for item in each.pending]

    def fill_the_wait() -> None:
        meanwhile.checking()
        for each in checks:
            each.project_findings  # noqa: B018

    try:
        _warm_up(pending, session)
        meanwhile.loading()
        if pending:
            _judge(pending, session, progress, fill_the_wait)
        else:
            fill_the_wait()
    finally:
        for each in checks:
            each.cache.save()
    if session.cache and pending:
        session.cache.prune()
    verdicts: list[Verdict] = []
    for each in checks:
        each.set_aside_unchecked_packages()
        verdicts += _complete(each)
    return verdicts


def _program_of(project: Project, rules: RuleBook) -> Modules:
    return Modules(project, rules.support(project.format).dialect.imports)


def _chosen(program: Modules, settings: Settings, only: Filter | None, stored: bool) -> Iterator[Artifact]:
    project = program.project
    artifacts = _judged(program)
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
    program = _program_of(project, rules)
    for artifact in _judged(program):
        calls = project.allowed_calls(artifact)
        key = keys.key(artifact, calls, modules.named_by(artifact), settings, program.stamp(artifact))
        yield artifact, (project.format.name, project.root, key, *related.get(id(artifact), ()))


def _judged(program: Modules) -> Iterator[Artifact]:
    """Code that is only reached runs in an environment of its own, so only a limit is reported of it."""
    for artifact in (*program.project.artifacts, *program.project.related):
        is_only_reached = artifact.kind in REACHED_CODE and program.of(artifact) is None
        if not is_only_reached or any(each.rule == OVER_LIMIT for each in artifact.problems):
            yield artifact


def _judge(
    pending: list[_Pending], session: CheckSession, progress: Progress | None, meanwhile: Callable[[], object]
) -> None:
    """Fill in the pending verdicts.

    While ruff and mypy work on one batch, the next is prepared. `meanwhile` fills the wait for the last.
    """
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
                if not waiting:
                    meanwhile()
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
    # A program takes one run of mypy for the most part, and no library but the standard one.
    alone = [item for item in pending if item.module is None and item.settings.installed is None]
    if len(alone) >= _WORTH_PRIMING:
        from kilnfmt.check.checkers.priming import prime_mypy

        prime_mypy(session, [item.verdict.artifact for item in alone], alone[0].settings)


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
            item.module,
        )
        work[context] = session.rules.for_kind(project.format, artifact.kind, bool(artifact.within))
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
    """The parts of files give ruff and mypy no work, and are judged while those run."""
    wholes = [item for item in pending if not item.verdict.artifact.within]
    parts = [item for item in pending if item.verdict.artifact.within]
    count = math.ceil(len(wholes) / _BATCH_SIZE) or 1
    size = math.ceil(len(wholes) / count)
    return (wholes[n * size : (n + 1) * size] + parts[n::count] for n in range(count))


def _complete(checked: _ProjectCheck) -> Iterator[Verdict]:
    """Add what the project rules and the reader have found, and apply the settings."""
    settings, verdicts = checked.settings, checked.verdicts
    if not verdicts:
        return
    by_artifact = {id(verdict.artifact): verdict for verdict in verdicts}
    for artifact, finding in checked.project_findings:
        if verdict := by_artifact.get(id(artifact)):
            verdict.findings.append(finding)
    if checked.program.at:
        verdicts = _by_place(checked)
    for verdict in verdicts:
        wanted = list(_as_configured(verdict.findings, settings))
        wanted += islice(_unreadable(verdict.artifact), limits.REPEATS)
        wanted = _masked(checked.project, verdict.artifact, wanted)
        if verdict.artifact.aside == TEST:
            wanted = [finding.as_warning() for finding in wanted]
        yield verdict._replace(
            findings=sorted(wanted, key=lambda f: (f.path, f.line, f.column, f.rule, f.message))
        )


def _by_place(checked: _ProjectCheck) -> list[Verdict]:
    """Give each finding in a module, once, to the part whose lines hold it, or else to the file.

    One that lies in another file stays with the artifact that leads to it. Only the chosen get a verdict.
    """
    placed: dict[int, dict[Finding, None]] = {chosen: {} for chosen in checked.chosen}
    for _, artifact, findings in checked.verdicts:
        for finding in findings:
            for holder, shown in _placed(checked, artifact, finding):
                placed.get(id(holder), {})[shown] = None
    chosen = [verdict for verdict in checked.verdicts if id(verdict.artifact) in placed]
    return [verdict._replace(findings=list(placed[id(verdict.artifact)])) for verdict in chosen]


def _placed(checked: _ProjectCheck, artifact: Artifact, finding: Finding) -> list[tuple[Artifact, Finding]]:
    """Nothing if a comment silences it."""
    module = checked.program.at.get(finding.path)
    if module is None:
        return [(artifact, finding)]
    if is_silenced(module.file, finding, checked.settings):
        return []
    if finding.path != artifact.path:
        return [(artifact, masked) for masked in _masked(checked.project, module.file, [finding])]
    stays = finding.excerpt is None or module.has(artifact, finding.line)
    return [(artifact if stays else module.holder_of(finding.line), finding)]


def _masked(project: Project, artifact: Artifact, findings: list[Finding]) -> list[Finding]:
    if not findings:
        return findings
    from kilnfmt.core.masking import findings_without_secrets

    return findings_without_secrets(artifact, findings, project.allowed_calls(artifact))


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
