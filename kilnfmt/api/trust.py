"""Read what has changed since it was approved, approve it, and withdraw approvals."""

import os
import re
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from kilnfmt.api.status import Items
from kilnfmt.core.lookup import Selection, find_all
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.approved import open_approved
from kilnfmt.formats.discovery import Where, projects_for
from kilnfmt.review.gains import Change
from kilnfmt.trust.policy import accept, withdraw
from kilnfmt.trust.status import Item, Status

# Whoever wrote the code could find two versions that share a much shorter prefix.
_SHORTEST_DIGEST = 32


class UnknownDigest(KilnfmtError):
    """The version that was to be approved is not here."""


class Approval(NamedTuple):
    """What came of asking for approvals."""

    approved: list[Change]
    left: list[Change]
    """What was declined, or cannot be read."""


def diff_tools(project: Where = None, *tools: str) -> Items[Change]:
    """What is new, changed or removed among `tools`, or in all the project."""
    statuses, items = _named(project, tools)
    return Items((Change(item) for item in items if item.state != "trusted"), statuses)


def trust_tools(
    project: Where = None,
    *tools: str,
    digests: Sequence[str] | None = None,
    confirm: Callable[[Items[Change]], bool] | None = None,
    one_by_one: bool = False,
) -> Approval:
    """Approve `tools`, or all, exactly as they were read; with `digests`, only those versions.

    `confirm` is shown each project's changes, or each change, and declines them by returning False.
    What is accepted is recorded at once, so that an interruption at a later question loses nothing.
    """
    _, items = _named(project, tools, archived_too=digests is not None)
    if digests is not None:
        items = _with_digests(items, [digests] if isinstance(digests, str) else digests, bool(tools))
    changes = [Change(item) for item in items if item.state != "trusted"]
    result = Approval([], [])
    for _, group in groupby(changes, lambda c: (c.status, id(c) if one_by_one and c.needs_approval else 0)):
        shown = list(group)
        status, pending = shown[0].status, [change for change in shown if change.needs_approval]
        if confirm and not confirm(Items(shown, [status])):
            result.left.extend(pending)
            continue
        readable = [change for change in pending if not change.problems]
        accept(status.store, shown)
        result.approved.extend(readable)
        result.left.extend(change for change in pending if change.problems)
    return result


def untrust_tools(project: Where = None, *tools: str, everything: bool = False) -> Items[Item]:
    """Withdraw the approval of every version of `tools`, or of `everything`. Gives what had one."""
    if everything == bool(tools):
        raise KilnfmtError("nothing was withdrawn", "name some tools or ask for everything, but not both")
    statuses, items = _named(project, tools)
    withdrawn = Items[Item]((), statuses)
    # A path inside a project stands for what lies there alone.
    everything = everything and len(items) == sum(len(status.items) for status in statuses)
    for status in statuses:
        withdrawn += withdraw(
            status, [item for item in items if item.status is status], everything=everything
        )
    return withdrawn


def _named(
    project: Where, tools: Sequence[str], *, archived_too: bool = True
) -> tuple[list[Status], list[Item]]:
    """The items that TOOL arguments name, each tool with its tests. No argument names them all.

    Without `archived_too`, a function name that a live tool has does not name its archived copies.
    """
    selection = (
        Selection(projects_for(None, tools, open_approved)) if project is None else open_approved(project)
    )
    statuses = list(map(Status, selection.projects))
    items = [item for status in statuses for item in status.items]
    if not tools:
        return statuses, [item for item in items if selection.holds(item.artifact)]
    chosen = set()
    for tool in tools:
        try:
            found = [artifact for _, artifact in find_all(selection.projects, tool)]
        except KilnfmtError:
            found = []
            if not any(_is_gone_and_named(item, tool) for item in items):
                raise
        found += [
            item.artifact for item in items if (item.is_stray or not found) and _is_gone_and_named(item, tool)
        ]
        live = [artifact for artifact in found if not (artifact.archived and artifact.function_name == tool)]
        chosen |= set(map(id, found if archived_too else live or found))
    return statuses, [item for item in items if id(item.artifact) in chosen]


def _is_gone_and_named(item: Item, tool: str) -> bool:
    return (item.is_stray or item.state == "removed") and (
        tool in (item.id, item.name) or os.path.normpath(tool) == os.path.normpath(item.path)
    )


def _with_digests(items: Sequence[Item], digests: Sequence[str], is_named: bool) -> list[Item]:
    wanted = tuple(digest.lower().removeprefix("sha256:") for digest in digests)
    if not all(re.fullmatch(f"[0-9a-f]{{{_SHORTEST_DIGEST},64}}", digest) for digest in wanted):
        raise KilnfmtError(
            "--digest needs a digest", f"give at least {_SHORTEST_DIGEST} of its 64 hex digits"
        )
    found = [item for item in items if item.digest.startswith(wanted) and item.state != "removed"]
    for digest in wanted:
        if not any(item.digest.startswith(digest) for item in found):
            message = f"nothing {'of that name ' if is_named else ''}here has the digest {digest}"
            hint = "nothing was approved; read what is here now with `kilnfmt diff`"
            raise UnknownDigest(f"{message}: it has changed since, or is from elsewhere", hint)
    return found
