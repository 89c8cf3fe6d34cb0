"""What the writing commands share: find the tool, write the change, and say how things stand."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.config import load_settings
from kilnfmt.check.engine import check
from kilnfmt.check.installed import installed_for
from kilnfmt.core.finding import Findings, Verdict
from kilnfmt.core.lookup import everything, find_all, find_one
from kilnfmt.core.model import Artifact
from kilnfmt.core.parts import refuse_part
from kilnfmt.core.project import Project
from kilnfmt.core.transaction import Transaction, was_killed
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where, open_path, projects_for
from kilnfmt.formats.kiln.format import KILN, read_kiln
from kilnfmt.formats.kiln.model.documents import refusals
from kilnfmt.formats.kiln.write.writing import changing, links_through, recover, update_files
from kilnfmt.formats.registry import FORMATS
from kilnfmt.trees.base import basename, relative
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trust.diff import PartDiff
from kilnfmt.trust.policy import accept, carry_to_rewrite
from kilnfmt.trust.status import Item, Status

Rewrite = tuple[Artifact, Mapping[str, bytes]]
"""An artifact, with new content for files of its folder, by their paths in the project."""


class Outcome(NamedTuple):
    """A tool as a writing command has left it."""

    id: str | None
    name: str
    function_name: str | None
    folder: Path
    changed: Sequence[Path]
    """The files and folders that were written or removed; none if there was nothing to do."""
    is_approved: bool
    notes: Sequence[str] = ()
    """What is left for a person to see to."""
    verdicts: Sequence[Verdict] = ()
    """What `check` says, from the commands that check."""
    diff: Sequence[PartDiff] = ()
    """For a schema, how it changes or would."""
    unapproved: Sequence[Item] = ()
    """What was written and waits for approval, as it was read. For `dev`, all that its tests would run."""

    @property
    def findings(self) -> Findings:
        return Findings(self.verdicts)


def kiln_projects(where: Where, tool: str) -> list[Project]:
    """The projects in which to look for `tool`, each read from its own root."""
    found = []
    projects = projects_for(where, [tool])
    _refuse_named_part(projects, tool)
    for project in projects:
        if project.format is not KILN or not project.tree.root:
            continue
        root = os.path.join(project.tree.root, project.root)
        was_recovered = recover(root)
        found.append(read_kiln(FolderTree(root)) if was_recovered or project.root else project)
    if not found:
        raise KilnfmtError(
            "this command changes Kiln projects, and none is here",
            "change the file by hand, or start one with `kilnfmt init`",
        )
    return found


def _refuse_named_part(projects: Sequence[Project], tool: str) -> None:
    """Unless a Kiln project has something of that name too."""
    parts = [
        (project, each)
        for project, each in everything(projects)
        if each.within and tool in (each.name, each.id)
    ]
    if not parts:
        return
    try:
        find_all([project for project in projects if project.format is KILN], tool)
    except KilnfmtError:
        refuse_part(*parts[0], "change")


def find_tool(where: Where, tool: str, kinds: Collection[str]) -> tuple[Project, Artifact]:
    project, artifact = find_one(kiln_projects(where, tool), tool)
    require_kind(artifact, kinds)
    return project, artifact


def is_unfinished(where: Where) -> bool:
    """Whether a writing command was killed there. Ask before `kiln_projects`, which clears up."""
    try:
        return any(was_killed(p.location or "", KILN.staging_in) for p in open_path(where).projects)
    except KilnfmtError:
        return False


def require_kind(artifact: Artifact, kinds: Collection[str]) -> None:
    if artifact.folder is None and artifact.problems:
        raise KilnfmtError(f"{artifact.path}: {artifact.problems[0].message}", artifact.problems[0].hint)
    if artifact.kind not in kinds:
        wanted = " or a ".join(kind.replace("_", " ") for kind in kinds)
        raise KilnfmtError(f"{artifact.path} is not a {wanted}", "`kilnfmt list` shows what is here")


def require_metadata(artifact: Artifact) -> None:
    if artifact.data is None and artifact.problems:
        problem = artifact.problems[0]
        raise KilnfmtError(f"{problem.path}:{problem.line}: {problem.message}", problem.hint)


def parts_in_folder(project: Project, folder: str | None) -> list[Artifact]:
    """A tool or a judge, and then its tests."""
    return [artifact for artifact in project.artifacts if artifact.folder == folder]


def files_written(rewrites: Sequence[Rewrite]) -> dict[str, bytes]:
    return {path: data for _, files in rewrites for path, data in files.items()}


def rewrite(project: Project, rewrites: Sequence[Rewrite], *, move: tuple[str, str] | None = None) -> Outcome:
    """Write the files in order, and `move` a folder. Describes the last artifact of `rewrites`."""
    written = files_written(rewrites)
    after = read_kiln(OverlayTree(project.tree, written))
    subject = rewrites[-1][0]
    result = next(artifact for artifact in after.artifacts if artifact.path == subject.path)
    if subject.path in written:
        require_no_new_refusal(subject, result)
    with changing(project.location or "") as change:
        for artifact, files in rewrites:
            change.expect(as_read(project, artifact))
            by_name = {relative(path, artifact.folder or ""): data for path, data in files.items()}
            update_files(change, artifact.path, by_name)
        if move:
            _move_folder(change, project, *move)
        carry_to_rewrite(project, after, written)
    if move is None:
        return outcome_of(after, result, list(written))
    old, new = move
    changed = [path.replace(f"{old}/", f"{new}/", 1) for path in written]
    return outcome_of(after, result, changed or [new])._replace(folder=on_disk(project, new))


def _move_folder(change: Transaction, project: Project, old: str, new: str) -> None:
    """The links that name the folder follow it."""
    links = links_through(project.location or "", [old])
    change.move(
        old, new, {link.path: link.renamed(basename(new)) for link in links if link.naming is not None}
    )


def outcome_of(
    project: Project, artifact: Artifact, changed: Sequence[str], status: Status | None = None
) -> Outcome:
    is_approved = (status or Status(project)).item(artifact).state == "trusted"
    folder = on_disk(project, artifact.folder or "")
    paths = [on_disk(project, path) for path in changed]
    return Outcome(artifact.id, artifact.name, artifact.function_name, folder, paths, is_approved)


def written_outcome(
    project: Project, parts: Sequence[Artifact], changed: Sequence[str], *, approve: bool
) -> Outcome:
    """For a tool and its tests, whose `changed` files hold code that is not kilnfmt's own.

    `approve` is the user's yes to those files, given beforehand.
    """
    status = Status(project)
    written = [status.item(part) for part in parts if not part.files.keys().isdisjoint(changed)]
    if approve:
        accept(status.store, written)
        status = Status(project)
    return outcome_of(project, parts[0], changed, status)._replace(
        is_approved=all(status.item(part).state == "trusted" for part in parts),
        unapproved=[item for item in written if status.item(item.artifact).needs_approval],
    )


def check_folder(project: Project, folder: str | None) -> list[Verdict]:
    with CheckSession(FORMATS) as session:
        return check_around(project, parts_in_folder(project, folder), session)


def with_direct_callers(project: Project, inside: Sequence[Artifact]) -> dict[int, Artifact]:
    """Each under its `id()`."""
    return {id(other): other for artifact in inside for other in (artifact, *project.callers(artifact))}


def check_around(project: Project, inside: Sequence[Artifact], session: CheckSession) -> list[Verdict]:
    """Check a tool, its tests and whatever calls it."""
    wanted = with_direct_callers(project, inside)
    settings = load_settings(project, session.rules)._replace(installed=installed_for(project.location))
    return check([project], session, settings, only=lambda _, a: id(a) in wanted)


def on_disk(project: Project, path: str) -> Path:
    return Path(project.tree.root or "", path)


def require_no_new_refusal(before: Artifact, after: Artifact) -> None:
    known = {refusal.pointer[:1] for refusal in refusals(before.kind, before.fields)}
    for pointer, message, hint in refusals(after.kind, after.fields):
        if pointer[:1] not in known:
            raise KilnfmtError(f"Kiln would then refuse {before.path}: {message}", hint)


def as_read(project: Project, artifact: Artifact) -> dict[str, bytes]:
    """Its files and those of its tests, which must still be so when a change is written."""
    parts = (artifact, *(other for other in project.callers(artifact) if other.part_of))
    return {path: data for part in parts for path, data in part.files.items()}
