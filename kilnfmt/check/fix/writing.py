"""Write back files that kilnfmt has repaired or formatted."""

import os
from collections.abc import Mapping

from kilnfmt.check.fix.meaning import with_files
from kilnfmt.core.project import Project
from kilnfmt.core.transaction import transaction, was_killed
from kilnfmt.core.writing import real_path_inside
from kilnfmt.errors import KilnfmtError
from kilnfmt.trust.policy import carry_to_rewrite


def rewrite(project: Project, files: Mapping[str, bytes]) -> tuple[list[str], list[KilnfmtError]]:
    """The paths that were written, and why the others were not. Trust is carried forward."""
    root, written, errors = project.location or "", {}, []
    owners = {path: a.path for a in project.artifacts for path in a.files if a.path not in files}

    def inside(path: str) -> str:
        """Where a link leads, since it is the target that is rewritten."""
        real = real_path_inside(root, os.path.join(project.tree.root or "", path))
        return os.path.relpath(real, root).replace(os.sep, "/")

    read = {path: data for a in (*project.artifacts, *project.related) for path, data in a.files.items()}
    if not (files or was_killed(root, project.format.staging_in)):
        return [], []
    try:
        with transaction(root, project.format.staging_in) as change:
            for path, data in files.items():
                try:
                    change.expect({inside(path): read[path] if path in read else project.tree.read(path)})
                    if path in owners:
                        change.touch(inside(owners[path]))
                except KilnfmtError as error:
                    errors.append(error)
                else:
                    change.write(inside(path), data)
                    written[path] = data
            carry_to_rewrite(project, with_files(project, written), written)
    except KilnfmtError as error:
        return [], [*errors, error]
    return list(written), errors
