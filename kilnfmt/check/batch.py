"""Judge a batch of artifacts: ruff and mypy work in the background while our own rules run."""

import contextlib
from collections.abc import Mapping, Sequence
from itertools import islice

from kilnfmt import limits
from kilnfmt.check.checkers.mypy import MypyRun
from kilnfmt.check.checkers.ruff import RuffRun
from kilnfmt.check.checkers.type_errors import type_errors
from kilnfmt.check.context import Subject
from kilnfmt.check.rule import Rule
from kilnfmt.check.session import Workshop
from kilnfmt.check.suppressions import unsuppressed
from kilnfmt.core.finding import Finding
from kilnfmt.languages.python.code import PythonCode


class Batch:
    def __init__(self, subjects: Mapping[Subject, Sequence[Rule]], workshop: Workshop) -> None:
        """Each subject comes with the rules that apply to it."""
        self._subjects = subjects
        self._found: dict[Subject, list[Finding]] = {subject: [] for subject in subjects}
        self._type_errors: dict[Subject, list[Finding]] = {}
        copies = [(subject, code) for subject in subjects for code in subject.python if code.fault is None]
        typed = [copy for copy in copies if copy[0].artifact.part_of is None]
        by_settings: dict[object, list[tuple[Subject, PythonCode]]] = {}
        for copy in copies:
            by_settings.setdefault((copy[0].settings.ruff_select, copy[0].settings.suppressions), []).append(
                copy
            )
        with contextlib.ExitStack() as started:
            self._mypy = MypyRun(typed, workshop) if typed else None
            if self._mypy:
                started.callback(self._mypy.close)
            self._ruffs = []
            for group in by_settings.values():
                self._ruffs.append(RuffRun(group, workshop.folder))
                started.callback(self._ruffs[-1].checker.stop)
            self.close = started.pop_all().close

    def finish(self) -> list[list[Finding]]:
        """The findings about each subject, in the subjects' order."""
        self._apply_rules(typed=False)
        for run in self._ruffs:
            for subject, finding in run.findings():
                self._found[subject].append(finding)
        if self._mypy:
            self._mypy.finish()
        for subject in self._subjects:
            with subject.guard("reading mypy's answer"):
                self._type_errors[subject] = list(type_errors(subject))
        self._apply_rules(typed=True)
        return [self._conclude(subject) for subject in self._subjects]

    def _apply_rules(self, *, typed: bool) -> None:
        for subject, rules in self._subjects.items():
            # This one reports what has gone wrong in the others.
            for rule in sorted(rules, key=lambda rule: rule.name == "check-failed"):
                if rule.check and rule.typed == typed:
                    with subject.guard(f"the rule {rule.name}"):
                        self._found[subject] += map(rule.stamp, islice(rule.check(subject), limits.REPEATS))

    def _conclude(self, subject: Subject) -> list[Finding]:
        found = self._found[subject]
        # Once a line has an error, whatever else mypy says of it is most likely an echo.
        explained = {_line(finding) for finding in found if finding.severity == "error"}
        for finding in self._type_errors.get(subject, ()):
            if _line(finding) not in explained:
                found.append(finding)
                explained.update([_line(finding)] if finding.severity == "error" else [])
        distinct = {(_line(f), f.rule, f.message, f.severity): f for f in reversed(found)}
        found = unsuppressed(subject, list(distinct.values()))
        if subject.artifact.part_of is not None:
            # No host loads a tool's tests, so nothing in them can break the tool.
            return [finding.as_warning() for finding in found]
        return found


def _line(finding: Finding) -> tuple[str, int]:
    return finding.path, finding.excerpt.line if finding.excerpt else 0
