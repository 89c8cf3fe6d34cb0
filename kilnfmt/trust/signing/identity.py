"""What a signature calls a project: the same in every clone of it, and in no other project."""

import os

from kilnfmt.core.project import Project
from kilnfmt.trees.checkouts import checkout_around, place_in_checkout


def identities_of(project: Project) -> list[str]:
    """Each name that it answers to. A new signature takes the first."""
    if project.format.identify and (id := project.format.identify(project)):
        return [f"id {id}"]
    location = project.location or ""
    by_folder = f"folder {os.path.basename(location)}"
    if top := checkout_around(location):
        from kilnfmt.trees.past import first_commit

        if commit := first_commit(top):
            return [f"git {commit} {place_in_checkout(location) or '.'}", by_folder]
    return [by_folder]
