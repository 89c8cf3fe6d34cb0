"""Review a source. It has no say in the result: none of its configuration or suppressions is read."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from kilnfmt.core.finding import Verdict, caused_since
from kilnfmt.core.lookup import Filter, Selection
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.review.capabilities import capabilities_in
from kilnfmt.review.changes import (
    ChangedPrompt,
    Difference,
    changed_pins,
    changed_prompts,
    changes,
    paired_with_base,
    with_earlier,
)
from kilnfmt.review.endpoints import urls_in
from kilnfmt.review.gains import Change, misleading
from kilnfmt.review.grants import Grant, grants
from kilnfmt.review.model import FROM_ROOT, Review, ReviewedItem, reading_order
from kilnfmt.trees.base import is_within
from kilnfmt.trees.sources import OpenSource
from kilnfmt.trust.diff import diff_artifact, diff_versions
from kilnfmt.trust.digest import digest_of, version_of
from kilnfmt.trust.status import Item, Status

Check = Callable[[Sequence[Project], Filter], list[Verdict]]


def review(
    source: OpenSource, selection: Selection, base: str | None, at_base: Sequence[Project], check: Check
) -> Review:
    """`base` names the ref at which `source` was also opened, and `at_base` are the projects there."""
    verdicts = check(selection.projects, lambda _, artifact: selection.holds(artifact))
    unclaimed = {id(verdict.artifact): verdict for verdict in verdicts if verdict.findings}
    pairs = paired_with_base(selection.projects, at_base, source.tree, source.base) if source.base else []
    if source.base:
        listed = [_since_base(before, after) for before, after in pairs]
    else:
        listed = [_since_approval(project) for project in selection.projects]
    items = []
    for group in listed:
        chosen = [item for item in group if selection.holds(item.artifact)]
        capabilities = capabilities_in(chosen[0].status.project) if chosen else {}
        for item in chosen:
            if item.state != "removed":
                parts = (item.artifact, item.status.project.pin_of(item.artifact))
                own = filter(None, (unclaimed.pop(id(part), None) for part in parts))
                item.findings = [finding for verdict in own for finding in verdict.findings]
                item.describe(capabilities[id(item.artifact)])
                item.urls = urls_in(item.artifact)
        items += chosen
    elsewhere = list(unclaimed.values())
    if source.base and elsewhere:
        # Of the findings in files that have not changed, those that a change elsewhere has caused.
        elsewhere = [v for v in caused_since(elsewhere, [before for before, _ in pairs], check) if v.findings]
    given, prompts = _handed_to_tasks(selection, at_base, verdicts) if source.base else ([], [])
    items.sort(key=reading_order)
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


def _handed_to_tasks(
    selection: Selection, at_base: Sequence[Project], verdicts: Sequence[Verdict]
) -> tuple[list[Grant], list[ChangedPrompt]]:
    """For a part of a project: what lies in it, and what gives or names one of its tools."""
    found = {id(verdict.artifact): verdict.findings for verdict in verdicts}

    def misleads(project: Project, artifact: Artifact) -> list[str]:
        # What a server tells the model counts as that server's own.
        return misleading([*found.get(id(artifact), ()), *found.get(id(project.pin_of(artifact)), ())])

    given, prompts = [], []
    for before, after in with_earlier(selection.projects, at_base):
        held = [artifact for artifact in after.artifacts if selection.holds(artifact)]
        keys, names = {artifact.key for artifact in held}, {artifact.function_name for artifact in held}
        for grant in grants(before, after, partial(misleads, after)):
            if is_within(grant.path, selection.scope) or grant.given is None or grant.given.key in keys:
                given.append(grant)
        for prompt in changed_prompts(before, after):
            if is_within(prompt.path, selection.scope) or prompt.problem or names.intersection(prompt.tools):
                prompts.append(prompt)
    return given, prompts


def _since_approval(project: Project) -> Iterator[ReviewedItem]:
    for item in Status(project, FROM_ROOT).items:
        if item.is_stray:
            continue  # There is nothing of it to read.
        if item.state == "changed" or item.replaces:
            yield ReviewedItem(item, item.state, Change(item).gains, item.diff, item.predecessor)
        elif item.state != "removed":
            yield ReviewedItem(item, item.state)


def _since_base(before: Project, after: Project) -> Iterator[ReviewedItem]:
    status = Status(after, FROM_ROOT)
    pins = {id(pin.server): pin for pin in changed_pins(before, after)}
    found = list(changes(before, after))
    listed = {id(change.after) for change in found}
    found += [Difference(pin.server, pin.server) for key, pin in pins.items() if key not in listed]
    for old, new, gained, predecessor in found:
        if new:
            diff = diff_artifact(predecessor.version if predecessor else old and version_of(old), new)
            item = ReviewedItem(status.item(new), "changed" if old else "new", gained, diff, predecessor)
            item.changed_pin = pins.get(id(new))
            item.diff += item.changed_pin.diff if item.changed_pin else ()
            yield item
        elif old:
            gone = Item(status, old, "removed", digest_of(old), None)
            yield ReviewedItem(gone, "removed", diff=diff_versions(version_of(old), None))
