"""Review a source. It has no say in the result: none of its configuration or suppressions is read."""

from collections.abc import Callable, Iterator, Sequence

from kilnfmt.core.finding import Finding, Verdict
from kilnfmt.core.lookup import Filter, Selection
from kilnfmt.core.project import Project
from kilnfmt.review.capabilities import capabilities_in
from kilnfmt.review.changes import changes, paired_with_base
from kilnfmt.review.gains import gains
from kilnfmt.review.model import Item, Review, reading_order
from kilnfmt.review.urls import urls_in
from kilnfmt.trees.sources import OpenSource
from kilnfmt.trust.diff import diff_artifact, diff_entry, diff_versions
from kilnfmt.trust.digest import digest_of, version_of
from kilnfmt.trust.status import Entry, Status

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
        chosen = [item for item in group if selection.holds(item.entry.artifact)]
        capabilities = capabilities_in(chosen[0].status.project) if chosen else {}
        for item in chosen:
            if item.state != "removed":
                artifact = item.entry.artifact
                verdict = unclaimed.pop(id(artifact), None)
                findings = verdict.findings if verdict else []
                item = item._replace(
                    findings=findings, capabilities=capabilities[id(artifact)], urls=urls_in(artifact)
                )
            items.append(item)
    elsewhere = list(unclaimed.values())
    if source.base and elsewhere:
        elsewhere = _not_at_base(elsewhere, [before for before, _ in pairs], check)
    return Review(source.name, base, sorted(items, key=reading_order), elsewhere)


def _since_approval(project: Project) -> Iterator[Item]:
    status = Status(project)
    for entry in status.entries:
        if entry.state == "changed":
            yield Item(status, entry, entry.state, gains=gains(status, entry), diff=diff_entry(status, entry))
        elif entry.state != "removed":
            yield Item(status, entry, entry.state)


def _since_base(before: Project, after: Project) -> Iterator[Item]:
    status = Status(after)
    for old, new, gained in changes(before, after):
        if new:
            diff = diff_artifact(old and version_of(old), new)
            yield Item(status, status.entry(new), "changed" if old else "new", gains=gained, diff=diff)
        elif old:
            entry = Entry(old, "removed", digest_of(old), None)
            yield Item(status, entry, "removed", diff=diff_versions(version_of(old), None))


def _not_at_base(verdicts: Sequence[Verdict], earlier: Sequence[Project], check: Check) -> list[Verdict]:
    """Of the findings in files that have not changed, those that a change elsewhere has caused."""
    keys = {verdict.artifact.key for verdict in verdicts}
    before = check(earlier, lambda _, artifact: artifact.key in keys)
    known = {_identity(verdict, finding) for verdict in before for finding in verdict.findings}
    caused = [v._replace(findings=[f for f in v.findings if _identity(v, f) not in known]) for v in verdicts]
    return [verdict for verdict in caused if verdict.findings]


def _identity(verdict: Verdict, finding: Finding) -> tuple[str, ...]:
    return verdict.project.root, verdict.artifact.key, finding.rule, finding.message
