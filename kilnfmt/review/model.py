"""The result of a review, and the order in which to read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from kilnfmt.core.finding import Finding, Findings, Verdict
from kilnfmt.core.paths import Paths
from kilnfmt.core.project import Project
from kilnfmt.review.capabilities import Capability, in_order
from kilnfmt.review.endpoints import Url
from kilnfmt.review.gains import HIDES_CODE, Change, Risk
from kilnfmt.review.grants import Grant
from kilnfmt.review.prompts import ChangedPrompt
from kilnfmt.review.support import DYNAMIC_CODE, ENVIRONMENT, FILESYSTEM, KINDS, NETWORK, PROCESS
from kilnfmt.trust.diff import PartDiff
from kilnfmt.trust.lineage import Predecessor
from kilnfmt.trust.status import Item, State

RISKS: tuple[Risk, ...] = ("high", "medium", "low")

FROM_ROOT = Paths(None)
"""A review gives paths as they are in its source."""

_MISLEADING = {
    "inline-code": HIDES_CODE,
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


def misleading(findings: Sequence[Finding]) -> list[str]:
    rules = {finding.rule for finding in findings}
    return [phrase for rule, phrase in _MISLEADING.items() if rule in rules]


class ReviewedItem(Change):
    """With a base, its `state`, `gains`, `diff` and `replaces` are against that, not the approvals."""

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
        self,
        item: Item,
        state: State,
        gains: tuple[str, ...] = (),
        diff: Sequence[PartDiff] = (),
        predecessor: Predecessor | None = None,
    ) -> None:
        super().__init__(item)
        self.approved, self.inline_code = (
            item.state == "trusted",
            any(s.pointer for s in item.artifact.sources),
        )
        self.state, self.gains, self.diff = state, gains, list(diff)
        self.predecessor = predecessor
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
        return misleading(self.findings)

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
    grants: Sequence[Grant] = ()
    """With a base, each tool that a task is newly given."""
    prompts: Sequence[ChangedPrompt] = ()
    """With a base, the new and changed prompts and skills that name a tool."""
    projects: Sequence[Project] = field(default=(), repr=False, compare=False)

    @cached_property
    def findings(self) -> Findings:
        own = [Verdict(item.status.project, item.artifact, item.findings) for item in self.artifacts]
        return Findings([*own, *self.elsewhere], FROM_ROOT)

    @property
    def is_fine(self) -> bool:
        """No error, nothing newly handed to a task, and nothing that needs or reaches what needs approval."""
        is_approved = not any(item.needs_approval or item.held_up_by for item in self.artifacts)
        return self.findings.passed and is_approved and not (self.grants or self.prompts)


def reading_order(item: ReviewedItem) -> tuple[object, ...]:
    return (
        item.state == "removed",
        RISKS.index(item.risk),
        not item.misleads,
        [kind not in item.own_kinds for kind in KINDS],
        [kind not in item.kinds for kind in KINDS],
        not item.findings,
    )
