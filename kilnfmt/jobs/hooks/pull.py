"""Read what a pull would bring before it arrives, and approve just that."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from kilnfmt.check.rulebook import RuleBook
from kilnfmt.check.settings import UNDER_REVIEW
from kilnfmt.core.finding import Finding
from kilnfmt.core.lookup import everything
from kilnfmt.core.model import REACHED_CODE, Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.approved import all_projects
from kilnfmt.formats.registry import FORMATS
from kilnfmt.jobs.hooks.arriving import Replacement, check_arriving, replacements
from kilnfmt.jobs.hooks.clean_states import PULL_RUNNING
from kilnfmt.jobs.stubs import keep_stubs_current
from kilnfmt.review.changes import ChangedPin, ChangedPrompt, changed_pins, changed_prompts, with_earlier
from kilnfmt.review.gains import MISLEADING, Change, riskiest_first
from kilnfmt.review.grants import Grant, grants
from kilnfmt.trees import repository, upstream
from kilnfmt.trees.git import GitError, checkout_root
from kilnfmt.trees.objects import commit_tree
from kilnfmt.trust import policy
from kilnfmt.trust.digest import digest_of
from kilnfmt.trust.status import Item, Status, by_project
from kilnfmt.trust.store import Store


class Incoming(NamedTuple):
    """What a pull would bring. No file has changed yet."""

    fetched: upstream.Fetched
    changes: Sequence[Change]
    """What the incoming commits add or change, some of which may have been approved before."""
    removed: Sequence[tuple[Project, Artifact]]
    troubles: Sequence[KilnfmtError]
    grants: Sequence[Grant] = ()
    """Each tool that a task is newly given. Like the prompts, these are read but not approved."""
    prompts: Sequence[ChangedPrompt] = ()
    """The new and changed prompts and skills that name a tool."""
    pins: Sequence[tuple[Change, ChangedPin]] = ()
    """Each server whose pin is new, changed or removed. That too is only read."""
    findings: Sequence[Finding] = ()
    """What `check` finds in all that the commits affect, whatever their configuration and comments say."""
    replacements: Sequence[Replacement] = ()
    """What `replace_tool` can do once the pull is done."""


class Pull(NamedTuple):
    """How a pull ended."""

    upstream: str
    state: Literal["up to date", "declined", "pulled", "stopped"]
    """Git stops on a conflict, for instance."""
    approved: int = 0


def pull_changes(
    path: str | os.PathLike[str] = ".",
    *,
    confirm: Callable[[Incoming], bool],
    choose: Callable[[Incoming], Iterable[Sequence[Change]]] | None = None,
    at_terminal: bool = False,
    edit: bool = False,
) -> Pull:
    """Fetch, show `confirm` what would change, and if it agrees, pull that commit and approve what it saw.

    `choose` comes first, and yields the changes to approve. Each is at once, and then no others are.
    Only `at_terminal` may git print, or with `edit` open an editor on a merge's message.
    """
    fetched = upstream.fetch(checkout_root(os.fspath(path)))
    if not fetched.is_news:
        return Pull(fetched.upstream, "up to date")
    incoming = read_incoming(fetched)
    chosen: list[Change] = []
    for accepted in choose(incoming) if choose else ():
        # Until its files are here, an approved item must not be reported as removed.
        _approve([change for change in accepted if not change.is_stray], has_arrived=False)
        chosen += accepted
    if not confirm(incoming):
        return Pull(fetched.upstream, "declined", sum(not change.is_stray for change in chosen))
    if choose:
        incoming = incoming._replace(
            changes=[*chosen, *(c for c in incoming.changes if not c.needs_approval)]
        )
    return accept(incoming, edit=edit, at_terminal=at_terminal)


def read_incoming(fetched: upstream.Fetched) -> Incoming:
    theirs = commit_tree(fetched.root, fetched.commit, fetch_missing=True)
    unfetched = set(theirs.mount_submodules().items())
    before: list[Project] = []
    if fetched.base:
        base = commit_tree(fetched.root, fetched.base, fetch_missing=True)
        unfetched -= set(base.mount_submodules().items())
        before = all_projects(base).projects
    after = all_projects(theirs).projects
    statuses = [Status(project) for project in after]
    search = _Search(statuses)
    changes = riskiest_first(
        search.change(item.status.project, item.artifact) for item in _new_or_changed(before, statuses)
    )
    troubles = [_unfetched_submodule(path) for path, _ in sorted(unfetched)]
    for status in statuses:
        troubles += status.troubles
    given: list[Grant] = []
    prompts: list[ChangedPrompt] = []
    pins: list[tuple[Change, ChangedPin]] = []
    for earlier, project in with_earlier(after, before):
        given += grants(earlier, project, partial(search.misleads, project))
        prompts += changed_prompts(earlier, project)
        pins += [(search.change(project, pin.server), pin) for pin in changed_pins(earlier, project)]
    removed = _removed(before, after, changes)
    findings = check_arriving(before, after)
    known = {_identity(project, artifact) for project, artifact in everything(before)}
    edits = list(replacements([c for c in changes if _identity(c.status.project, c.artifact) not in known]))
    return Incoming(
        fetched, changes, removed, troubles + search.troubles, given, prompts, pins, findings, edits
    )


def _new_or_changed(before: Sequence[Project], statuses: Sequence[Status]) -> Iterator[Item]:
    versions = {
        (_identity(project, artifact), digest_of(artifact)) for project, artifact in everything(before)
    }
    identities = {identity for identity, _ in versions}
    for status in statuses:
        for item in status.items:
            identity = _identity(status.project, item.artifact)
            if item.state == "removed" or (identity, item.digest) in versions:
                continue
            # What only this checkout has, and has not pushed, is missing from their files too.
            if not item.is_stray or identity in identities:
                yield item


def _removed(
    before: Sequence[Project], after: Sequence[Project], changes: Sequence[Change]
) -> list[tuple[Project, Artifact]]:
    staying = {_identity(project, artifact) for project, artifact in everything(after)}
    staying |= {_identity(change.status.project, change.artifact) for change in changes}
    # What has lost its id, or can no longer be read, is still there.
    unidentified = {artifact.path for _, artifact in everything(after) if artifact.id is None}
    return [
        (project, artifact)
        for project, artifact in everything(before)
        if _identity(project, artifact) not in staying
        and artifact.path not in unidentified
        and artifact.key not in project.deferred
    ]


def _unfetched_submodule(path: str) -> KilnfmtError:
    hint = "once it is checked out, `kilnfmt trust` shows what it holds"
    return KilnfmtError(f"what changes in the submodule {path} cannot be shown yet", hint)


class _Search:
    """Looks for what misleads by the rules that a review uses, but only in what will be shown."""

    def __init__(self, statuses: Sequence[Status]) -> None:
        self._find = partial(RuleBook(FORMATS).findings_alone, names=MISLEADING, settings=UNDER_REVIEW)
        self._statuses = {id(status.project): status for status in statuses}
        self._changes: dict[int, Change] = {}
        self.troubles: list[KilnfmtError] = []

    def change(self, project: Project, artifact: Artifact) -> Change:
        if id(artifact) not in self._changes:
            change = self._changes[id(artifact)] = Change(self._statuses[id(project)].item(artifact))
            if artifact.kind in REACHED_CODE:
                return change
            for part in filter(None, (artifact, project.pin_of(artifact))):
                try:
                    change.findings += self._find(project, part)
                except KilnfmtError as error:
                    self.troubles.append(error)
        return self._changes[id(artifact)]

    def misleads(self, project: Project, artifact: Artifact) -> list[str]:
        return self.change(project, artifact).misleads


def accept(incoming: Incoming, *, edit: bool, at_terminal: bool = True) -> Pull:
    """Integrate the commit that was read, and approve what was shown of it unless it is in conflict."""
    root = incoming.fetched.root
    env = {PULL_RUNNING: os.path.realpath(root)}
    is_done, said = upstream.integrate(incoming.fetched, edit=edit, at_terminal=at_terminal, env=env)
    if not is_done and not repository.is_unfinished(root):
        raise GitError("git did not pull, so no file has changed", said or "git gives the reason above")
    conflicted = repository.conflicted_paths(root)
    arrived = [change for change in incoming.changes if conflicted.isdisjoint(change.artifact.files)]
    approved = _approve(arrived, has_arrived=True)
    if conflicted or not is_done:
        return Pull(incoming.fetched.upstream, "stopped", approved)
    keep_stubs_current(root, *{change.status.project.location for change in arrived})
    return Pull(incoming.fetched.upstream, "pulled", approved)


def _approve(shown: Sequence[Change], *, has_arrived: bool) -> int:
    """Gives how many were approved."""
    count = 0
    for status, changes in by_project(shown).items():
        pending = [change for change in changes if change.needs_approval and change.can_be_approved]
        # The store is found anew: the pull may have turned a link into the project's real folder.
        project = status.project
        store = Store(Project(project.format, project.tree, project.root, ()))
        policy.accept(store, pending)
        if has_arrived:
            policy.confirm(store, [change.artifact for change in changes if not change.needs_approval])
        else:
            policy.dismiss(store, [change.artifact for change in pending if change.state == "new"])
        count += len(pending)
    return count


def _identity(project: Project, artifact: Artifact) -> tuple[str, str, str]:
    return project.format.name, project.root, artifact.key
