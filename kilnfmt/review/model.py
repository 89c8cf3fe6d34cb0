"""The result of a review, and the order in which to read it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from kilnfmt.core.finding import Findings, Verdict
from kilnfmt.core.masking import Mask
from kilnfmt.core.model import SERVERS
from kilnfmt.core.paths import Paths
from kilnfmt.core.places import lines_of
from kilnfmt.core.project import Project
from kilnfmt.core.unread import NotRead, gap_trouble
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.library import (
    DYNAMIC_CODE,
    ENVIRONMENT,
    FILESYSTEM,
    KINDS,
    NETWORK,
    PROCESS,
    UNKNOWN_PACKAGE,
)
from kilnfmt.review import facts
from kilnfmt.review.capabilities import Capability, ValueFlow, in_order, value_flow
from kilnfmt.review.changes import ChangedPin, ChangedPrompt, PinState
from kilnfmt.review.endpoints import Url
from kilnfmt.review.gains import Change, misleading
from kilnfmt.review.grants import Grant
from kilnfmt.review.reach import gain_in
from kilnfmt.review.risk import DEAD_PREFIX, Risk, risk_factors_of, risk_from_factors, risk_of
from kilnfmt.review.sentence import gravity_of, in_full, sentence
from kilnfmt.trust.baselines import Predecessor
from kilnfmt.trust.diff import PartDiff
from kilnfmt.trust.status import Item, State, Status

RISKS: tuple[Risk, ...] = ("high", "medium", "low")

FROM_ROOT = Paths(None)
"""A review gives paths as they are in its source."""

_ABILITIES = {
    DYNAMIC_CODE: "runs code that this review cannot see",
    PROCESS: "starts programs",
    NETWORK: "uses the network",
    FILESYSTEM: "uses files",
    ENVIRONMENT: "uses the environment",
    UNKNOWN_PACKAGE: "uses an unknown package",
    facts.UNTRACED: "uses an object that could not be traced",
}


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
        "pin",
        "hidden",
        "summary",
        "hosts",
        "variables",
        "paths",
        "programs",
        "packages",
        "flows",
        "aside",
        "details",
        "unreached",
        "shown_with",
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
        self.approved = item.whole.state == "trusted"
        self.aside = item.artifact.aside or None
        """Either "test" or "example", if it is only that to the repository around it."""
        self.inline_code = any(source.pointer for source in item.artifact.sources)
        self.state = state
        self.gains = gains
        self.diff = list(diff)
        self.predecessor = predecessor
        self.changed_pin: ChangedPin | None = None
        self.capabilities: list[Capability] = []
        self.facts: list[Capability] = []
        """What it names and sends, by itself or through its calls."""
        self.urls: list[Url] = []
        self.mask = Mask()
        """For a report that prints its code or its metadata. Its diff and findings are masked already."""
        self.withheld: set[str] = set()
        """The names of the sources that are not to be printed at all."""
        self.hidden: str | None = None
        """What a report leaves out of it, in words. It must then not be approved from that report."""
        self.shown_with: str | None = None
        """For tests that do no more than their tool, its name. They come right after it."""

    @property
    def pin(self) -> PinState | None:
        """With a base, what has become of a server's pin. None if nothing has."""
        return self.changed_pin.state if self.changed_pin else None

    def describe(self, found: Sequence[Capability]) -> None:
        if self.artifact.part_of:  # Tests can call any function of their tool.
            found = [each._replace(unreached=each.unreached and facts.DORMANT) for each in found]
        self.capabilities = [each for each in found if each.kind not in facts.FACTS]
        self.facts = [each for each in found if each.kind in facts.FACTS]

    @cached_property
    def summary(self) -> str:
        """What goes where, in words that continue "it". Empty if no capability was found."""
        return sentence([*self.capabilities, *self.facts])

    @cached_property
    def details(self) -> list[str]:
        """All that the summary would say, had it the room."""
        return in_full(each for each in (*self.capabilities, *self.facts) if not each.unreached)

    @cached_property
    def unreached(self) -> list[str]:
        """What is done in its own code that no call reaches."""
        return in_full(each for each in self.own if each.unreached)

    @property
    def own(self) -> list[Capability]:
        """Its capabilities and facts, without those that it has through a call."""
        return [each for each in (*self.capabilities, *self.facts) if not each.via]

    @property
    def hosts(self) -> list[str]:
        return self._names(facts.HOST)

    @property
    def variables(self) -> list[str]:
        return self._names(facts.VARIABLE)

    @property
    def paths(self) -> list[str]:
        return self._names(facts.PATH)

    @property
    def programs(self) -> list[str]:
        return self._names(facts.PROGRAM)

    @property
    def packages(self) -> list[str]:
        """Those that kilnfmt does not know."""
        return sorted({each.words for each in self.capabilities if each.kind == UNKNOWN_PACKAGE})

    @cached_property
    def flows(self) -> list[ValueFlow]:
        """The gravest first. What is private and goes to another tool may reach that tool's network."""
        found = []
        for fact in self.facts:
            flow = fact.flow
            if flow is None:
                continue
            if flow.sink == facts.TOOL and flow.is_private and NETWORK in self.kinds:
                found.append(value_flow(fact, flow._replace(sink=facts.NETWORK)))
            elif fact.kind == facts.FLOW:
                found.append(value_flow(fact, flow))
        return sorted(found, key=lambda flow: not flow.is_grave)

    @property
    def quoted(self) -> list[str]:
        """The lines that a report shows of files which are not its own sources. They may hold secrets too."""
        own = {source.path for source in self.artifact.sources}
        lines = []
        for flow in filter(None, (fact.flow for fact in self.facts)):
            steps = zip(flow.lines, flow.sources, strict=False)
            lines += [lines_of(source.text)[number - 1] for number, source in steps if source.path not in own]
        return lines + [url.url for url in self.urls if url.path not in own]

    def _names(self, kind: str) -> list[str]:
        return sorted({fact.detail for fact in self.facts if fact.kind == kind})

    @property
    def _risk_factors(self) -> set[str]:
        factors = risk_factors_of((*self.capabilities, *self.facts))
        if self.state == "changed":  # A file's diff is no less risky because a tool accounts for its gains.
            factors.update(gain for gain in self.gains if gain in KINDS and DEAD_PREFIX + gain not in factors)
        return factors

    @property
    def risk(self) -> Risk:
        """Every local server starts a program. Once that is approved, only what else it does is grave."""
        starts = [each for each in self.capabilities if each.kind == PROCESS]
        if self.misleads or not starts or PROCESS in self.gains or any(each.source for each in starts):
            return super().risk
        if not self.status.derived(_approved_server_files).issuperset(each.path for each in starts):
            return super().risk
        return "high" if risk_from_factors(self._risk_factors - {PROCESS}) == "high" else "medium"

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


def _approved_server_files(status: Status) -> set[str]:
    """The files that hold servers' entries, and none that is not approved."""
    servers = [each for each in status.project.artifacts if each.kind in SERVERS]
    unapproved = {each.path for each in servers if status.item(each).state != "trusted"}
    return {each.path for each in servers} - unapproved


@dataclass(frozen=True)
class Review:
    """What all that can run in a source can do."""

    source: str
    base: str | None
    artifacts: Sequence[ReviewedItem]
    """In the order in which to read them."""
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
    warnings: Sequence[str] = ()
    """Why this may not be the comparison or the source that was meant."""
    not_read: Sequence[NotRead] = ()
    """What looks as if it can run, and is part of no item. With a base, only what has changed."""

    @cached_property
    def troubles(self) -> list[KilnfmtError]:
        """Why the report may lack items, or say too much of their approval."""
        troubles = {t.message: t for item in self.artifacts for t in item.status.troubles}
        return [*troubles.values(), *(gap_trouble(file) for file in self.not_read if file.is_gap)]

    @cached_property
    def findings(self) -> Findings:
        own = [Verdict(item.status.project, item.artifact, item.findings) for item in self.artifacts]
        return Findings([*own, *self.elsewhere], FROM_ROOT)

    @property
    def is_fine(self) -> bool:
        """No error or trouble, no news for a model, and nothing that needs or reaches what needs approval."""
        is_approved = not any(item.needs_approval or item.held_up_by for item in self.artifacts)
        return self.findings.passed and is_approved and not self.is_news and not self.troubles

    @property
    def is_news(self) -> bool:
        """Whether a model is given a new tool, or told something new."""
        return bool(self.grants or self.prompts or any(item.pin for item in self.artifacts))


def in_reading_order(items: Sequence[ReviewedItem]) -> list[ReviewedItem]:
    """What is not approved comes first, and in that, what an item does itself before what it reaches."""
    tools = {(id(item.status), item.artifact.key): item for item in items}
    followers: dict[int, list[ReviewedItem]] = {}
    for item in items:
        tool = tools.get((id(item.status), item.artifact.part_of or ""))
        if tool and not _stands_out(item, tool):
            item.shown_with = tool.name
            followers.setdefault(id(tool), []).append(item)
    leaders = sorted((item for item in items if item.shown_with is None), key=reading_order)
    return [each for item in leaders for each in (item, *followers.get(id(item), ()))]


def _stands_out(tests: ReviewedItem, tool: ReviewedItem) -> bool:
    """Whether they do more than their tool, or have to be read while it does not."""
    if tests.misleads or tests.risk != tool.risk or (tool.approved and not tests.approved):
        return True
    return not _doings(tests.own) <= _doings(tool.own)


def _doings(found: Sequence[Capability]) -> set[str]:
    return {gain_in(each) or each.kind for each in found if each.kind not in (facts.SENT, facts.CALLED)}


def reading_order(item: ReviewedItem) -> tuple[object, ...]:
    own = [each for each in item.own if each.unreached != facts.DEAD]
    has_callees = any(each.via for each in item.capabilities)
    return (
        item.approved,
        item.aside is not None,
        item.state == "removed",
        RISKS.index(risk_of(own) if has_callees and not item.misleads else item.risk),
        not item.misleads,
        not (item.gains and (item.state == "changed" or item.predecessor)),
        gravity_of(own),
        RISKS.index(item.risk),
        [kind not in item.own_kinds for kind in KINDS],
        [kind not in item.kinds for kind in KINDS],
        not item.findings,
    )
