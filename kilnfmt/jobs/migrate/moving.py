"""Decide what a move may take out of the source."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.core.links import entry_of, holder
from kilnfmt.core.paths import Paths
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.read.references import Referrers, describe
from kilnfmt.formats.kiln.write.writing import links_through
from kilnfmt.jobs.migrate.copies import Copy
from kilnfmt.jobs.migrate.gathering import needs
from kilnfmt.jobs.migrate.notes import stranded
from kilnfmt.jobs.migrate.record import lf
from kilnfmt.jobs.migrate.results import Note


class Removal(NamedTuple):
    leaving: list[Copy]
    shared: list[Note]
    kept: list[Note]


def removal(planned: Sequence[Copy], source: Project, dest: Project) -> Removal:
    referrers = Referrers(source)
    leaving = {copy.original.artifact.path: copy for copy in planned}
    failed = {copy.original.artifact.key for copy in planned if copy.failures}
    staying: list[tuple[Copy, Note]] = []
    for copy in planned:
        artifact = copy.original.artifact
        if users := [user for user in referrers.of(artifact) if user.path not in leaving]:
            hint = "take it out of those first, or move them too if they are tools"
            staying.append((copy, Note(f"it is still used by {describe(users)}", hint)))
        elif (
            not _is_whole(copy)
            or failed.intersection(artifact.calls)
            or any(stranded(artifact, source, dest))
        ):
            hint = (
                f"once the copy is whole, run `kilnfmt remove {artifact.id or artifact.function_name}` there"
            )
            staying.append((copy, Note("its copy is not complete", hint)))

    root = source.location or ""
    by_folder = {entry_of(os.path.join(root, copy.original.artifact.folder or "")): copy for copy in planned}
    linked_from: dict[int, list[Copy]] = {}
    for link in links_through(root, by_folder, dest.location or ""):
        target = by_folder.get(link.folder)
        if target and (owner := holder(link.path, by_folder)):
            linked_from.setdefault(id(by_folder[owner]), []).append(target)
        elif target:
            message = f"the link {Paths(root)(link.path)} leads into its folder"
            staying.append((target, Note(message, "replace that with a copy of the file, or remove it")))

    def held_back(stay: tuple[Copy, Note]) -> Iterator[tuple[Copy, Note]]:
        user = stay[0].original.artifact
        why = Note(f"it is still used by {describe([user])}", "move that first")
        called = (leaving[callee.path] for callee in needs(source, user) if callee.path in leaving)
        return ((copy, why) for copy in (*called, *linked_from.get(id(stay[0]), ())))

    staying = list(walk(staying, held_back, lambda stay: id(stay[0])))
    for copy, _ in staying:
        del leaving[copy.original.artifact.path]
    notes = [
        (d.step.is_chosen, why._replace(message=f"{d.step.name} stays in the source: {why.message}"))
        for d, why in staying
    ]
    return Removal(
        list(leaving.values()),
        [note for is_chosen, note in notes if not is_chosen],
        [note for is_chosen, note in notes if is_chosen],
    )


def _is_whole(copy: Copy) -> bool:
    """Line ends mean nothing in code, but may in data, whose only other copy a move would delete."""
    if copy.notes or copy.failures or copy.conflicts or copy.kept:
        return False
    for name, content in copy.sent.items():
        held = copy.afterwards(name)
        is_same = lf(held or b"") == lf(content) if name.endswith(".py") else held == content
        if not is_same and name != copy.metadata_file:
            return False
    return True
