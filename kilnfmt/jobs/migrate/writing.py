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
from kilnfmt.jobs.migrate.plan.copies import Copy, written_files
from kilnfmt.jobs.migrate.plan.planner import Plan
from kilnfmt.jobs.migrate.plan.renames import Rewrite
from kilnfmt.jobs.migrate.results import Migration
from kilnfmt.jobs.migrate.source import find_by_key
from kilnfmt.trees.base import join
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trust.policy import carry_to_copies, carry_to_rewrite, dismiss
from kilnfmt.trust.status import Status
from kilnfmt.trust.store import Store


def write_plan(plan: Plan, *, carries_approval: bool) -> Migration:
    root = plan.migration.dest
    with changing(root) as change:
        # Otherwise an id that was free when the plan was made might now be used twice.
        if stored_folders(root) != plan.dest.folders:
            message = f"tools came or went in {plan.dest.project.location} meanwhile"
            raise KilnfmtError(message, "run the command again")
        # A half-written merge would look like the destination's own edits to the next run.
        change.is_undone_after_a_kill = True
        rewritten = _write_rewrites(change, plan.rewrites)
        replaced: dict[str, bytes] = {}
        for copy in _callees_first(plan.copies):
            replaced |= _write_copy(change, copy)
        _write_record(change, plan)
        backup = _back_up(replaced)
        unapproved = _settle_approvals(plan, rewritten, carries_approval)
    return plan.migration._replace(is_done=True, unapproved=unapproved, backup=backup)


def _write_rewrites(change: Transaction, rewrites: Sequence[Rewrite]) -> dict[str, bytes]:
    """Gives the new content of the destination's own files, by path."""
    rewritten: dict[str, bytes] = {}
    for artifact, old, files in rewrites:
        folder = artifact.folder or ""
        change.expect({join(folder, name): content for name, content in old.items()})
        update_files(change, artifact.path, files)
        rewritten |= {join(folder, name): content for name, content in files.items()}
    return rewritten


def _settle_approvals(plan: Plan, rewritten: dict[str, bytes], carries_approval: bool) -> int:
    """Carry over the approvals that still hold, and count the arriving items that have none."""
    dest = plan.dest.project
    files = rewritten | written_files(plan.copies)
    after = read_kiln(OverlayTree(dest.tree, files)) if files else dest
    if rewritten:
        carry_to_rewrite(dest, after, rewritten)
    if carries_approval:
        return carry_to_copies(plan.source.project, after, {copy.step.folder for copy in plan.copies})
    changed = {copy.step.folder for copy in plan.copies if copy.step.files}
    return sum(item.artifact.folder in changed for item in Status(after).unapproved)


def _write_copy(change: Transaction, copy: Copy) -> dict[str, bytes]:
    """Gives the files that it replaces or deletes, by path."""
    folder = copy.step.folder
    files = copy.step.files
    if copy.step.action == "add":
        change.add(folder, files, copy.original.modes)
        return {}
    change.expect({join(folder, name): copy.old.get(name) for name in (*copy.old, *files)})
    for name in copy.removed:
        change.delete(join(folder, name))
    update_files(change, join(folder, copy.metadata_file), files, copy.original.modes)
    return {join(folder, name): copy.old[name] for name in (*files, *copy.removed) if name in copy.old}


def _write_record(change: Transaction, plan: Plan) -> None:
    root = plan.migration.dest
    dest = plan.dest.project
    before = record.read_origins(root)
    recorded = {key: origin for key, origin in before.items() if dest.with_key(key) or dest.unidentified}
    folders = {key: present.folder or present.path for key in recorded for present in find_by_key(dest, key)}
    for copy in plan.copies:
        key = f"{copy.step.kind}:{copy.step.id}"
        if copy.origin:
            recorded[key] = copy.origin.without(copy.original.ignored)
            folders[key] = copy.step.folder
    recorded = record.without_secret_texts(recorded, folders, root)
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

    def callees(copy: Copy) -> list[Copy]:
        return [by_key[key] for key in copy.original.artifact.calls if key in by_key]

    return list(postorder(copies, callees))


def _back_up(files: Mapping[str, bytes]) -> Path | None:
    """Outside the project, where no host loads the copies and no commit takes them."""
    folder = Path(state_folder(), "replaced", f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}")
    for path, data in files.items():
        write_atomic(folder / path, data, mode=0o600)
    return folder if files else None
