"""The one planner, for `migrate` and for `update`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.write.writing import stored_folders
from kilnfmt.jobs.migrate.plan.copies import Copy, Target, choose_targets, make_copies
from kilnfmt.jobs.migrate.plan.merging import completed, left_alone, merged, replaced
from kilnfmt.jobs.migrate.plan.notes import all_notes, with_missing_code
from kilnfmt.jobs.migrate.plan.renames import Rewrite, follow_renames, with_renames
from kilnfmt.jobs.migrate.record import Origin, Tie, followed_clones, names_to_keep, read_origins
from kilnfmt.jobs.migrate.results import Migration, Note
from kilnfmt.jobs.migrate.source import TRAVELLING, Source, ToolFiles, dependencies, read_tools
from kilnfmt.trees.base import join
from kilnfmt.trees.folder import FolderTree


class Destination(NamedTuple):
    shown: str
    """Its path, for a command in a hint."""
    folders: set[str]
    """Its `stored_folders`, from before it was read."""
    project: Project
    origins: Mapping[str, Origin]


class Plan(NamedTuple):
    migration: Migration
    source: Source
    dest: Destination
    copies: Sequence[Copy]
    rewrites: Sequence[Rewrite]
    unfit: Sequence[Note]
    """Why some of the source's tools cannot be copied at all."""


class _SourceView:
    """The source with the destination's function names, and with each followed clone for its original."""

    def __init__(self, project: Project, clones: Mapping[str, str]) -> None:
        self.project = project
        self.clones = clones
        self._by_path = {each.path: each for each in project.artifacts if each.kind in TRAVELLING}

    def current(self, artifact: Artifact) -> Artifact:
        if artifact.key in self.clones:
            return self.project.with_key(self.clones[artifact.key])[0]
        return self._by_path[artifact.path]

    def callees(self, artifact: Artifact) -> list[Artifact]:
        return [self.current(callee) for callee in dependencies(self.project, artifact)]


def read_destination(root: Path, shown: str = ".") -> Destination:
    folders = stored_folders(root)
    project = read_kiln(FolderTree(str(root), confined=True))
    return Destination(shown, folders, project, read_origins(root))


def make_plan(
    source: Source,
    dest: Destination,
    chosen: Sequence[Artifact],
    ties: Mapping[str, Tie],
    *,
    renames: Mapping[str, str] = {},
    replaces: bool = False,
    held: Collection[str] = (),
) -> Plan:
    """Bring `chosen`, and all that they need. `ties`, `renames` and `held` go by keys in the source.

    What is tied is merged, unless it is `held`. Where the destination has another item under an incoming
    id, the incoming one gets a new id, unless it `replaces` that.
    """
    clones = followed_clones(source.project, ties)
    names = {**names_to_keep(source.project, ties, clones), **renames}
    renamed, mentions = with_renames(source.project, names)
    view = _SourceView(renamed, clones)
    wanted = [view.current(artifact) for artifact in chosen]
    originals, unfit = read_tools(source._replace(project=renamed), wanted, view.callees)

    targets = _targets(originals, view, dest.project, ties, replaces)
    copies = make_copies(source, originals, targets, dest.project, {tool.path for tool in wanted}, names)
    copies = [_onto_present(copy, ties, held, dest, replaces) for copy in copies]
    copies = _still_needed(copies, ties, view.callees)
    copies, rewrites, on_names = follow_renames(copies, ties, dest.project)
    copies, on_code = with_missing_code(copies, source.project, dest.project)

    brought = [copy for copy in copies if copy.original.artifact.key not in held]
    notes = [*all_notes(brought, ties, renamed, dest.project, dest.shown), *mentions, *on_names, *on_code]
    migration = _summary(dest.project, copies, notes, unfit)
    if ties or replaces:
        # A plain migration has no use for the analysis, which is slow to import.
        from kilnfmt.jobs.migrate.plan.preview import with_preview

        migration = with_preview(migration, copies, rewrites, dest.project)
    return Plan(migration, source, dest, copies, rewrites, unfit)


def _targets(
    originals: Sequence[ToolFiles], view: _SourceView, dest: Project, ties: Mapping[str, Tie], replaces: bool
) -> dict[str, Target]:
    """Where each item goes, by its key in the source."""
    targets = {key: Target(tie.id, tie.present) for key, tie in ties.items()}
    targets |= {original: targets[clone] for original, clone in view.clones.items()}
    untied = [original.artifact for original in originals if original.artifact.key not in ties]
    return targets | choose_targets(untied, view.project, dest, targets, replaces=replaces)


def _summary(dest: Project, copies: Sequence[Copy], notes: list[Note], unfit: list[Note]) -> Migration:
    skipped = list(unfit)
    conflicts = []
    for copy in copies:
        skipped += copy.failures
        conflicts += [join(copy.step.folder, name) for name in copy.conflicts]
    steps = [copy.step for copy in copies]
    return Migration(Path(dest.location or ""), steps, notes, skipped, conflicts=conflicts)


def _onto_present(
    copy: Copy, ties: Mapping[str, Tie], held: Collection[str], dest: Destination, replaces: bool
) -> Copy:
    if copy.present is None:
        return copy
    key = copy.original.artifact.key
    if key in held:
        return left_alone(copy, ties[key], dest.project)
    if tie := ties.get(key):
        return merged(copy, tie, dest.project)
    if replaces:
        return replaced(copy, copy.present, dest.project)
    return completed(copy, copy.present, dest.origins.get(copy.present.key), dest.project)


def _still_needed(
    copies: Sequence[Copy], ties: Mapping[str, Tie], callees: Callable[[Artifact], list[Artifact]]
) -> list[Copy]:
    """The destination may have taken a callee out of an allowlist, and then does not want it back."""
    by_key = {copy.original.artifact.key: copy for copy in copies}

    def onward(copy: Copy) -> list[Copy]:
        called = [by_key[callee.key] for callee in callees(copy.original.artifact)]
        if copy.original.artifact.key not in ties:
            return called
        # Searched as text, since it may hold a conflict.
        metadata = (copy.new_content(copy.metadata_file) or b"").decode(errors="replace")
        return [
            each for each in called if f'::{each.step.id}"' in metadata or f"::{each.step.id}::" in metadata
        ]

    return list(walk([copy for copy in copies if copy.step.is_chosen], onward))
