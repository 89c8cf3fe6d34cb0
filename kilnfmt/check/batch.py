"""Judge a batch of artifacts: ruff and mypy work in the background while our own rules run."""

import contextlib
from collections.abc import Callable, Hashable, Mapping, Sequence

from kilnfmt import limits
from kilnfmt.check.checkers.mypy import MypyRun
from kilnfmt.check.checkers.programs.mypy import ProgramRun
from kilnfmt.check.checkers.ruff import DEFINITE_BUGS, RuffRun
from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.checkers.type_errors import type_errors
from kilnfmt.check.checkers.unchecked_packages import unchecked_packages
from kilnfmt.check.context import RuleContext
from kilnfmt.check.over_limit import limits_passed
from kilnfmt.check.rule import Rule
from kilnfmt.check.settings import OVER_LIMIT
from kilnfmt.check.suppressions import unsuppressed
from kilnfmt.core.finding import Finding
from kilnfmt.core.graph import grouped
from kilnfmt.core.model import TEST
from kilnfmt.languages.python.code import PythonCode

_Copy = tuple[RuleContext, PythonCode]


class Batch:
    def __init__(self, contexts: Mapping[RuleContext, Sequence[Rule]], session: CheckSession) -> None:
        """Each artifact's context comes with the rules that apply to it, in the order in which they run."""
        self._contexts = contexts
        self._found: dict[RuleContext, list[Finding]] = {context: [] for context in contexts}
        self._type_errors: dict[RuleContext, list[Finding]] = {}
        copies = [(context, code) for context in contexts for code in context.python if code.fault is None]
        self._mypys: list[MypyRun] = []
        self._ruffs: list[RuffRun] = []
        with contextlib.ExitStack() as started:
            self._prepare_checkers(copies, session, started)
            # The untyped rules fill the time in which mypy works, on these files or else on its cache.
            for context in contexts:
                if not session.has_leader:
                    self._start_mypy()
                self._apply_rules(context, typed=False)
            self._start_mypy()
            self.close = started.pop_all().close

    def finish(self) -> list[list[Finding]]:
        """The findings about each artifact, in the order given."""
        for run in self._ruffs:
            for context, finding in run.findings():
                self._found[context].append(finding)
        for mypy in self._mypys:
            mypy.finish()
        for context in self._contexts:
            with context.guard("reading mypy's answer"):
                self._type_errors[context] = list(type_errors(context))
        for context in self._contexts:
            self._apply_rules(context, typed=True)
        return [self._conclude(context) for context in self._contexts]

    def _prepare_checkers(
        self, copies: list[_Copy], session: CheckSession, started: contextlib.ExitStack
    ) -> None:
        for group in _grouped(copies, _options_of_ruff):
            self._ruffs.append(RuffRun(group, session.folder))
            started.callback(self._ruffs[-1].checker.stop)
        typed = [(context, code) for context, code in copies if _is_typed(context)]
        for group in _grouped(typed, _options_of_mypy):
            run = ProgramRun if group[0][0].module else MypyRun
            self._mypys.append(run(group, session))
            started.callback(self._mypys[-1].close)

    def _start_mypy(self) -> None:
        for mypy in self._mypys:
            mypy.start()

    def _apply_rules(self, context: RuleContext, *, typed: bool) -> None:
        with context.guard("the rules"):
            for rule in self._contexts[context]:
                if rule.typed == typed:
                    self._found[context] += rule.findings(context, limits.REPEATS)

    def _conclude(self, context: RuleContext) -> list[Finding]:
        found = self._found[context]
        from_mypy = self._type_errors.get(context, [])
        passed_limits = limits_passed(context, [*found, *from_mypy], self._failing(context))
        found += _without_echoes(from_mypy, found)
        distinct = {(_line(f), f.rule, f.message, f.severity, f.subject): f for f in reversed(found)}
        found = unsuppressed(context, list(distinct.values()))
        if context.artifact.part_of is not None:
            # No host loads a tool's tests, so nothing in them can break the tool.
            found = [finding.as_warning(finding.rule != OVER_LIMIT) for finding in found]
        found = _milder_in_samples(context, found) + unsuppressed(context, passed_limits)
        return found + list(unchecked_packages(context, found))

    def _failing(self, context: RuleContext) -> set[str]:
        """The rules that can give it an error. mypy's errors are counted apart from its warnings."""
        own = {rule.name for rule in self._contexts[context] if rule.severity == "error"}
        typed = {each.rule for each in self._type_errors.get(context, []) if each.severity == "error"}
        return own | typed | {f"ruff:{code}" for code in DEFINITE_BUGS}


def _milder_in_samples(context: RuleContext, found: list[Finding]) -> list[Finding]:
    is_sample = context.dialect.is_sample
    samples = {source.path for source in context.artifact.sources if is_sample and is_sample(source)}
    return [f.as_warning(f.path in samples and f.rule not in (OVER_LIMIT, "check-failed")) for f in found]


def _is_typed(context: RuleContext) -> bool:
    """Tests are not."""
    return context.artifact.part_of is None and context.artifact.aside != TEST


def _without_echoes(from_mypy: list[Finding], others: list[Finding]) -> list[Finding]:
    """Once a line has an error, whatever else mypy says of it is most likely an echo.

    So is a warning at the very place of another finding.
    """
    explained = {_line(finding) for finding in others if finding.severity == "error"}
    marked = {(finding.path, finding.line, finding.column) for finding in others}
    kept = []
    for finding in from_mypy:
        if _line(finding) in explained:
            continue
        if finding.severity == "error":
            kept.append(finding)
            explained.add(_line(finding))
        elif (finding.path, finding.line, finding.column) not in marked:
            kept.append(finding)
            marked.add((finding.path, finding.line, finding.column))
    return kept


def _grouped(copies: list[_Copy], key: Callable[[RuleContext], Hashable]) -> list[list[_Copy]]:
    """A run of a checker has one set of options."""
    return list(grouped((key(copy[0]), copy) for copy in copies).values())


def _options_of_mypy(context: RuleContext) -> Hashable:
    program = context.module and context.module.modules
    return context.settings.python_version, context.settings.installed, program


def _options_of_ruff(context: RuleContext) -> Hashable:
    return context.settings.python_version, context.settings.ruff_select, context.settings.suppressions


def _line(finding: Finding) -> tuple[str, int]:
    return finding.path, finding.excerpt.line if finding.excerpt else 0
