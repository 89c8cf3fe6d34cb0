"""The wording that all the forms of a review share. `pull` uses that for what tasks have been given."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kilnfmt.core.graph import grouped
from kilnfmt.core.project import RunConfig
from kilnfmt.core.wording import a, counted, first_few
from kilnfmt.formats.registry import label_of
from kilnfmt.report.status import NO_ITEMS, revoked_note, with_archived
from kilnfmt.review.capabilities import Capability, FlowStep, ValueFlow, callers_of
from kilnfmt.review.changes import ChangedPin, ChangedPrompt
from kilnfmt.review.facts import DEAD, FLOW
from kilnfmt.review.grants import Grant
from kilnfmt.review.model import RISKS, Review, ReviewedItem
from kilnfmt.trees.base import basename, is_within, relative

NOTHING_FOUND = "no capability found"
_ASIDE = "Tests and examples"
_APPROVED = "Already approved"
_IN_HEADLINE = {"": "Risk", _ASIDE: "In tests and examples", _APPROVED: _APPROVED}
_FLOWS = 20
_PLACES = 5
_PINNED = {
    "new": "newly pinned",
    "changed": "pinned differently",
    "removed": "no longer pinned, so its descriptions and the calls to it go unchecked",
}


class Fact(NamedTuple):
    """One line about an item: a flow, a capability, a URL or where its code is."""

    label: str
    text: str
    place: str
    via: tuple[str, ...] = ()
    steps: Sequence[FlowStep] = ()

    @property
    def is_prose(self) -> bool:
        """The others name a piece of code."""
        return self.label in (FLOW, "in full", "dead code", "never called")


def facts(item: ReviewedItem) -> Iterator[Fact]:
    """First what the sentence had no room for, and last the code that no call reaches."""
    if item.shown_with is not None:
        return  # Its tool shows them all.
    if unsaid := [clause for clause in item.details if not _is_said(clause, item.summary)]:
        yield Fact("in full", "; ".join(unsaid), "")
    yield from _inline_code_facts(item)
    yield from _flow_facts(item)
    yield from _capability_facts(item)
    for url in item.urls:
        text = url.url if url.host in url.url else f"{url.url} ({url.host})"
        yield Fact("URL", text, short_place(item, url.path, url.line))
    if item.unreached:
        places = sorted((each for each in item.own if each.unreached), key=lambda each: each.line)
        label = "dead code" if places[0].unreached == DEAD else "never called"
        yield Fact(label, "; ".join(item.unreached), _places(item, places))


def _capability_facts(item: ReviewedItem) -> Iterator[Fact]:
    reached = [each for each in item.capabilities if not each.unreached]
    for kind in item.kinds:
        for (detail, via), found in grouped(
            ((c.detail, c.via), c) for c in reached if c.kind == kind
        ).items():
            yield Fact(kind, detail, _places(item, found), via)


def _is_said(clause: str, summary: str) -> bool:
    """The sentence names a callee once for several clauses."""
    return clause.partition(" (through ")[0] in summary


def _places(item: ReviewedItem, found: Sequence[Capability | ValueFlow]) -> str:
    """Such as "tool.py:4, 9, client.py:2"."""
    places = []
    for path, lines in grouped((each.path, each.line) for each in found).items():
        first, *others = dict.fromkeys(lines)
        places += [short_place(item, path, first), *map(str, others)]
    return first_few(places, _PLACES)


def _inline_code_facts(item: ReviewedItem) -> Iterator[Fact]:
    artifact = item.artifact
    for source in artifact.sources:
        if source.pointer and artifact.folder is not None:
            text = "the code that runs is in this file"
            if source.name in artifact.siblings:
                text += f"; the {source.name} beside it is never run"
            yield Fact("inline code", text, basename(source.path))


def _flow_facts(item: ReviewedItem) -> Iterator[Fact]:
    """Of one that ends in several places, the steps of the first."""
    alike = list(
        grouped(((flow.detail, flow.via), flow) for flow in item.flows if not flow.unreached).values()
    )
    for flows in alike[:_FLOWS]:
        flow = flows[0]
        yield Fact(FLOW, flow.detail, _places(item, flows), flow.via, () if flow.via else flow.steps)
    if left_out := alike[_FLOWS:]:
        yield Fact(FLOW, f"{len(left_out):,} more, which JSON lists", _places(item, left_out[0]))


def step_places(steps: Sequence[FlowStep]) -> list[str]:
    """Each one's line. If they lie in several files, the first in each has that file's name too."""
    places = []
    path = steps[0].path if len({step.path for step in steps}) == 1 else None
    for step in steps:
        places.append(str(step.code_line) if step.path == path else f"{basename(step.path)}:{step.code_line}")
        path = step.path
    return places


def summary_of(item: ReviewedItem) -> str:
    if item.shown_with is not None:
        return f"does no more than {item.shown_with}"
    summary = item.summary or (f"{NOTHING_FOUND} that a call reaches" if item.unreached else NOTHING_FOUND)
    return f"on import, or outside any tool: {summary}" if is_around_tools(item) else summary


def is_around_tools(item: ReviewedItem) -> bool:
    """Whether it is a file whose tools are items too. It is then described by what none of them does."""
    return item.status.project.format.spread is not None and item.artifact.within is None


def remarks(item: ReviewedItem) -> list[str]:
    """What to know before reading its diff."""
    notes = []
    if item.revoked:
        notes.append(revoked_note(item))
    if item.changed_pin:
        notes.append(pin_note(item.changed_pin))
    if item.hidden and item.state != "removed":
        notes.append(f"shown without {item.hidden}, so approve it only with `kilnfmt trust`")
    if original := item.predecessor:
        notes.append(f"a copy of {original.name} ({original.id}), and compared with that")
    return notes


def pin_note(pin: ChangedPin) -> str:
    """It continues "the server is"."""
    return f"pinned in a file that cannot be used: {pin.problem}" if pin.problem else _PINNED[pin.state]


def kind_and_state(item: ReviewedItem) -> str:
    """Such as "code tool, new, archived"."""
    return with_archived(f"{kind_of(item)}, {item.state}", item.archived)


def kind_of(item: ReviewedItem) -> str:
    """Such as "code tool", or "Python tool in a test"."""
    aside = item.artifact.aside
    return f"{label_of(item.kind)} in {a(aside)}" if aside else label_of(item.kind)


def place_of(item: ReviewedItem) -> str:
    artifact = item.artifact
    if artifact.within:
        return f"{artifact.path}:{artifact.within.first_line}"
    return artifact.folder or artifact.path


def sections(review: Review) -> dict[str, list[ReviewedItem]]:
    """The items in their order, by title. The first needs none, since nothing is set apart from it."""
    has_both = len({item.approved for item in review.artifacts if item.shown_with is None}) > 1
    found: dict[str, list[ReviewedItem]] = {}
    title = ""
    for item in review.artifacts:
        if has_both and item.approved and item.shown_with is None:
            title = _APPROVED
        elif item.aside and not review.artifacts[0].aside:
            title = _ASIDE
        found.setdefault(title, []).append(item)
    return found


def short_place(item: ReviewedItem, path: str, line: int) -> str:
    """A place as seen from the item's own folder, whose path is given once. A callee is named too."""
    folder = item.artifact.folder
    return f"{relative(path, folder) if folder and is_within(path, folder) else basename(path)}:{line}"


def headline(review: Review) -> str:
    present = _present(review.artifacts)
    sentences = [_changes(review) if review.base is not None else _contents(review, len(present))]
    for title, items in (sections(review) or {"": []}).items():
        rated = [item for item in _present(items) if item.shown_with is None]
        if by_risk := _count_by_risk([*rated, *(() if title else review.grants)]):
            sentences.append(f"{_IN_HEADLINE[title]}: {by_risk}")
    severities = Counter(finding.severity for finding in review.findings)
    sentences.append(f"{counted(severities['error'], 'error')}, {counted(severities['warning'], 'warning')}")
    return ". ".join(sentences) + "."


def verdict(review: Review) -> str:
    """Why the exit status is what it is."""
    if review.is_fine:
        return "Passed: there is no error, and nothing to approve."
    waiting = sum(item.needs_approval or bool(item.held_up_by) for item in review.artifacts)
    reasons = {
        f"{counted(waiting, 'item')} to approve": waiting,
        "errors to fix": not review.findings.passed,
        "changes to what a model is given": review.is_news,
        "parts that could not be read": review.troubles,
    }
    return f"Not passed: {', '.join(reason for reason, holds in reasons.items() if holds)}."


def _present(items: Sequence[ReviewedItem]) -> list[ReviewedItem]:
    return [item for item in items if item.state != "removed"]


def _count_by_risk(rated: Sequence[ReviewedItem | Grant]) -> str:
    risks = Counter(each.risk for each in rated)
    return ", ".join(f"{risks[risk]:,} {risk}" for risk in RISKS if risks[risk])


def _contents(review: Review, present: int) -> str:
    found = f"{counted(present, 'item')} can run" if present else NO_ITEMS.removesuffix(".")
    if gaps := sum(file.is_gap for file in review.not_read):
        found = found if present else "Nothing was found"
        return f"{found}; {counted(gaps, 'folder')} could not be read, and may hold more"
    return found


def _changes(review: Review) -> str:
    states = Counter(item.state for item in review.artifacts)
    changed = ", ".join(f"{states[s]:,} {s}" for s in ("new", "changed", "removed") if states[s])
    phrases = [changed, grants_summary(review.grants, review.prompts)]
    if review.not_read:
        unread = f"{counted(len(review.not_read), 'change')} that may run and went unread"
        phrases = [*phrases, unread] if any(phrases) else ["No item has changed", unread]
    return "; ".join(filter(None, phrases)) or "Nothing that can run has changed"


def not_read_title(review: Review) -> str:
    return "Not read" if review.base is None else "Not read, and new or changed"


def grants_summary(grants: Sequence[Grant], prompts: Sequence[ChangedPrompt]) -> str:
    """What tasks have been given, counted. Empty if nothing."""
    known = [grant for grant in grants if grant.tool is not None]
    readable = [prompt for prompt in prompts if not prompt.problem]
    phrases = []
    if known:
        tasks = {grant.config.task.path for grant in known}
        phrases.append(f"{counted(len(known), 'tool')} newly given to {counted(len(tasks), 'task')}")
    if readable:
        phrases.append(f"{counted(len(readable), 'changed prompt')} naming a tool")
    if unread := len(grants) - len(known) + len(prompts) - len(readable):
        phrases.append(f"{counted(unread, 'file')} for a task that cannot be read")
    return "; ".join(phrases)


def callers(item: ReviewedItem) -> list[str]:
    artifact = item.artifact
    return [
        each.name
        for each in callers_of(item.status.project, artifact)
        if each is not artifact and not each.part_of
    ]


# Grants: the tools and prompts that tasks have been given


def riskiest(grants: Sequence[Grant]) -> list[Grant]:
    return sorted(grants, key=lambda grant: RISKS.index(grant.risk))


def tool_name(grant: Grant) -> str:
    return "unknown tools" if grant.tool is None else grant.tool


def tool_note(grant: Grant) -> str:
    """Such as "code tool, archived"."""
    if grant.given is None:
        return "cannot be read"
    kind = f"{grant.given.kind}, missing" if grant.missing else grant.given.kind
    return with_archived(kind, grant.given.archived)


def config_kind(config: RunConfig) -> str:
    return f"default {config.kind}" if config.is_default else config.kind


def kinds_of(grant: Grant) -> tuple[str, ...]:
    """What is not known is counted as dynamic code, but it would mislead to call it that."""
    return () if grant.given is None or grant.missing else grant.kinds


def ability(grant: Grant) -> str:
    if grant.given and grant.given.found and not grant.given.is_callable:
        return "gives the model instructions"
    if grant.given is None or grant.missing:
        return grant.capabilities[0].detail
    return grant.summary or NOTHING_FOUND


def prompt_note(prompt: ChangedPrompt) -> str:
    if prompt.problem:
        return f"may name any tool: {prompt.problem}"
    note = f"names {first_few(prompt.tools, 10)}"
    if prompt.lines_left_out:
        note += f" ({counted(prompt.lines_left_out, 'more line')} of the diff not shown)"
    return note
