"""Copy or move tools, with all that they need, from one Kiln project into another."""

import os
from collections.abc import Callable, Mapping, Sequence

from kilnfmt.core.graph import postorder
from kilnfmt.core.lookup import find_all
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import open_source, select_in
from kilnfmt.formats.kiln import layout
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.project import open_project
from kilnfmt.formats.kiln.writing import changing, recover, stored_folders, update_files
from kilnfmt.migrate.choosing import chosen_tools, source_project, with_renames
from kilnfmt.migrate.gathering import gather
from kilnfmt.migrate.matching import place
from kilnfmt.migrate.moving import removal
from kilnfmt.migrate.notes import all_notes
from kilnfmt.migrate.planning import PlannedCopy, planned_copies
from kilnfmt.migrate.values import Migration, Note
from kilnfmt.trees.base import basename, join
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trust.policy import carry_to_copies, grant
from kilnfmt.trust.store import Store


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
    and stops the migration by returning False.
    """
    root = open_project(dest).root
    with open_source(os.fspath(source)) as opened:
        if move and not opened.is_local:
            raise KilnfmtError(
                f"nothing can be moved out of {opened.name}", "leave out --move, or give a folder"
            )
        selection = select_in(opened)
        tools = [tools] if isinstance(tools, str) else tools
        unrenamed = source_project(selection, opened.name, tools)
        if unrenamed.location == os.path.realpath(root):
            raise KilnfmtError(f"{opened.name} and {os.fspath(dest)} are one project", "give another as DEST")
        if move:
            _require_project(unrenamed)
        if move and not dry_run and recover(unrenamed.location or ""):
            unrenamed = source_project(selection := select_in(opened), opened.name, tools)
        if not dry_run:
            recover(root)
        folders = stored_folders(root)
        present = read_kiln(FolderTree(str(root), confined=True))
        gone = [tool for tool in tools if move and not _has(unrenamed, tool) and _has(present, tool)]
        notes = [Note(f"`{tool}` is in the destination and not in the source", "") for tool in gone]
        wanted = [tool for tool in tools if tool not in gone]
        paths = {a.path for a in chosen_tools(unrenamed, wanted, selection)} if wanted or not tools else set()
        project, mentions = with_renames(unrenamed, renames or {})
        originals, skipped = gather(project, [a for a in project.artifacts if a.path in paths])
        if skipped and (tools or selection.scope):
            raise KilnfmtError(f"nothing was migrated: {skipped[0].message}", skipped[0].hint)
        targets = place([original.artifact for original in originals], project, present, update=update)
        planned = planned_copies(originals, targets, present, paths, update=update)
        notes += [*all_notes(planned, project, present, os.fspath(dest)), *mentions]
        leaving, shared, kept = removal(planned, project, present) if move else ([], [], [])
    removed = [copy.original.artifact.folder or "" for copy in leaving]
    migration = Migration(root, [d.step for d in planned], notes, skipped, removed, shared, kept)
    if dry_run or (confirm and not confirm(migration)):
        return migration
    _write(planned, present, folders)
    try:
        unapproved = _carry_approvals(planned, project, present)
        _remove(leaving, unrenamed)
    except KilnfmtError as error:
        message = f"the tools are in {os.fspath(dest)}, but the job is not finished: {error.message}"
        raise KilnfmtError(message, error.hint) from error
    return migration._replace(is_done=True, unapproved=unapproved)


def _require_project(source: Project) -> None:
    if layout.PROJECT_FILE not in source.tree.entries(source.root):
        message = f"{source.location} holds no {layout.PROJECT_FILE}, so what uses its tools cannot be told"
        raise KilnfmtError(message, "leave out --move")


def _has(project: Project, tool: str) -> bool:
    try:
        return bool(find_all([project], tool))
    except KilnfmtError:
        return False


def _write(planned: Sequence[PlannedCopy], dest: Project, folders: set[str]) -> None:
    with changing(dest.location or "") as change:
        # Otherwise an id that was free when the plan was made might now be used twice.
        if stored_folders(dest.location or "") != folders:
            raise KilnfmtError(f"tools came or went in {dest.location} meanwhile", "run the command again")
        for original, step, _, replaces, _ in _callees_first(planned):
            if step.action == "add":
                change.add(step.folder, step.files, original.executable)
            else:
                change.expect(replaces)
                update_files(
                    change,
                    join(step.folder, basename(original.artifact.path)),
                    step.files,
                    original.executable,
                )


def _callees_first(planned: Sequence[PlannedCopy]) -> list[PlannedCopy]:
    """Outside a cycle, no tool then appears before what it calls."""
    by_key = {copy.original.artifact.key: copy for copy in planned}
    return list(postorder(planned, lambda copy: filter(None, map(by_key.get, copy.original.artifact.calls))))


def _carry_approvals(planned: Sequence[PlannedCopy], source: Project, dest: Project) -> int:
    """Approve what has a digest that is approved in the source. Returns how many items are left."""
    written = {join(d.step.folder, name): data for d in planned for name, data in d.step.files.items()}
    after = read_kiln(OverlayTree(dest.tree, written)) if written else dest
    return carry_to_copies(source, after, {copy.step.folder for copy in planned})


def _remove(leaving: Sequence[PlannedCopy], source: Project) -> None:
    if not leaving:
        return
    folders = {copy.original.artifact.folder or "" for copy in leaving}
    going = [artifact for artifact in source.artifacts if artifact.folder in folders]
    with changing(source.location or "") as change:
        for artifact in going:
            change.expect(artifact.files)
        change.remove([copy.original.artifact.folder or "" for copy in _callees_first(leaving)[::-1]])
    grant(Store(source), [], seen_removed=going)
