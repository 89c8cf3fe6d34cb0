"""Declare rules. A rule's docstring is its explanation, for `explain` and for docs/rules.md alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from types import ModuleType
from typing import NamedTuple

from kilnfmt.check.context import Dialect, RuleContext
from kilnfmt.check.settings import OVER_LIMIT, Settings
from kilnfmt.core.finding import Finding, Severity
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project

ArtifactCheck = Callable[[RuleContext], Iterable[Finding]]
ProjectCheck = Callable[[Project, Settings], Iterable[tuple[Artifact, Finding]]]


class Example(NamedTuple):
    files: Mapping[str, str | bytes]
    """A whole project, which the tests check."""
    shown: Mapping[str, str]
    """The parts of it that make the point, by file name."""


_NO_EXAMPLE = Example({}, {})


class Rule(NamedTuple):
    name: str
    severity: Severity
    """The most that it gives. A check may mark a single finding as only a warning."""
    explanation: str
    """A one-line summary, a blank line, and why it matters."""
    topic: str
    before: Example = _NO_EXAMPLE
    after: Example = _NO_EXAMPLE
    kinds: tuple[str, ...] = ()
    check: ArtifactCheck | None = None
    check_project: ProjectCheck | None = None
    typed: bool = False

    def findings(self, context: RuleContext, most: int) -> list[Finding]:
        """What its check finds first. If that fails, the context is told, and what was found stands."""
        found: list[Finding] = []
        if self.check is None:
            return found
        try:
            for finding in islice(self.check(context), most):
                found.append(self.stamp(finding))
        except Exception:
            with context.guard(f"the rule {self.name}"):
                raise
        return found

    def stamp(self, finding: Finding) -> Finding:
        if finding.rule == OVER_LIMIT:
            return finding
        severity: Severity = "warning" if "warning" in (self.severity, finding.severity) else "error"
        return finding._replace(rule=self.name, severity=severity)


class CheckSupport(NamedTuple):
    """What a format adds to the shared rules, ruff and mypy."""

    rules: Sequence[Rule] = ()
    dialect: Dialect = Dialect()
    examples: Mapping[str, tuple[Example, Example]] = {}
    """A before and an after for shared rules, by name. Those know no format, so have none themselves."""
    repair: Callable[[Artifact, str], str] | None = None
    """For `--fix`: the text of an artifact's file, with what is safe to mend of `invalid-metadata` mended."""
    inert_modules: tuple[str, ...] = ()
    """For `--fix`: the host's modules whose import does nothing."""
    format_metadata: Callable[[Artifact], bytes | None] | None = None
    """For `fmt`: an artifact's file as the host would save it. Raises if that would lose something."""
    is_too_large: Callable[[Artifact, str], bool] = lambda artifact, code: False
    """For `fmt`: whether the host would refuse the code for its size."""


def rule(
    severity: Severity,
    kinds: tuple[str, ...] = (),
    *,
    before: Example = _NO_EXAMPLE,
    after: Example = _NO_EXAMPLE,
    typed: bool = False,
) -> Callable[[ArtifactCheck], Rule]:
    """Make a function the rule of its name, for artifacts of these kinds (with none, of every kind).

    It sees one artifact and its callees' signatures, and nothing else: that makes its findings cacheable.
    A `typed` rule runs once mypy has finished, and may read `context.shadows`.
    """
    return lambda check: Rule(*_described(check, severity), before, after, kinds, check, typed=typed)


def project_rule(
    severity: Severity, kinds: tuple[str, ...], *, before: Example = _NO_EXAMPLE, after: Example = _NO_EXAMPLE
) -> Callable[[ProjectCheck], Rule]:
    """Make a function a rule about how artifacts relate, for projects that hold any of these kinds.

    It runs whenever anything in the project has changed, so it must stay quick with 20,000 artifacts.
    """
    return lambda check: Rule(*_described(check, severity), before, after, kinds, check_project=check)


def reader_rule(explained: Callable[[], None]) -> Rule:
    """Explain a rule that has no check: a reader names it in a `Problem`, and the engine reports that."""
    return Rule(*_described(explained, "error"))


def rules_in(*modules: ModuleType) -> list[Rule]:
    return [value for module in modules for value in vars(module).values() if isinstance(value, Rule)]


def _described(function: Callable[..., object], severity: Severity) -> tuple[str, Severity, str, str]:
    lines = (function.__doc__ or "").strip().split("\n")
    explanation = "\n".join(line.removeprefix("    ") for line in lines)
    return function.__name__.replace("_", "-"), severity, explanation, function.__module__.rpartition(".")[2]
