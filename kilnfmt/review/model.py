"""The result of a review, and the order in which to read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from kilnfmt.core.finding import Finding, Findings, Verdict
from kilnfmt.core.paths import Paths
from kilnfmt.review.capabilities import Capability, in_order
from kilnfmt.review.endpoints import Url
from kilnfmt.review.gains import Change
from kilnfmt.review.support import DYNAMIC_CODE, ENVIRONMENT, FILESYSTEM, KINDS, NETWORK, PROCESS
from kilnfmt.trust.diff import PartDiff
from kilnfmt.trust.status import Item, State

Risk = Literal["high", "medium", "low"]
RISKS: tuple[Risk, ...] = ("high", "medium", "low")

FROM_ROOT = Paths(None)
"""A review gives paths as they are in its source."""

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


class ReviewedItem(Change):
    """With a base, its `state`, `gains` and `diff` are against that, and not against the approvals."""

    JSON_KEYS = (
        *Item.JSON_KEYS,
        "approved",
        "risk",
        "capabilities",
        "gains",
        "launches",
        "urls",
        "inline_code",
    )

    def __init__(
        self, item: Item, state: State, gains: tuple[str, ...] = (), diff: Sequence[PartDiff] = ()
    ) -> None:
        super().__init__(item)
        self.approved, self.inline_code = (
            item.state == "trusted",
            any(s.pointer for s in item.artifact.sources),
        )
        self.state, self.gains, self.diff = state, gains, list(diff)
        self.findings: list[Finding] = []
        self.capabilities: list[Capability] = []
        self.urls: list[Url] = []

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


@dataclass(frozen=True)
class Review:
    """What all that can run in a source can do."""

    source: str
    base: str | None
    artifacts: Sequence[ReviewedItem]
    """The riskiest first."""
    elsewhere: Sequence[Verdict] = field(repr=False)
    """Findings outside the items: in files that run nothing, or in callers that a change has broken."""
    caveat: str = (
        "Static review can miss things. Nothing was run, and code can be written to hide what it does: "
        "read it before you approve it."
    )

    @cached_property
    def findings(self) -> Findings:
        own = [Verdict(item.status.project, item.artifact, item.findings) for item in self.artifacts]
        return Findings([*own, *self.elsewhere], FROM_ROOT)

    @property
    def is_fine(self) -> bool:
        """No error, and nothing that still needs an approval, in itself or in what it reaches."""
        return self.findings.passed and not any(
            item.needs_approval or item.held_up_by for item in self.artifacts
        )


def reading_order(item: ReviewedItem) -> tuple[object, ...]:
    return (
        item.state == "removed",
        RISKS.index(item.risk),
        not item.misleads,
        [kind not in item.own_kinds for kind in KINDS],
        [kind not in item.kinds for kind in KINDS],
        not item.findings,
    )
