"""Write and delete in a Kiln project so that, at every moment, Kiln loads each tool whole."""

import json
import os
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, suppress

from kilnfmt.core import transaction
from kilnfmt.core.links import Link, holder, links_into
from kilnfmt.core.model import Artifact
from kilnfmt.core.paths import Paths
from kilnfmt.core.project import Project
from kilnfmt.core.transaction import Transaction
from kilnfmt.core.wording import first_few
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.format import KILN
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.documents import serialise
from kilnfmt.formats.kiln.read.references import Referrers, describe
from kilnfmt.trees.base import basename, join, parent
from kilnfmt.trees.history import uncommitted

CACHES = frozenset({"__pycache__", "__MACOSX", ".DS_Store", ".mypy_cache", ".pytest_cache", ".ruff_cache"})
"""What programs leave in a tool's folder, and nobody misses."""
# Run data comes by the hundred thousand files.
_HOLD_NO_LINKS = frozenset({".git", ".venv", "node_modules", "site-packages", "runs"})


def changing(root: str | os.PathLike[str]) -> AbstractContextManager[transaction.Transaction]:
    return transaction.transaction(root, KILN.staging_in)


def recover(root: str | os.PathLike[str]) -> bool:
    return transaction.recover(root, KILN.staging_in)


def update_files(
    change: transaction.Transaction,
    kiln_file: str,
    files: Mapping[str, bytes],
    modes: Mapping[str, int] = {},
) -> None:
    """Write files beside `kiln_file`, or that file itself. `modes` are for those that are new."""
    folder = parent(kiln_file)
    own = basename(kiln_file)
    if own == layout.TOOL_FILE and own in files and layout.TOOL_CODE in files:
        # No rename swaps two files. Inline code wins over tool.py, so this one switches both at once.
        with suppress(ValueError):  # Kiln loads no file that holds a conflict, in any order.
            data = json.loads(files[own])
            code = files[layout.TOOL_CODE].decode()
            change.write(kiln_file, files[own] if "code" in data else serialise(data | {"code": code}))
    for name in sorted(files, key=lambda name: name == own):  # The `.kiln` file comes last.
        change.write(join(folder, name), files[name], modes.get(name))
    if files:
        # A running Kiln reads a tool again only if the mtime of its `.kiln` file has changed.
        change.touch(kiln_file)


def stored_folders(root: str | os.PathLike[str]) -> set[str]:
    """The folders of tools and server entries. Comparing two of these shows whether any came or went."""
    found = set()
    for group in (layout.SERVERS_FOLDER, layout.TOOLS_FOLDER):
        with suppress(OSError):
            names = os.listdir(os.path.join(root, group))
            found |= {join(group, name) for name in names if not name.startswith(transaction.STAGING)}
    return found


def links_through(root: str, folders: Collection[str], *also_near: str) -> list[Link]:
    """The links that lead into these folders of the project at `root`."""
    paths = [os.path.join(root, folder) for folder in folders]
    return links_into(paths, (root, *also_near), _HOLD_NO_LINKS)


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
            "take it out of those first (with `kilnfmt allow CALLER --undo`), or archive it",
        )


def _require_unlinked(root: str, artifact: Artifact) -> None:
    links = links_through(root, [artifact.folder or ""])
    if outside := [Paths(root)(link.path) for link in links if not holder(link.path, [link.folder])]:
        raise KilnfmtError(
            f"removing {artifact.name} would break the links that lead into its folder: {first_few(outside)}",
            "replace each with a copy of the file, or remove it",
        )
