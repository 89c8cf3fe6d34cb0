"""Delete a tool's or a server entry's folder, unless that would break something or lose work."""

import os

from kilnfmt.core.links import holder
from kilnfmt.core.model import Artifact
from kilnfmt.core.paths import Paths
from kilnfmt.core.project import Project
from kilnfmt.core.transaction import Transaction
from kilnfmt.core.wording import first_few
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.read.references import Referrers, describe
from kilnfmt.formats.kiln.write.writing import CACHES, links_through
from kilnfmt.trees.base import basename
from kilnfmt.trees.committed import uncommitted


def remove_folder(change: Transaction, project: Project, artifact: Artifact, *, force: bool) -> None:
    """`force` gives up what git could not bring back. It breaks no reference and no link."""
    root = project.location or ""
    folder = artifact.folder or ""
    # First, so that whatever is saved during the checks stops the change.
    change.remove([folder])
    change.expect(artifact.files)
    _require_unused(project, artifact)
    _require_unlinked(root, artifact)
    if not force and (lost := uncommitted(os.path.join(root, folder), CACHES)):
        places = first_few([Paths(root)(os.path.relpath(path, root)) for path in lost])
        raise KilnfmtError(
            f"removing {artifact.name} would lose what git cannot bring back: {places}",
            "commit that or move it away, or pass --force to delete it",
        )


def _require_unused(project: Project, artifact: Artifact) -> None:
    # Of two folders with one id, either can go: the references then lead to the other.
    if len(project.with_key(artifact.key)) > 1:
        return
    named = artifact
    if artifact.data is None:
        # A file that does not parse has no id, but Kiln put it in the folder's name.
        named = artifact._replace(id=basename(artifact.folder or "").partition(" - ")[0])
    if users := [user for user in Referrers(project).of(named) if user.path != artifact.path]:
        raise KilnfmtError(
            f"{artifact.name} is still used by {describe(users)}",
            "take it out of those first (with `kilnfmt allow CALLER --remove`), or archive it",
        )


def _require_unlinked(root: str, artifact: Artifact) -> None:
    links = links_through(root, [artifact.folder or ""])
    if outside := [Paths(root)(link.path) for link in links if not holder(link.path, [link.folder])]:
        raise KilnfmtError(
            f"removing {artifact.name} would break the links that lead into its folder: {first_few(outside)}",
            "replace each with a copy of the file, or remove it",
        )
