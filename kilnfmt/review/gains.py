"""What a change lets an artifact do that it could not do before."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from kilnfmt.core.graph import grouped
from kilnfmt.core.model import REACHED_CODE, SERVERS, Artifact, Source
from kilnfmt.core.project import Project
from kilnfmt.languages.library import KINDS
from kilnfmt.review.capabilities import Capability, analyse, in_order, own_risk_factors
from kilnfmt.review.endpoints import command_line, helper_line, remote_host
from kilnfmt.review.reach import Reach, gain_in
from kilnfmt.review.risk import Risk, risk_from_factors
from kilnfmt.review.support import review_support
from kilnfmt.trust.digest import Version, version_of
from kilnfmt.trust.status import Item, Status

if TYPE_CHECKING:
    from kilnfmt.core.finding import Finding

HIDES_CODE = "hides its code in its metadata"
MISLEADING = {
    "inline-code": HIDES_CODE,
    "invisible-character": "holds invisible characters",
    "orders-in-description": "has prompt injection in what the model is told",
}
"""By the rule that finds it, each way in which a thing is not what it looks like."""


def misleading(findings: Sequence[Finding]) -> list[str]:
    rules = {finding.rule for finding in findings}
    return [phrase for rule, phrase in MISLEADING.items() if rule in rules]


class _Approved:
    """A project as its owner last approved it."""

    def __init__(self, status: Status) -> None:
        self._items = grouped((item.artifact.key, item) for item in status.items)
        self._artifacts: dict[int, Artifact | None] = {}
        self.before = Reach(status.project, self._with_key)
        self.now = Reach(status.project)

    def artifact(self, item: Item) -> Artifact | None:
        if item.state == "trusted":
            return item.artifact
        if id(item.artifact) not in self._artifacts:
            version = item.approved_version
            approved = _as_artifact(version, item.artifact, item.status.project) if version else None
            self._artifacts[id(item.artifact)] = approved
        return self._artifacts[id(item.artifact)]

    def _with_key(self, key: str) -> list[Artifact]:
        # No approved version has ever called a new copy, whatever that is compared with.
        items = (item for item in self._items.get(key, ()) if item.state != "new")
        return [artifact for item in items if (artifact := self.artifact(item))]


def _as_artifact(version: Version, current: Artifact, project: Project) -> Artifact:
    """As much of an approved version as `Reach` needs. Where in doubt it can do less, so gains show."""
    languages = {source.name: source.language for source in current.sources}
    sources = tuple(
        Source(name, current.path, text, languages.get(name, "python"))
        for name, text in version.code.items()
        if name in languages or name.endswith(".py")
    )
    host = review_support(project)
    calls = host.calls(version.behaviour, current) if host.calls else ()
    if current.sources:
        calls = (*(key for key in calls if not _is_reached_code(key)), *_code_named_in(version, current))
    return current._replace(behaviour=version.behaviour, sources=sources, calls=calls, problems=())


def _is_reached_code(key: str) -> bool:
    return key.partition(":")[0] in REACHED_CODE


def _code_named_in(version: Version, current: Artifact) -> list[str]:
    """Of the checkout's files that it uses now, those that the approved code spoke of too."""
    keys = list(filter(_is_reached_code, current.calls))
    if not keys or version.code == version_of(current).code:
        return keys
    words = {word for text in version.code.values() for word in re.findall(r"[\w-]+", text)}
    return [key for key in keys if _name_used_for(key) in words]


def _name_used_for(key: str) -> str:
    """The word by which code would import the file, or start the script."""
    *folders, name = re.split("[:/#]", key)
    stem = name.partition(".")[0]
    return folders[-1] if stem in ("__init__", "index") else stem


class Change(Item):
    """An item, with what its present version can do that its approved one could not."""

    def __init__(self, item: Item) -> None:
        super().__init__(item.status, item.artifact, item.state, item.digest, item.record)
        self.findings: list[Finding] = []
        """Its own and its pin's, where the job has looked for any."""

    @cached_property
    def gains(self) -> tuple[str, ...]:
        """Kinds of capability, the gravest first, and then such as "host example.com".

        With no approved version that is every kind that it has.
        """
        if self.state == "removed" or self.is_stray:
            return ()
        approved = self.status.derived(_Approved)
        earlier = approved.artifact(self) if approved.now.kinds(self.artifact) else None
        return approved.now.gained(self.artifact, approved.before, earlier)

    @property
    def kinds(self) -> tuple[str, ...]:
        """All that it can do, by itself or through its calls."""
        return in_order(self._risk_factors)

    @property
    def misleads(self) -> list[str]:
        """The ways in which it is not what it looks like. Without findings, few can be seen."""
        is_inline = self.artifact.folder is not None and any(s.pointer for s in self.artifact.sources)
        ways = misleading(self.findings)
        return [HIDES_CODE, *ways] if is_inline else ways

    @property
    def risk(self) -> Risk:
        """How much harm it could do if it meant to. That says nothing of whether it does."""
        return "high" if self.misleads else risk_from_factors(self._risk_factors)

    @property
    def _risk_factors(self) -> set[str]:
        if self.state == "removed" or (self.is_stray and not self.artifact.problems):
            return set()
        return self.status.derived(_Approved).now.kinds(self.artifact)

    @cached_property
    def new_facts(self) -> list[Capability]:
        """What it names or sends that its approved version did not. With none, all of its own."""
        approved = self.status.derived(_Approved)
        if not self.gains:
            return []
        if not (approved.artifact(self) or own_risk_factors(self.status.project, self.artifact)):
            return []  # Code with no capability of its own names nothing.
        nothing = self.artifact._replace(behaviour={}, sources=())
        return approved.now.new_facts(self.artifact, approved.before, approved.artifact(self) or nothing)

    @cached_property
    def is_layout_only(self) -> bool:
        """Whether only comments and layout differ from a version of its own that is approved."""
        if self.state != "changed" or self.revoked or self.approved_version is None:
            return False
        from kilnfmt.trust.layout_only import is_layout_only

        return is_layout_only(self.approved_version, self.artifact)

    def place_of(self, kind: str) -> Capability:
        """The nearest place that gives it one of its `gains`."""
        if kind not in self.kinds:
            return next(fact for fact in self.new_facts if gain_in(fact) == kind)
        return self.status.derived(_Approved).now.nearest(self.artifact, kind)

    @property
    def launches(self) -> str | None:
        """For an MCP server entry, "runs: COMMAND" or "connects to: HOST"."""
        if self.kind not in SERVERS:
            return None
        ways = []
        if command := command_line(self.artifact.behaviour):
            ways.append(f"runs: {command}")
        if helper := helper_line(self.artifact.behaviour):
            ways.append(f"runs: {helper}")
        if host := remote_host(self.artifact.behaviour):
            ways.append(f"connects to: {host}")
        return "; ".join(ways) or None


def riskiest_first(items: Iterable[Item]) -> list[Change]:
    """In the order in which to read them, which docs/trust.md gives."""
    changes = [item if isinstance(item, Change) else Change(item) for item in items]
    prepare_gains(changes)
    return sorted(changes, key=_reading_order)


def prepare_gains(items: Iterable[Item]) -> None:
    """Analyse, all at once, these items and their approved versions."""
    present = (item for item in items if item.state != "removed" and not item.is_stray)
    for status, its_items in grouped((item.status, item) for item in present).items():
        earlier = filter(None, map(status.derived(_Approved).artifact, its_items))
        analyse(status.project, [*(item.artifact for item in its_items), *earlier])


def _reading_order(change: Change) -> tuple[object, ...]:
    is_new = change.state == "new" and not change.replaces
    lacked_gains = [kind not in change.gains for kind in KINDS]
    # `is_new` comes before the gains, since a flood of new files must not bury a change to what was approved.
    return change.state == "removed", not change.revoked, _rank(change, is_new), is_new, lacked_gains


def _rank(change: Change, is_new: bool) -> int:
    """From 0, for what should be read first."""
    is_high = change.risk == "high"
    if change.is_layout_only:
        return 6
    if is_high:
        # Every local server starts a process, so that says less than a tool's gain does.
        is_new_server = is_new and change.kind in SERVERS
        return 0 if change.gains and not is_new_server else 2
    if change.gains:
        return 3 if is_new else 1
    return 5 if is_new else 4
