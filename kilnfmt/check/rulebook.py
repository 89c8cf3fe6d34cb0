"""The rules of some formats, together with the shared ones. A format's rules are loaded on first use."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from kilnfmt.check.settings import Settings
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import AnyFormat, Project
from kilnfmt.core.wording import did_you_mean
from kilnfmt.errors import KilnfmtError

if TYPE_CHECKING:
    from kilnfmt.check.rule import CheckSupport, Rule


class RuleBook:
    def __init__(self, formats: Sequence[AnyFormat]) -> None:
        self.formats = formats
        self._supports: dict[str, CheckSupport] = {}
        self._for_kind: dict[tuple[str, str, bool], list[Rule]] = {}

    @cached_property
    def shared(self) -> list[Rule]:
        from kilnfmt.check.rule import rules_in
        from kilnfmt.check.rules import choices, files, hygiene, injection, keys, keywords, python, times

        return rules_in(files, hygiene, injection, python, times, keywords, keys, choices)

    def support(self, format: AnyFormat) -> CheckSupport:
        """The format's part, with the shared rules before its own."""
        if format.name not in self._supports:
            from kilnfmt.check.rule import CheckSupport

            own = format.check() if format.check else CheckSupport()
            self._supports[format.name] = own._replace(rules=[*self.shared, *own.rules])
        return self._supports[format.name]

    def for_kind(self, format: AnyFormat, kind: str, is_part: bool = False) -> list[Rule]:
        """The rules that check one such artifact. The last reports what has gone wrong in the others.

        The rules for every kind see a file once, and not again for each part of it.
        """
        if (key := (format.name, kind, is_part)) not in self._for_kind:
            rules = [r for r in self.support(format).rules if r.check and (not r.kinds or kind in r.kinds)]
            if is_part:
                rules = [rule for rule in rules if rule.kinds or rule.name == "check-failed"]
            self._for_kind[key] = sorted(rules, key=lambda rule: rule.name == "check-failed")
        return self._for_kind[key]

    @cached_property
    def by_name(self) -> dict[str, Rule]:
        """Every rule, each with its examples. A format may add a check under a shared rule's name."""
        rules: dict[str, Rule] = {}
        for support in map(self.support, self.formats):
            for rule in support.rules:
                rules.setdefault(rule.name, rule)
            for name, (before, after) in support.examples.items():
                rules[name] = rules[name]._replace(before=before, after=after)
        return rules

    def why_unknown(self, name: str) -> str | None:
        """A suggestion, if `name` is not the name of a rule."""
        if name in self.by_name or re.fullmatch(r"ruff(:[A-Z]+\d*)?|mypy", name):
            return None
        if re.fullmatch(r"[A-Z]+\d+", name):
            return f"did you mean `ruff:{name}`?"
        known = [*self.by_name, "ruff", "mypy"]
        if name.startswith("mypy:"):
            from mypy.errorcodes import error_codes

            known = [f"mypy:{code}" for code in error_codes]
        return None if name in known else did_you_mean(name, known) or "`kilnfmt explain` lists the rules"

    def findings_alone(
        self, project: Project, artifact: Artifact, names: Container[str], settings: Settings
    ) -> list[Finding]:
        """The first of each of these rules, which must need only the artifact. Raises if one fails."""
        from kilnfmt.check.context import RuleContext

        context = RuleContext.alone(artifact, settings)
        found: list[Finding] = []
        for rule in self.for_kind(project.format, artifact.kind, bool(artifact.within)):
            if rule.name in names:
                found += rule.findings(context, 1)
        if context.failures:
            failure = context.failures[0]
            raise KilnfmtError(f"{failure.path}: {failure.message}", "read that file yourself")
        return found

    def project_findings(self, project: Project, settings: Settings) -> Iterator[tuple[Artifact, Finding]]:
        from kilnfmt.check.over_limit import with_limits

        kinds = {artifact.kind for artifact in (*project.artifacts, *project.related)}
        for rule in self.support(project.format).rules:
            applies = not rule.kinds or kinds.intersection(rule.kinds)
            if rule.check_project and applies:
                found = ((artifact, rule.stamp(f)) for artifact, f in rule.check_project(project, settings))
                yield from (pair for pair in with_limits(found) if not is_silenced(*pair, settings))


def is_silenced(artifact: Artifact, finding: Finding, settings: Settings) -> bool:
    if not any("kilnfmt:" in source.text for source in artifact.sources):
        return False
    from kilnfmt.check.context import RuleContext
    from kilnfmt.check.suppressions import unsuppressed

    return not unsuppressed(RuleContext.alone(artifact, settings), [finding])
