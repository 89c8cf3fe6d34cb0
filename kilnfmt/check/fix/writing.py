"""Write back files that kilnfmt has repaired or formatted."""

import os
from collections.abc import Mapping

from kilnfmt.core.project import Project
from kilnfmt.core.writing import real_path_inside, touch, write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.overlay import OverlayTree
from kilnfmt.trust.status import carry_trust


def with_files(project: Project, files: Mapping[str, bytes]) -> Project:
    """The project as it would be read once `files` were written."""
    tree = OverlayTree(project.tree, files)
    artifacts = project.format.read(tree, project.root, tree.entries(project.root))
    return Project(project.format, tree, project.root, artifacts or ())


def rewrite(project: Project, files: Mapping[str, bytes]) -> tuple[list[str], list[KilnfmtError]]:
    """The paths that were written, and why each of the others was not. Trust is carried forward."""
    assert project.tree.root is not None and project.location is not None
    disk, written, errors = FolderTree(project.tree.root), {}, []
    for path, data in files.items():
        try:
            target = real_path_inside(project.location, os.path.join(disk.root, path))
            if disk.read(path) != project.tree.read(path):
                raise KilnfmtError(f"{target} has changed since it was read", "run the command again")
            write_atomic(target, data)
        except KilnfmtError as error:
            errors.append(error)
        else:
            written[path] = data
    if written:
        for artifact in project.artifacts:
            if artifact.path not in written and not written.keys().isdisjoint(artifact.files):
                touch(os.path.join(disk.root, artifact.path))
        carry_trust(project, with_files(project, written))
    return list(written), errors
