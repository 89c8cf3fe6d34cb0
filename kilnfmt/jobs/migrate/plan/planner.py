"""Work out what `migrate` or `update` writes in the destination. Nothing is written here."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.write.writing import stored_folders
from kilnfmt.jobs.migrate.plan.copies import Copy, Target, incoming, place
from kilnfmt.jobs.migrate.plan.merging import completed, merged, replaced
from kilnfmt.jobs.migrate.plan.notes import all_notes, with_missing_code
from kilnfmt.jobs.migrate.plan.renames import Rewrite, follow_renames, with_renames
from kilnfmt.jobs.migrate.record import Origin, Tie, names_to_keep, read_origins, stand_ins
from kilnfmt.jobs.migrate.results import Migration, Note
from kilnfmt.jobs.migrate.source import TRAVELLING, Source, gather, needs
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


def read_destination(root: Path, shown: str = ".") -> Destination:
    return Destination(
        shown, stored_folders(root), read_kiln(FolderTree(str(root), confined=True)), read_origins(root)
    )


def make_plan(
    source: Source,
    dest: Destination,
    chosen: Sequence[Artifact],
    ties: Mapping[str, Tie],
    *,
    renames: Mapping[str, str] = {},
    replaces: bool = False,
) -> Plan:
    """Bring `chosen`, and all that they need. `ties` and `renames` go by keys in the source.

    What is tied is merged. Where the destination has another item under an incoming id, the incoming one
    gets a new id, unless it `replaces` that.
    """
    clones = stand_ins(source.project, ties)
    names = {**names_to_keep(source.project, ties, clones), **renames}
    project, mentions = with_renames(source.project, names)
    by_path = {artifact.path: artifact for artifact in project.artifacts if artifact.kind in TRAVELLING}

    def current(artifact: Artifact) -> Artifact:
        return project.with_key(clones[artifact.key])[0] if artifact.key in clones else by_path[artifact.path]

    def callees(artifact: Artifact) -> list[Artifact]:
        return [current(callee) for callee in needs(project, artifact)]

    wanted = [current(artifact) for artifact in chosen]
    originals, unfit = gather(source._replace(project=project), wanted, callees)
    targets = {key: Target(tie.id, tie.present) for key, tie in ties.items()}
    targets |= {original: targets[clone] for original, clone in clones.items()}
    untied = [original.artifact for original in originals if original.artifact.key not in ties]
    targets |= place(untied, project, dest.project, targets, replaces=replaces)
    paths = {artifact.path for artifact in wanted}
    copies = [
        _onto_present(copy, ties, dest, replaces)
        for copy in incoming(source, originals, targets, dest.project, paths, names)
    ]
    copies = _still_needed(copies, ties, callees)
    copies, rewrites, on_names = follow_renames(copies, ties, dest.project)
    copies, on_code = with_missing_code(copies, source.project, dest.project)
    migration = Migration(
        dest=Path(dest.project.location or ""),
        steps=[copy.step for copy in copies],
        notes=[*all_notes(copies, ties, project, dest.project, dest.shown), *mentions, *on_names, *on_code],
        skipped=[*unfit, *(note for copy in copies for note in copy.failures)],
        conflicts=[join(copy.step.folder, name) for copy in copies for name in copy.conflicts],
    )
    if ties or replaces:
        # A plain migration has no use for the analysis, which is slow to import.
        from kilnfmt.jobs.migrate.plan.preview import with_preview

        migration = with_preview(migration, copies, rewrites, dest.project)
    return Plan(migration, source, dest, copies, rewrites, unfit)


def _onto_present(copy: Copy, ties: Mapping[str, Tie], dest: Destination, replaces: bool) -> Copy:
    if copy.present is None:
        return copy
    if tie := ties.get(copy.original.artifact.key):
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
        metadata = (copy.afterwards(copy.metadata_file) or b"").decode(errors="replace")
        return [
            each for each in called if f'::{each.step.id}"' in metadata or f"::{each.step.id}::" in metadata
        ]

    return list(walk([copy for copy in copies if copy.step.is_chosen], onward))
