"""Carry out a migration's plan."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kilnfmt.core.graph import postorder
from kilnfmt.core.paths import state_folder
from kilnfmt.core.project import Project
from kilnfmt.core.transaction import Stamp
from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.writing import changing, stored_folders, update_files
from kilnfmt.migrate import origins
from kilnfmt.migrate.planning import PlannedCopy
from kilnfmt.migrate.values import Migration
from kilnfmt.trees.base import basename, join
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trust.policy import carry_to_copies, grant
from kilnfmt.trust.status import Status
from kilnfmt.trust.store import Store


class Plan(NamedTuple):
    migration: Migration
    copies: Sequence[PlannedCopy]
    leaving: Sequence[PlannedCopy]
    source: Project
    """As it is on disk, without the renames."""
    dest: Project
    folders: set[str]
    """The destination's `stored_folders`, from before it was read."""


def write_copies(plan: Plan, *, carries_approval: bool = True) -> Migration:
    root, dest = plan.migration.dest, plan.dest
    with changing(root) as change:
        # Otherwise an id that was free when the plan was made might now be used twice.
        if stored_folders(root) != plan.folders:
            raise KilnfmtError(f"tools came or went in {dest.location} meanwhile", "run the command again")
        for original, step, _, replaces, *_, removed in _callees_first(plan.copies):
            if step.action == "add":
                change.add(step.folder, step.files, original.executable)
            else:
                change.expect(replaces)
                change.remove([join(step.folder, name) for name in removed])
                update_files(
                    change,
                    join(step.folder, basename(original.artifact.path)),
                    step.files,
                    original.executable,
                )
        # Last, since a record that ran ahead of the files would make them look like the destination's own.
        before = origins.read_origins(root)
        recorded = {key: origin for key, origin in before.items() if dest.with_key(key) or dest.unidentified}
        recorded |= {f"{copy.step.kind}:{copy.step.id}": copy.origin for copy in plan.copies}
        if plan.copies and recorded != before:
            change.write(origins.FILE, origins.serialised(recorded))
        written = {
            join(c.step.folder, name): data for c in plan.copies for name, data in c.step.files.items()
        }
        lost = {*written, *(join(c.step.folder, name) for c in plan.copies for name in c.removed)}
        backup = _back_up(
            {path: data for c in plan.copies for path, data in c.replaces.items() if path in lost}
        )
        after = read_kiln(OverlayTree(dest.tree, written)) if written else dest
        if carries_approval:
            unapproved = carry_to_copies(plan.source, after, {copy.step.folder for copy in plan.copies})
        else:
            changed = {copy.step.folder for copy in plan.copies if copy.step.files}
            unapproved = sum(item.artifact.folder in changed for item in Status(after).unapproved)
    return plan.migration._replace(is_done=True, unapproved=unapproved, backup=backup)


def remove_originals(plan: Plan, stamps: Mapping[str, Stamp]) -> None:
    """`stamps` are of the source's folders, from before they were read."""
    folders = dict.fromkeys(
        copy.original.artifact.folder or "" for copy in _callees_first(plan.leaving)[::-1]
    )
    if folders:
        with changing(plan.source.location or "") as change:
            change.remove(folders, stamps)
            grant(
                Store(plan.source), [], seen_removed=[a for a in plan.source.artifacts if a.folder in folders]
            )


def _callees_first(copies: Sequence[PlannedCopy]) -> list[PlannedCopy]:
    """Outside a cycle, no tool then appears before what it calls."""
    by_key = {copy.original.artifact.key: copy for copy in copies}
    return list(postorder(copies, lambda copy: filter(None, map(by_key.get, copy.original.artifact.calls))))


def _back_up(files: Mapping[str, bytes]) -> Path | None:
    """Outside the project, where no host loads the copies and no commit takes them."""
    folder = Path(state_folder(), "replaced", f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}")
    for path, data in files.items():
        write_atomic(folder / path, data, mode=0o600)
    return folder if files else None
