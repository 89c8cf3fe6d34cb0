"""Read what has changed since it was approved, approve it, and withdraw approvals."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from kilnfmt.core.lookup import Selection, find_all
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.approved import open_approved
from kilnfmt.formats.discovery import Where, projects_for
from kilnfmt.jobs.trust.status import Items
from kilnfmt.review.gains import Change, riskiest_first
from kilnfmt.trust import policy
from kilnfmt.trust.elsewhere import new_signers, sources_in
from kilnfmt.trust.signing.signers import Signer, change_signers, checkout_of
from kilnfmt.trust.status import Item, Status, by_project

# Whoever wrote the code could find two versions that share a much shorter prefix.
_DIGITS_TO_APPROVE = 32
_FEWEST_DIGITS = 8

Choose = Callable[[Items[Change]], Iterable[Sequence[Change]]]
"""Given all the changes, the riskiest first, it yields those that are accepted, as they are."""


class UnknownDigest(KilnfmtError):
    """The version that was named is not here."""


class Approval(NamedTuple):
    """What came of asking for approvals."""

    approved: list[Change]
    left: list[Change]
    """What was declined, cannot be read, or has been revoked by a signer."""


class TakenOver(NamedTuple):
    """What came of taking over another checkout's approvals."""

    approved: list[Item]
    left: list[Item]
    signers: list[Signer]
    """Those that are newly accepted here."""
    declined: Sequence[Signer] = ()
    """The other checkout's signers who were not."""


def diff_tools(project: Where = None, *tools: str) -> Items[Change]:
    """What is new, changed or removed among `tools`, or in all the project. The riskiest comes first."""
    statuses, items = named(project, tools, with_reach=True)
    return Items(riskiest_first(item for item in items if item.state != "trusted"), statuses)


def trust_tools(
    project: Where = None,
    *tools: str,
    everything: bool = False,
    digests: Sequence[str] | None = None,
    choose: Choose | None = None,
) -> Approval:
    """Approve `tools`, or `everything`, exactly as they were read; with `digests`, only those versions.

    `choose` is given the changes, and yields lists of those that it accepts. With it, and no `tools`, all
    that is unapproved is offered.
    """
    if not (tools or everything or choose) and digests is None:
        hint = "name some tools or digests, give `choose`, or pass everything=True"
        raise KilnfmtError("nothing was approved", hint)
    statuses, items = wanted(project, tools, digests)
    changes = riskiest_first(item for item in items if item.state != "trusted")
    approval = offer(Items(changes, statuses), choose or _accept_all)
    if approval.approved and not approval.left:
        from kilnfmt.jobs.hooks.alarm import prepare_hooks

        prepare_hooks(status.project.location or "" for status in statuses)
    return approval


def trust_from(
    project: Where, path: str | os.PathLike[str], *, accept_signer: Callable[[Signer], bool] | None = None
) -> TakenOver:
    """Take over the approvals and revocations of the checkout that is, or once was, at `path`.

    `accept_signer` is asked about each of its signers. What has been untrusted or removed here stays so.
    """
    statuses, _ = named(project, ())
    sources = list(sources_in(os.fspath(path), statuses))
    if not sources:
        message = f"this machine holds no approvals of this project from {os.path.abspath(path)}"
        raise KilnfmtError(message, "give the path that another checkout had when you approved them")
    offered = {status: new_signers(status, other) for status, other in sources}
    accepted, declined = _ask_about(chain.from_iterable(offered.values()), accept_signer)
    result = TakenOver([], [], accepted, declined)
    for status, other in sources:
        policy.take_over(status, other)
        if added := [signer for signer in offered[status] if signer in accepted]:
            change_signers(checkout_of(status.project.location or ""), partial(_with, added))
    for before in statuses:
        after = Status(before.project)
        policy.remember(after)
        result.left.extend(after.unapproved)
        result.approved.extend(_newly_approved(before, after))
    return result


def _newly_approved(before: Status, after: Status) -> list[Item]:
    now = [after.item(item.artifact) for item in before.unapproved if not item.is_stray]
    return [item for item in now if not item.needs_approval]


def _ask_about(
    signers: Iterable[Signer], accept: Callable[[Signer], bool] | None
) -> tuple[list[Signer], list[Signer]]:
    """Those who are accepted, and those who are not. Each is asked about once."""
    accepted = []
    declined = []
    for signer in dict.fromkeys(signers):
        if accept and accept(signer):
            accepted.append(signer)
        else:
            declined.append(signer)
    return accepted, declined


def _with(new: list[Signer], old: list[Signer]) -> list[Signer]:
    return list(dict.fromkeys(old + new))


def wanted(
    project: Where, tools: Sequence[str], digests: Sequence[str] | None
) -> tuple[list[Status], list[Item]]:
    """What is to be approved or signed."""
    statuses, items = named(project, tools, archived_too=digests is not None, with_reach=True)
    if digests is None:
        return statuses, items
    prefixes = digest_prefixes([digests] if isinstance(digests, str) else digests)
    found = [item for item in _with_parts(items, statuses) if item.digest.startswith(prefixes)]
    for digest in prefixes:
        matches = [item.whole for item in found if item.digest.startswith(digest)]
        _require_long_enough(digest, matches)
        if not matches:
            message = f"nothing {'of that name ' if tools else ''}here has the digest {digest}"
            hint = "nothing was approved; read what is here now with `kilnfmt diff`"
            raise UnknownDigest(f"{message}: it has changed since, or is from elsewhere", hint)
    meant = {id(item.whole.artifact) for item in found}
    return statuses, [item for item in items if id(item.artifact) in meant]


def _require_long_enough(prefix: str, matches: Sequence[Item]) -> None:
    """A short one may name only what the user has read and approved already."""
    if len(prefix) < _DIGITS_TO_APPROVE and not (matches and all(map(may_sign, matches))):
        message = f"--digest {prefix} is too short to approve by: other code can be made to match it"
        hint = f"name the tool, or give at least {_DIGITS_TO_APPROVE} of the digits that `review` prints"
        raise KilnfmtError(message, hint)


def may_sign(item: Item) -> bool:
    return item.state != "removed" and item.status.approvals.may_sign(item.artifact, item.digest)


def _with_parts(items: Sequence[Item], statuses: Sequence[Status]) -> list[Item]:
    """Those that are present, and the tools that are approved with them."""
    present = {id(item.artifact): item for item in items if item.state != "removed"}
    parts = [part for status in statuses for part in status.parts if id(part.whole.artifact) in present]
    return [*present.values(), *parts]


def offer(changes: Items[Change], choose: Choose) -> Approval:
    """What is accepted is recorded at once, so that an interruption at a later question loses nothing."""
    approved: list[Change] = []
    for accepted in choose(changes):
        for status, shown in by_project(accepted).items():
            policy.accept(status.store, shown)
            approved += (change for change in shown if change.needs_approval and change.can_be_approved)
    done = set(map(id, approved))
    return Approval(approved, [c for c in changes if c.needs_approval and id(c) not in done])


def offer_items(items: Sequence[Item], choose: Choose) -> Approval:
    """Offer items that have been read already. No file is read again."""
    return offer(Items(riskiest_first(items), by_project(items)), choose)


def _accept_all(changes: Sequence[Change]) -> Iterator[Sequence[Change]]:
    yield changes


def untrust_tools(project: Where = None, *tools: str, everything: bool = False) -> Items[Item]:
    """Withdraw the approval of every version of `tools`, or of `everything`. Gives what had one."""
    if everything == bool(tools):
        raise KilnfmtError("nothing was withdrawn", "name some tools or ask for everything, but not both")
    statuses, items = named(project, tools)
    withdrawn = Items[Item]((), statuses)
    # A path inside a project stands for what lies there alone.
    everything = everything and len(items) == sum(len(status.items) for status in statuses)
    for status in statuses:
        withdrawn += policy.withdraw(
            status, [item for item in items if item.status is status], everything=everything
        )
    withdrawn.still_signed = [item for item in items if item.approved_by]
    return withdrawn


def named(
    project: Where, tools: Sequence[str], *, archived_too: bool = False, with_reach: bool = False
) -> tuple[list[Status], list[Item]]:
    """The items that TOOL arguments name, each tool with its tests. No argument names them all.

    A tool that is only a part of a file names that file, and `with_reach` all the code that it can run.
    """
    if project is None and tools:
        selection = Selection(projects_for(None, tools, open_approved))
    else:
        selection = open_approved(project)
    statuses = policy.statuses_of(selection.projects)
    items = [item for status in statuses for item in status.items]
    if not tools:
        return statuses, [item for item in items if selection.holds(item.artifact)]
    chosen: set[int] = set()
    for tool in tools:
        chosen.update(map(id, _named_by(tool, selection, items, archived_too)))
    for each in selection.projects:
        chosen.update(map(id, _approved_for_parts(each, chosen, with_reach)))
    return statuses, [item for item in items if id(item.artifact) in chosen]


def _approved_for_parts(project: Project, chosen: set[int], with_reach: bool) -> list[Artifact]:
    """`chosen` has the `id()` of each artifact that was named."""
    parts = [artifact for artifact in project.artifacts if artifact.within and id(artifact) in chosen]
    return [project.approved_as(artifact)[1] for artifact in (project.reach(parts) if with_reach else parts)]


def _named_by(tool: str, selection: Selection, items: Sequence[Item], archived_too: bool) -> list[Artifact]:
    """A removed item is named only if nothing present is. A stray one is named in any case."""
    gone = [item for item in items if _is_gone_and_named(item, tool)]
    try:
        present = find_all(selection.projects, tool, archived_too=archived_too)
    except KilnfmtError:
        if not gone:
            raise
        return [item.artifact for item in gone]
    return [artifact for _, artifact in present] + [item.artifact for item in gone if item.is_stray]


def _is_gone_and_named(item: Item, tool: str) -> bool:
    return (item.is_stray or item.state == "removed") and (
        tool in (item.id, item.name) or os.path.normpath(tool) == os.path.normpath(item.path)
    )


def digest_prefixes(digests: Iterable[str]) -> tuple[str, ...]:
    prefixes = tuple(digest.lower().removeprefix("sha256:") for digest in digests)
    if not all(re.fullmatch(f"[0-9a-f]{{{_FEWEST_DIGITS},64}}", digest) for digest in prefixes):
        hint = f"give at least {_DIGITS_TO_APPROVE} of its 64 hex digits, or {_FEWEST_DIGITS} to revoke"
        raise KilnfmtError("--digest needs a digest", hint)
    return prefixes
