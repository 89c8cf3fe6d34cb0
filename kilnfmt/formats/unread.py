"""Find what looks as if it can run, and is part of no item. An all-clear does not cover that."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from kilnfmt.core import unread
from kilnfmt.core.lookup import Selection
from kilnfmt.core.model import REACHED_CODE, SERVER
from kilnfmt.core.unread import NotRead, telling_first
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.runnable import reason_by_content, reason_by_name, suffix_of
from kilnfmt.formats.walking import Listing
from kilnfmt.trees.base import Missing, TooLarge, Tree, Unreadable, is_within, join, parent
from kilnfmt.trees.checkouts import checkout_around

# Files of each sort whose name says nothing are opened, the shallowest first, up to these bounds.
_MOST_OPENED, _MOST_OPENED_BYTES = 2_000, 8 * 1024 * 1024


def not_read(tree: Tree, selection: Selection) -> list[NotRead]:
    """The most telling first."""
    listing = Listing(tree, selection.projects, selection.scope)
    found = [NotRead(path, unread.PACKAGES) for path in listing.package_folders]
    found += (NotRead(path, unread.LINKED) for path in listing.links_to_folders)
    found += (NotRead(path, unread.UNLISTED) for path in listing.unlisted_folders)
    found += _runnable_among(tree, listing.files, selection)
    # The scope may itself be a submodule, or lie in one.
    if listing.may_have_submodules or selection.scope:
        scope = selection.scope
        gaps = [g for g in submodule_gaps(tree) if is_within(g.path, scope) or is_within(scope, g.path)]
        paths = {gap.path for gap in gaps}
        found = gaps + [file for file in found if file.path not in paths]
    return sorted(found, key=telling_first)


def rest_of_checkout(tree: Tree, selection: Selection) -> list[NotRead]:
    """For a subfolder whose items start programs or import modules. Not all of that can be followed."""
    root = os.path.realpath(tree.root) if tree.root else None
    top = root and checkout_around(root)
    if not top or top == root:
        return []
    kinds = {artifact.kind for project in selection.projects for artifact in project.artifacts}
    if kinds.isdisjoint((SERVER, *REACHED_CODE)):
        return []
    return [NotRead(os.path.relpath(top, root).replace(os.sep, "/"), unread.REST)]


def submodule_gaps(tree: Tree) -> Iterator[NotRead]:
    from kilnfmt.trees.submodules import submodules_of

    for submodule in submodules_of(tree):
        if submodule.checked_out is None:
            yield NotRead(submodule.path, unread.UNFETCHED)
        elif submodule.checked_out != submodule.recorded:
            yield NotRead(submodule.path, unread.STALE)


def without_ignored(tree: Tree, files: Sequence[NotRead]) -> list[NotRead]:
    """Leave out what git ignores and does not track, since no pull has brought that."""
    if not files or tree.root is None or checkout_around(tree.root) is None:
        return list(files)
    from kilnfmt.trees.ignored import ignored_in_folder

    try:
        ignored = ignored_in_folder(tree.root, [file.path for file in files])
    except (KilnfmtError, OSError):
        return list(files)  # Naming too much hides nothing.
    return [file for file in files if file.path not in ignored]


def _runnable_among(tree: Tree, paths: Sequence[str], selection: Selection) -> Iterator[NotRead]:
    # A host's own skills are prompts, which a review reads.
    own_skills = {join(p.root, "skills") for p in selection.projects if "skills" in p.format.folders}
    # Each .gitignore is among these, and so a kept answer ends when one changes.
    doubtful: dict[str, list[str]] = {"json": [], "": []}
    for path in paths:
        reason = reason_by_name(path)
        if reason == unread.SKILL and parent(parent(path)) in own_skills:
            continue
        if reason:
            yield NotRead(path, reason)
        elif suffix_of(path) in doubtful:
            doubtful[suffix_of(path)].append(path)
    for of_one_sort in doubtful.values():
        yield from _runnable_by_content(tree, of_one_sort[:_MOST_OPENED])


def _runnable_by_content(tree: Tree, paths: list[str]) -> Iterator[NotRead]:
    tree.prefetch(paths)
    room = _MOST_OPENED_BYTES
    for path in paths:
        try:
            data = tree.read(path)
        except Missing:
            continue
        except Unreadable as error:
            data = error.start
            # It may be a workflow. One that is only large has been searched already.
            if suffix_of(path) == "json" and not isinstance(error, TooLarge):
                yield NotRead(path, unread.UNOPENED)
        if reason := reason_by_content(path, data):
            yield NotRead(path, reason)
        room -= len(data)
        if room < 0:
            return
