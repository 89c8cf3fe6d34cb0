"""Copy or move tools, with all that they need, from one Kiln project into another."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.core.links import entry_of, holder
from kilnfmt.core.locks import locked, require_editable
from kilnfmt.core.lookup import Selection, find_all, find_one
from kilnfmt.core.paths import Paths
from kilnfmt.core.project import Project
from kilnfmt.core.transaction import stamp_of
from kilnfmt.core.wording import first_few
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import open_source, select_in
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.read.references import Referrers, describe
from kilnfmt.formats.kiln.write.project import open_project
from kilnfmt.formats.kiln.write.writing import links_through, recover
from kilnfmt.jobs.migrate.plan.copies import Copy
from kilnfmt.jobs.migrate.plan.notes import stranded
from kilnfmt.jobs.migrate.plan.planner import Plan, make_plan, read_destination
from kilnfmt.jobs.migrate.record import lf, recorded_ties, source_name, ties_to
from kilnfmt.jobs.migrate.results import Migration, Note
from kilnfmt.jobs.migrate.source import as_source, chosen_tools, needs, source_project
from kilnfmt.jobs.migrate.writing import remove_originals, write_plan
from kilnfmt.trees.sources import OpenSource


class _Job(NamedTuple):
    source: OpenSource
    dest: Path
    shown_dest: str
    tools: Sequence[str]
    renames: Mapping[str, str]
    move: bool
    update: bool


class Removal(NamedTuple):
    leaving: list[Copy]
    shared: list[Note]
    kept: list[Note]


def migrate_tools(
    source: str | os.PathLike[str],
    dest: str | os.PathLike[str],
    *,
    tools: Sequence[str] = (),
    move: bool = False,
    update: bool = False,
    renames: Mapping[str, str] | None = None,
    dry_run: bool = False,
    confirm: Callable[[Migration], bool] | None = None,
) -> Migration:
    """Copy `tools`, or all, from a folder, a zip or a git URL into the project at `dest`.

    `renames` gives copies other function names. `confirm` is shown the plan before anything is written,
    and stops the migration by returning False. `update` merges what the record ties to the source, and
    replaces anything else under an incoming id, which is refused if there is no `confirm` to ask.
    """
    root, tools = open_project(dest).root, [tools] if isinstance(tools, str) else tools
    with open_source(os.fspath(source)) as opened:
        if move and not opened.is_local:
            raise KilnfmtError(
                f"nothing can be moved out of {opened.name}", "leave out --move, or give a folder"
            )
        job = _Job(opened, root, os.fspath(dest), tools, renames or {}, move, update)
        plan = _plan(job, recovers=not dry_run)
        if dry_run or (confirm and not confirm(plan.migration)):
            return plan.migration
        if not confirm and (names := [step.name for step in plan.migration.steps if step.overwrites]):
            raise KilnfmtError(
                f"no record ties {first_few(names)} to what {job.shown_dest} has under the same id",
                "pass `confirm` to overwrite that, or leave out `update` to have both",
            )
        if plan.migration.removed:
            return _move(job, plan.migration, plan.source.project.location or "")
        return write_plan(plan, carries_approval=True)


def _move(job: _Job, shown: Migration, origin: str) -> Migration:
    with locked(job.dest, origin):
        # The plan is as old as the question. What is deleted must be what both projects hold now.
        stamps = {folder: stamp_of(os.path.join(origin, folder)) for folder in shown.removed}
        plan = None
        with suppress(KilnfmtError):
            plan = _plan(job, recovers=True)
        if plan is None or plan.migration != shown:
            message = f"{job.source.name} or {job.shown_dest} has changed since it was read"
            raise KilnfmtError(message, "nothing was written or removed; run the command again")
        migration = write_plan(plan, carries_approval=True)
        try:
            remove_originals(plan, stamps)
        except KilnfmtError as error:
            message = f"the tools are in {job.shown_dest}, but the job is not finished: {error.message}"
            raise KilnfmtError(message, error.hint) from error
    return migration


def _plan(job: _Job, *, recovers: bool) -> Plan:
    """With `recovers`, it is to be carried out, so what a killed run has left is first cleared up."""
    selection, project = _read_source(job, recovers)
    source = as_source(source_name(job.source.name, project.location, job.dest), project, job.source)
    dest = read_destination(job.dest, job.shown_dest)
    moved = [tool for tool in job.tools if job.move and not _has(project, tool) and _has(dest.project, tool)]
    named = [tool for tool in job.tools if tool not in moved]
    chosen = chosen_tools(project, named, selection) if named or not moved else []
    ties = ties_to(source, recorded_ties(dest.project, dest.origins)) if job.update else {}
    renames = {find_one([project], old)[1].key: new for old, new in job.renames.items()}
    plan = make_plan(source, dest, chosen, ties, renames=renames, replaces=job.update)
    if plan.unfit and (job.tools or selection.scope):
        raise KilnfmtError(f"nothing was migrated: {plan.unfit[0].message}", plan.unfit[0].hint)

    notes = [Note(f"`{tool}` is in the destination and not in the source", "") for tool in moved]
    for copy in (copy for copy in plan.copies if copy.kept):
        message = f"{copy.step.name} keeps {', '.join(copy.kept)}, which only the destination has changed"
        notes.append(Note(message, ""))
    migration = plan.migration._replace(notes=[*notes, *plan.migration.notes])
    if job.move:
        leaving, shared, kept = removal(plan.copies, project, dest.project)
        removed = [copy.original.artifact.folder or "" for copy in leaving]
        migration = migration._replace(removed=removed, shared=shared, kept=kept)
    return plan._replace(migration=migration)


def _read_source(job: _Job, recovers: bool) -> tuple[Selection, Project]:
    selection = select_in(job.source)
    project = source_project(selection, job.source.name, job.tools)
    if project.location == os.path.realpath(job.dest):
        raise KilnfmtError(f"{job.source.name} and {job.shown_dest} are one project", "give another as DEST")
    if job.move:
        _require_project(project)
    if recovers:
        require_editable(job.dest)
        recover(job.dest)
    if recovers and job.move:
        require_editable(project.location or "")
        if recover(project.location or ""):
            return _read_source(job, recovers=False)
    return selection, project


def _require_project(source: Project) -> None:
    if layout.PROJECT_FILE not in source.tree.entries(source.root):
        message = f"{source.location} holds no {layout.PROJECT_FILE}, so what uses its tools cannot be told"
        raise KilnfmtError(message, "leave out --move")


def _has(project: Project, tool: str) -> bool:
    try:
        return bool(find_all([project], tool))
    except KilnfmtError:
        return False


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
