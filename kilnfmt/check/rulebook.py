"""Declare rules. A rule's docstring is its explanation, for `explain` and for docs/rules.md alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, NamedTuple

from kilnfmt.check.settings import Settings
from kilnfmt.core.finding import Finding, Severity
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.registry import FORMATS

if TYPE_CHECKING:
    from kilnfmt.check.subject import Subject

ArtifactCheck = Callable[["Subject"], Iterable[Finding]]
ProjectCheck = Callable[[Project, Settings], Iterable[tuple[Artifact, Finding]]]


class Example(NamedTuple):
    files: Mapping[str, str | bytes]
    """A whole project, which the tests check."""
    shown: Mapping[str, str]
    """The parts of it that make the point, by file name."""


class Rule(NamedTuple):
    name: str
    severity: Severity
    """The most that it gives. A check may mark a single finding as only a warning."""
    explanation: str
    """A one-line summary, a blank line, and why it matters."""
    before: Example
    after: Example
    family: str
    kinds: tuple[str, ...] = ()
    check: ArtifactCheck | None = None
    check_project: ProjectCheck | None = None
    typed: bool = False

    @property
    def summary(self) -> str:
        return self.explanation.partition("\n")[0]

    def stamp(self, finding: Finding) -> Finding:
        severity: Severity = "warning" if "warning" in (self.severity, finding.severity) else "error"
        return finding._replace(rule=self.name, severity=severity)


_RULES: dict[str, Rule] = {}


def rule(
    severity: Severity, kinds: tuple[str, ...], *, before: Example, after: Example, typed: bool = False
) -> Callable[[ArtifactCheck], ArtifactCheck]:
    """Make a function the rule of its name, for artifacts of these kinds (with none, of every kind).

    It sees one artifact and its callees' signatures, and nothing else: that makes its findings cacheable.
    A `typed` rule runs once mypy has finished, and may read `subject.drafts`.
    """

    def register(check: ArtifactCheck) -> ArtifactCheck:
        _add(_described(check, severity, before, after)._replace(kinds=kinds, check=check, typed=typed))
        return check

    return register


def project_rule(
    severity: Severity, kinds: tuple[str, ...], *, before: Example, after: Example
) -> Callable[[ProjectCheck], ProjectCheck]:
    """Make a function a rule about how artifacts relate, for projects that hold any of these kinds.

    It runs whenever anything in the project has changed, so it must stay quick with 20,000 artifacts.
    """

    def register(check: ProjectCheck) -> ProjectCheck:
        _add(_described(check, severity, before, after)._replace(kinds=kinds, check_project=check))
        return check

    return register


def all_rules() -> Mapping[str, Rule]:
    return rules_for(frozenset(format.name for format in FORMATS))


@cache
def rules_for(formats: frozenset[str]) -> Mapping[str, Rule]:
    """By name, the rules of each module in `check.rules`, less the modules named after other formats."""
    others = {format.name for format in FORMATS} - formats
    package = import_module("kilnfmt.check.rules")
    families = [m.name for m in iter_modules(package.__path__) if m.name.partition("_")[0] not in others]
    for family in families:
        import_module(f"{package.__name__}.{family}")
    return {name: rule for family in families for name, rule in _RULES.items() if rule.family == family}


def project_findings(
    project: Project, settings: Settings, *, errors_only: bool = False
) -> Iterator[tuple[Artifact, Finding]]:
    kinds = {artifact.kind for artifact in (*project.artifacts, *project.context)}
    for rule in rules_for(frozenset({project.format.name})).values():
        applies = not rule.kinds or kinds.intersection(rule.kinds)
        if rule.check_project and applies and (rule.severity == "error" or not errors_only):
            found = (
                (artifact, rule.stamp(finding)) for artifact, finding in rule.check_project(project, settings)
            )
            yield from (pair for pair in found if pair[1].severity == "error" or not errors_only)


def _described(
    check: ArtifactCheck | ProjectCheck, severity: Severity, before: Example, after: Example
) -> Rule:
    explanation = "\n".join(line.removeprefix("    ") for line in (check.__doc__ or "").strip().split("\n"))
    family = check.__module__.rpartition(".")[2]
    return Rule(check.__name__.replace("_", "-"), severity, explanation, before, after, family)


def _add(new: Rule) -> None:
    if _RULES.setdefault(new.name, new) is not new:
        raise ValueError(f"two rules are called {new.name}")
