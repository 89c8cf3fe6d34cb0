"""Review a source. It has no say in the result: none of its configuration or suppressions is read."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Protocol

from kilnfmt.core.finding import Meanwhile, Verdict, caused_since
from kilnfmt.core.lookup import Filter, Selection
from kilnfmt.core.model import REACHED_CODE, Artifact
from kilnfmt.core.places import lines_of
from kilnfmt.core.project import Project
from kilnfmt.review.capabilities import analyse, capabilities_in, in_order, linked_code
from kilnfmt.review.changes import (
    ChangedPrompt,
    Difference,
    changed_pins,
    changed_prompts,
    changes,
    paired_with_base,
    with_earlier,
)
from kilnfmt.review.endpoints import Url, urls_in
from kilnfmt.review.gains import Change, misleading, prepare_gains
from kilnfmt.review.grants import Grant, grants, newly_given_keys
from kilnfmt.review.masking import search_ahead
from kilnfmt.review.model import FROM_ROOT, Review, ReviewedItem, in_reading_order
from kilnfmt.review.reach import gain_in
from kilnfmt.trees.base import is_within
from kilnfmt.trees.sources import OpenSource
from kilnfmt.trust.diff import diff_artifact, diff_versions
from kilnfmt.trust.digest import digest_of, version_of
from kilnfmt.trust.status import Item, Status


class Check(Protocol):
    def __call__(
        self, projects: Sequence[Project], only: Filter, /, meanwhile: Meanwhile = ...
    ) -> list[Verdict]: ...


VerdictInputs = Callable[[Project], Iterable[tuple[Artifact, Hashable]]]
"""Each artifact, with all that its verdict is made from."""
_Pairs = Sequence[tuple[Project, Project]]
"""Each project as it was at the base, and as it is."""


def review(
    source: OpenSource,
    selection: Selection,
    base: str | None,
    at_base: Sequence[Project],
    check: Check,
    verdict_inputs: VerdictInputs,
) -> Review:
    """`base` names the ref at which `source` was also opened, and `at_base` are the projects there."""
    pairs = paired_with_base(selection.projects, at_base, source.tree, source.base) if source.base else []
    by_project = [
        [item for item in of_one_project if selection.holds(item.artifact)]
        for of_one_project in _items_by_project(selection, pairs)
    ]
    items = [item for of_one_project in by_project for item in of_one_project]
    affected = _affected(items, pairs, at_base, verdict_inputs) if pairs else None
    verdicts = check(
        selection.projects,
        lambda _, each: selection.holds(each) and (affected is None or id(each) in affected),
        Meanwhile(partial(_look_ahead, by_project), partial(_describe_all, by_project, has_base=bool(pairs))),
    )
    elsewhere = _hand_out(verdicts, items)
    _leave_flows_to_tools(items)
    items = in_reading_order(items)
    given: list[Grant] = []
    prompts: list[ChangedPrompt] = []
    if source.base:
        elsewhere = _caused_by_changes(elsewhere, pairs, check)
        given, prompts = _handed_to_tasks(selection, at_base, verdicts)
    return Review(
        source.name,
        base,
        items,
        elsewhere,
        grants=given,
        prompts=prompts,
        projects=selection.projects,
        warnings=source.warnings,
    )


def _items_by_project(selection: Selection, pairs: _Pairs) -> list[Iterator[ReviewedItem]]:
    """Against the base if there is one, and otherwise against the approvals."""
    if pairs:
        return [_since_base(before, after, selection) for before, after in pairs]
    return [_since_approval(project, selection) for project in selection.projects]


def _affected(
    items: Sequence[ReviewedItem], pairs: _Pairs, at_base: Sequence[Project], verdict_inputs: VerdictInputs
) -> set[int]:
    """The `id()` of all that is shown, that a task is newly given, or whose verdict may have changed."""
    shown = [(item.status.project, item.artifact) for item in items]
    for before, after in with_earlier([after for _, after in pairs], at_base):
        shown += [(after, each) for key in newly_given_keys(before, after) for each in after.with_key(key)]
    found = {id(each) for project, artifact in shown for each in (artifact, project.pin_of(artifact))}
    for before, after in pairs:
        known = {inputs for _, inputs in verdict_inputs(before)}
        found.update(
            id(each) for each, inputs in verdict_inputs(after) if inputs not in known or each.problems
        )
    return found


def _hand_out(verdicts: Sequence[Verdict], items: Sequence[ReviewedItem]) -> list[Verdict]:
    """Give each item its own findings, and its pin's. Returns the verdicts with findings that are left."""
    unclaimed = {id(verdict.artifact): verdict for verdict in verdicts if verdict.findings}
    for item in (each for each in items if each.state != "removed"):
        for part in (item.artifact, item.status.project.pin_of(item.artifact)):
            if verdict := unclaimed.pop(id(part), None):
                item.findings += verdict.findings
    return list(unclaimed.values())


def _look_ahead(by_project: Sequence[Sequence[ReviewedItem]]) -> None:
    """What the checks would otherwise work out for themselves, and the review then again."""
    for items in filter(None, by_project):
        present = [item.artifact for item in items if item.state != "removed"]
        search_ahead(present)
        analyse(items[0].status.project, present, only_kept=True)


def _describe_all(by_project: Sequence[Sequence[ReviewedItem]], *, has_base: bool) -> None:
    for items in filter(None, by_project):
        _describe(items)
        if not has_base:
            _inherit_gains(items)


def _describe(items: Sequence[ReviewedItem]) -> None:
    """Fill in the items of one project."""
    project = items[0].status.project
    capabilities = capabilities_in(project, [item.artifact for item in items if item.state != "removed"])
    for item in items:
        if item.state == "removed":
            continue
        item.describe(capabilities[id(item.artifact)])
        item.urls = _urls_of(project, item.artifact)


def _urls_of(project: Project, artifact: Artifact) -> list[Url]:
    """For a tool that is a part of a file, those in the code that it reaches."""
    linked = linked_code(project)
    if not (linked and artifact.within):
        return urls_in(artifact)
    sources = []
    for source, numbers in linked.lines_reached(artifact):
        lines = lines_of(source.text)
        kept = {number: lines[number - 1] for number in numbers if "://" in lines[number - 1]}
        if kept:
            text = "\n".join(kept.get(number, "") for number in range(1, max(kept) + 1))
            sources.append(source._replace(text=text))
    return urls_in(artifact._replace(sources=tuple(sources)))


def _inherit_gains(items: Sequence[ReviewedItem]) -> None:
    """No approved version of a tool is kept. It is given those gains of changed files that it reaches."""
    gained = {item.artifact.path: item.gains for item in items if not item.artifact.within}
    for item in items:
        if item.artifact.within is None or item.whole.state == "new":
            continue
        reached: set[str] = set()
        for each in (*item.capabilities, *item.facts):
            reached.update(gain for gain in gained.get(each.path, ()) if gain in (each.kind, gain_in(each)))
        item.gains = (*in_order(reached.intersection(item.kinds)), *sorted(reached.difference(item.kinds)))


def _leave_flows_to_tools(items: Sequence[ReviewedItem]) -> None:
    """A server's program keeps its risk and its sentence, but the steps of a flow are listed only once."""
    shown = {
        (flow.path, flow.line, flow.detail) for item in items if item.artifact.within for flow in item.flows
    }
    for item in items:
        if item.kind in REACHED_CODE and shown and not linked_code(item.status.project):
            item.flows = [flow for flow in item.flows if (flow.path, flow.line, flow.detail) not in shown]


def _caused_by_changes(verdicts: list[Verdict], pairs: _Pairs, check: Check) -> list[Verdict]:
    """Of the findings in files that have not changed, those that a change elsewhere has caused."""
    if not verdicts:
        return []
    caused = caused_since(verdicts, [before for before, _ in pairs], check)
    return [verdict for verdict in caused if verdict.findings]


def _handed_to_tasks(
    selection: Selection, at_base: Sequence[Project], verdicts: Sequence[Verdict]
) -> tuple[list[Grant], list[ChangedPrompt]]:
    """For a part of a project: what lies in it, and what gives or names one of its tools."""
    found = {id(verdict.artifact): verdict.findings for verdict in verdicts}

    def misleads(project: Project, artifact: Artifact) -> list[str]:
        # What a server tells the model counts as that server's own.
        return misleading([*found.get(id(artifact), ()), *found.get(id(project.pin_of(artifact)), ())])

    given: list[Grant] = []
    prompts: list[ChangedPrompt] = []
    for before, after in with_earlier(selection.projects, at_base):
        held = [artifact for artifact in after.artifacts if selection.holds(artifact)]
        given += _grants_about(held, selection.scope, grants(before, after, partial(misleads, after)))
        prompts += _prompts_about(held, selection.scope, changed_prompts(before, after))
    return given, prompts


def _grants_about(artifacts: Sequence[Artifact], scope: str, found: Iterable[Grant]) -> Iterator[Grant]:
    keys = {artifact.key for artifact in artifacts}
    for grant in found:
        if is_within(grant.path, scope) or grant.given is None or grant.given.key in keys:
            yield grant


def _prompts_about(
    artifacts: Sequence[Artifact], scope: str, found: Iterable[ChangedPrompt]
) -> Iterator[ChangedPrompt]:
    names = {artifact.function_name for artifact in artifacts}
    for prompt in found:
        if is_within(prompt.path, scope) or prompt.problem or names.intersection(prompt.tools):
            yield prompt


def _since_approval(project: Project, selection: Selection) -> Iterator[ReviewedItem]:
    status = Status(project, FROM_ROOT)
    yield from (ReviewedItem(part, part.state) for part in status.parts)
    # Of a stray, there is nothing to read.
    items = [item for item in status.items if not item.is_stray and selection.holds(item.artifact)]
    prepare_gains(item for item in items if item.state == "changed" or item.replaces)
    for item in items:
        if item.state == "changed" or item.replaces:
            yield ReviewedItem(item, item.state, Change(item).gains, item.diff, item.predecessor)
        elif item.state != "removed":
            yield ReviewedItem(item, item.state)


def _since_base(before: Project, after: Project, selection: Selection) -> Iterator[ReviewedItem]:
    status = Status(after, FROM_ROOT)
    pins = {id(pin.server): pin for pin in changed_pins(before, after)}
    found = changes(before, after, selection.holds)
    listed = {id(change.after) for change in found}
    found += [Difference(pin.server, pin.server) for key, pin in pins.items() if key not in listed]
    for old, new, gained, predecessor in found:
        if new:
            earlier = predecessor.version if predecessor else old and version_of(old)
            diff = [] if new.within else diff_artifact(earlier, new)  # A part's is that of its file.
            item = ReviewedItem(status.item(new), "changed" if old else "new", gained, diff, predecessor)
            if pin := pins.get(id(new)):
                item.changed_pin = pin
                item.diff += pin.diff
            yield item
        elif old:
            gone = Item(status, old, "removed", digest_of(old), None)
            diff = [] if old.within else diff_versions(version_of(old), None)
            yield ReviewedItem(gone, "removed", diff=diff)
