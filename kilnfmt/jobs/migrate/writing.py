"""Write a plan into the destination, and for a move remove the originals."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from kilnfmt.core.graph import postorder
from kilnfmt.core.paths import state_folder
from kilnfmt.core.transaction import Stamp, Transaction
from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.write.writing import changing, stored_folders, update_files
from kilnfmt.jobs.migrate import record
from kilnfmt.jobs.migrate.plan.copies import Copy
from kilnfmt.jobs.migrate.plan.planner import Plan
from kilnfmt.jobs.migrate.results import Migration
from kilnfmt.jobs.migrate.source import holders
from kilnfmt.trees.base import join
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trust.policy import carry_to_copies, carry_to_rewrite, dismiss
from kilnfmt.trust.status import Status
from kilnfmt.trust.store import Store


def write_plan(plan: Plan, *, carries_approval: bool) -> Migration:
    root, dest = plan.migration.dest, plan.dest.project
    rewritten: dict[str, bytes] = {}
    replaced: dict[str, bytes] = {}
    with changing(root) as change:
        # Otherwise an id that was free when the plan was made might now be used twice.
        if stored_folders(root) != plan.dest.folders:
            raise KilnfmtError(f"tools came or went in {dest.location} meanwhile", "run the command again")
        # A half-written merge would look like the destination's own edits to the next run.
        change.is_undone_after_a_kill = True
        for artifact, old, files in plan.rewrites:
            change.expect({join(artifact.folder or "", name): content for name, content in old.items()})
            update_files(change, artifact.path, files)
            rewritten |= {join(artifact.folder or "", name): content for name, content in files.items()}
        for copy in _callees_first(plan.copies):
            replaced |= _write_copy(change, copy)
        _write_record(change, plan)
        backup = _back_up(replaced)

        written = {path: content for copy in plan.copies for path, content in copy.written.items()}
        after = read_kiln(OverlayTree(dest.tree, rewritten | written)) if written or rewritten else dest
        if rewritten:
            carry_to_rewrite(dest, after, rewritten)
        if carries_approval:
            unapproved = carry_to_copies(
                plan.source.project, after, {copy.step.folder for copy in plan.copies}
            )
        else:
            changed = {copy.step.folder for copy in plan.copies if copy.step.files}
            unapproved = sum(item.artifact.folder in changed for item in Status(after).unapproved)
    return plan.migration._replace(is_done=True, unapproved=unapproved, backup=backup)


def _write_copy(change: Transaction, copy: Copy) -> dict[str, bytes]:
    """Gives the files that it replaces or deletes, by path."""
    folder, files = copy.step.folder, copy.step.files
    if copy.step.action == "add":
        change.add(folder, files, copy.original.modes)
        return {}
    change.expect({join(folder, name): copy.old.get(name) for name in (*copy.old, *files)})
    for name in copy.removed:
        change.delete(join(folder, name))
    update_files(change, join(folder, copy.metadata_file), files, copy.original.modes)
    return {join(folder, name): copy.old[name] for name in (*files, *copy.removed) if name in copy.old}


def _write_record(change: Transaction, plan: Plan) -> None:
    root, dest = plan.migration.dest, plan.dest.project
    before = record.read_origins(root)
    recorded = {key: origin for key, origin in before.items() if dest.with_key(key) or dest.unidentified}
    folders = {key: present.folder or present.path for key in recorded for present in holders(dest, key)}
    for copy in plan.copies:
        key = f"{copy.step.kind}:{copy.step.id}"
        if copy.origin:
            recorded[key], folders[key] = copy.origin.without(copy.original.ignored), copy.step.folder
    recorded = record.fit_to_commit(recorded, folders, root)
    if recorded != before:
        change.write(record.FILE, record.serialised(recorded))


def remove_originals(plan: Plan, stamps: Mapping[str, Stamp]) -> None:
    """`stamps` are of the source's folders that leave, from before they were read."""
    source = plan.source.project
    folders = [copy.original.artifact.folder or "" for copy in reversed(_callees_first(plan.copies))]
    with changing(source.location or "") as change:
        change.remove([folder for folder in folders if folder in stamps], stamps)
        dismiss(Store(source), [artifact for artifact in source.artifacts if artifact.folder in stamps])


def _callees_first(copies: Sequence[Copy]) -> list[Copy]:
    """Outside a cycle, no tool then appears before what it calls."""
    by_key = {copy.original.artifact.key: copy for copy in copies}
    return list(postorder(copies, lambda copy: filter(None, map(by_key.get, copy.original.artifact.calls))))


def _back_up(files: Mapping[str, bytes]) -> Path | None:
    """Outside the project, where no host loads the copies and no commit takes them."""
    folder = Path(state_folder(), "replaced", f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}")
    for path, data in files.items():
        write_atomic(folder / path, data, mode=0o600)
    return folder if files else None
