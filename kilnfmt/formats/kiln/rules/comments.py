"""Let a project rule obey `# kilnfmt: ignore`, which the engine applies only to the other rules."""

from collections.abc import Iterator

from kilnfmt.check.context import Dialect, RuleContext
from kilnfmt.check.rule import Rule
from kilnfmt.check.settings import Settings
from kilnfmt.check.suppressions import unsuppressed
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import Artifact


def context_of(artifact: Artifact, settings: Settings) -> RuleContext:
    return RuleContext(artifact, (), settings, Dialect(), lambda _: None)


def heeding_comments(
    artifact: Artifact, settings: Settings, rule: Rule, findings: list[Finding]
) -> Iterator[tuple[Artifact, Finding]]:
    kept = findings and unsuppressed(context_of(artifact, settings), list(map(rule.stamp, findings)))
    return ((artifact, finding) for finding in kept)
