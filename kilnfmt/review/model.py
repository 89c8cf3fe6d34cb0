"""The result of a review, and the order in which to read it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from kilnfmt.core.finding import Finding, Verdict
from kilnfmt.review.capabilities import Capability, in_order
from kilnfmt.review.kinds import DYNAMIC_CODE, ENVIRONMENT, FILESYSTEM, KINDS, NETWORK, PROCESS
from kilnfmt.review.urls import Url
from kilnfmt.trust.diff import PartDiff
from kilnfmt.trust.status import Entry, State, Status

Risk = Literal["high", "medium", "low"]
RISKS: tuple[Risk, ...] = ("high", "medium", "low")

_MISLEADING = {
    "inline-code": "hides its code in its metadata",
    "invisible-character": "holds invisible characters",
    "orders-in-description": "gives the model orders",
}
_ABILITIES = {
    DYNAMIC_CODE: "runs code that this review cannot see",
    PROCESS: "starts programs",
    NETWORK: "uses the network",
    FILESYSTEM: "uses files",
    ENVIRONMENT: "uses the environment",
}


class Item(NamedTuple):
    """One artifact under review."""

    status: Status
    entry: Entry
    """Its state there is the one in this checkout's approvals."""
    state: State
    """Against the base if there is one, and otherwise the entry's."""
    findings: Sequence[Finding] = ()
    capabilities: Sequence[Capability] = ()
    gains: tuple[str, ...] = ()
    urls: Sequence[Url] = ()
    diff: Sequence[PartDiff] = ()

    @property
    def kinds(self) -> tuple[str, ...]:
        return in_order(capability.kind for capability in self.capabilities)

    @property
    def own_kinds(self) -> tuple[str, ...]:
        return in_order(capability.kind for capability in self.capabilities if not capability.via)

    @property
    def misleads(self) -> list[str]:
        """The ways in which it is not what it looks like."""
        rules = {finding.rule for finding in self.findings}
        return [phrase for rule, phrase in _MISLEADING.items() if rule in rules]

    @property
    def risk(self) -> Risk:
        """How much harm it could do if it meant to. That says nothing of whether it does."""
        kinds = set(self.kinds)
        can_leak = NETWORK in kinds and kinds & {FILESYSTEM, ENVIRONMENT}
        if self.misleads or can_leak or kinds & {DYNAMIC_CODE, PROCESS}:
            return "high"
        return "medium" if kinds else "low"

    @property
    def reasons(self) -> list[str]:
        """Why it has its risk, in phrases that continue "it"."""
        return self.misleads + [_ABILITIES.get(kind, f"has {kind}") for kind in self.kinds]


class Review(NamedTuple):
    source: str
    base: str | None
    items: Sequence[Item]
    """The riskiest first."""
    elsewhere: Sequence[Verdict]
    """Findings outside the items: in files that run nothing, or in callers that a change has broken."""

    @property
    def verdicts(self) -> list[Verdict]:
        own = [
            Verdict(i.status.project, i.entry.artifact, list(i.findings)) for i in self.items if i.findings
        ]
        return [*own, *self.elsewhere]

    def findings_of(self, severity: str) -> int:
        """How many there are. One in a file that several artifacts share counts once."""
        return len({f for verdict in self.verdicts for f in verdict.findings if f.severity == severity})

    @property
    def is_fine(self) -> bool:
        """No error, and nothing that still needs an approval, in itself or in what it reaches."""
        return not self.findings_of("error") and not any(
            item.entry.needs_approval or item.status.reaches_untrusted(item.entry.artifact)
            for item in self.items
        )


def reading_order(item: Item) -> tuple[object, ...]:
    return (
        item.state == "removed",
        RISKS.index(item.risk),
        not item.misleads,
        [kind not in item.own_kinds for kind in KINDS],
        [kind not in item.kinds for kind in KINDS],
        not item.findings,
    )
