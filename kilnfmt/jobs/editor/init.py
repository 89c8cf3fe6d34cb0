"""Start a project, and set a checkout up for working on it."""

import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from kilnfmt.core.locks import require_editable
from kilnfmt.core.transaction import transaction
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import find_projects, place_of
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.documents import serialise
from kilnfmt.formats.kiln.model.models import ProjectFile
from kilnfmt.jobs.editor.recipes import GITHUB_RECIPES, check_recipe, github_recipe, write_recipe
from kilnfmt.jobs.hooks.health import is_installed
from kilnfmt.jobs.hooks.install import install_hooks
from kilnfmt.jobs.stubs import Written, lacks_settings, refresh_stubs, write_stubs
from kilnfmt.jobs.write.naming import display_name
from kilnfmt.trees import repository
from kilnfmt.trees.checkouts import checkout_around
from kilnfmt.trees.folder import FolderTree


def init_project(
    path: str | os.PathLike[str] = ".",
    *,
    name: str | None = None,
    confirm: Callable[[str], bool] | None = None,
    recipes: Sequence[str] = (),
) -> Written:
    """Make a Kiln project at `path`, unless it has a project. Nothing is approved, and no file replaced.

    `confirm` is asked about the hooks, the editor's types and the CI recipe. With none, each is declined.
    `recipes` names workflows for GitHub that are written unasked: "check", "gate" or "review".
    """
    if unknown := set(recipes).difference(GITHUB_RECIPES):
        raise KilnfmtError(f"there is no recipe `{min(unknown)}`", f"choose from {', '.join(GITHUB_RECIPES)}")
    folder = os.path.abspath(path)
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise KilnfmtError(f"{os.fspath(path)} is not a folder", "give the folder for the project")
    require_editable(folder)
    done = _make_project(folder, name)
    agrees = confirm or (lambda _: False)
    root = place_of(folder).root
    top = checkout_around(root)
    declined = []
    if not _offer_hooks(root, top, agrees, done):
        declined.append("the git hooks")
    if not _offer_stubs(root, agrees, done):
        declined.append("your editor's types")
    _write_named_recipes(top or root, recipes, done)
    if not _offer_recipe(top or root, agrees, done):
        declined.append("a CI recipe")
    if declined:
        again = shlex.join(["kilnfmt", "init", os.fspath(path), "--yes"]).replace(" . ", " ")
        done.notes.append(f"Not set up: {', '.join(declined)}. `{again}` does it.")
    return done


def _offer_hooks(root: str, top: str | None, agrees: Callable[[str], bool], done: Written) -> bool:
    """Like the next two, adds what it does to `done`, and gives False if the user declines."""
    if top and is_installed(top):
        return True
    start = "Install" if top else "Make this a git repository, and install"
    if not agrees(f"{start} the hooks, which check each commit and raise an alarm for unapproved code?"):
        return False
    if top is None:
        repository.run(root, "init", "--quiet")
        done.notes.append(f"Made a git repository in {root}.")
    done.notes.extend(install_hooks(root))
    return True


def _offer_stubs(root: str, agrees: Callable[[str], bool], done: Written) -> bool:
    if (refreshed := refresh_stubs(root)) is not None:
        done.changed.extend(refreshed)
        if not lacks_settings(root):
            return True
    if not agrees("Write typings/ and checkers' settings, so that your editor knows the host's modules?"):
        return False
    _add(done, write_stubs(root))
    return True


def _offer_recipe(top: str, agrees: Callable[[str], bool], done: Written) -> bool:
    recipe = check_recipe(top)
    if recipe is None or os.path.lexists(os.path.join(top, recipe)):
        return True
    if not agrees(f"Write {recipe}, which checks and tests each change in CI?"):
        return False
    _add(done, write_recipe(top, recipe))
    return True


def _write_named_recipes(top: str, names: Sequence[str], done: Written) -> None:
    for recipe in map(github_recipe, names):
        if not os.path.lexists(os.path.join(top, recipe)):
            _add(done, write_recipe(top, recipe))


def _add(done: Written, more: Written) -> None:
    done.changed.extend(more.changed)
    done.notes.extend([note for note in more.notes if note not in done.notes])


def _make_project(folder: str, name: str | None) -> Written:
    """A name asks for a Kiln project even beside others."""
    if os.path.isdir(folder) and (note := _why_no_new_project(place_of(folder).root, name)):
        return Written([], [note])
    title = display_name(name if name is not None else os.path.basename(folder).strip(".") or "Project")
    content = serialise(ProjectFile(name=title, description=None, model_type="project").model_dump())
    os.makedirs(folder, exist_ok=True)
    with transaction(folder) as change:
        change.write(layout.PROJECT_FILE, content)
    return Written([Path(folder, layout.PROJECT_FILE)], [])


def _why_no_new_project(root: str, name: str | None) -> str | None:
    if os.path.lexists(os.path.join(root, layout.PROJECT_FILE)):
        ending = ", and keeps its name." if name else "."
        return f"{root} is a Kiln project already{ending}"
    if name is not None:
        return None
    # A server, a skill or an editor's settings is what a Kiln project has beside it, and no other host.
    found = [project for project in find_projects(FolderTree(root)) if project.format.run]
    # Tools that have lost their project.kiln need a new one.
    if not found or any(each.format.marker == layout.PROJECT_FILE and not each.root for each in found):
        return None
    titles = " and ".join(dict.fromkeys(project.format.title for project in found))
    return f"There are {titles} tools here. With --name, this makes a Kiln project as well."
