"""Rename a tool: its display name with its folder, and its function name with the calls to it."""

import os
from collections.abc import Sequence
from contextlib import suppress

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.wording import first_few
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.documents import revised
from kilnfmt.formats.kiln.model.names import free_folder_name
from kilnfmt.formats.kiln.read.children import files_under
from kilnfmt.formats.kiln.read.prompts import old_name_notes
from kilnfmt.formats.kiln.write.renaming import rename_calls
from kilnfmt.jobs.stubs import keep_stubs_current
from kilnfmt.jobs.write.naming import display_name, is_function_name, require_free, title_of
from kilnfmt.jobs.write.outcome import Outcome, Rewrite, find_tool, is_unfinished, require_metadata, rewrite
from kilnfmt.trees.base import basename, fold, join, parent, relative
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.ignored import ignored_in_folder, ignored_in_tree


def rename_tool(
    project: Where, tool: str, new: str | None = None, *, name: str | None = None, function: str | None = None
) -> Outcome:
    """Set the display `name`, the `function` name, or both.

    `new` is the function name if it is in snake_case, and else the display name. A display name that
    only spelt out the old function name then follows it.
    """
    found, artifact = _find(project, tool, [function, new, name])
    require_metadata(artifact)
    name, function = _new_names(artifact, new, name, function)
    changes = {}
    notes = []
    rewrites: list[Rewrite] = []
    if name is not None and name != artifact.fields.get("name"):
        changes["name"] = name
    if function is not None and function != artifact.function_name:
        if not artifact.archived:
            require_free(found, function, artifact)
        renaming = rename_calls(found, artifact, function)
        changes["tool_function_name"] = function
        rewrites += renaming.callers
        notes = old_name_notes(found, artifact.function_name, renaming.mentions)
    content = revised(artifact.kind, artifact.fields, changes, like=artifact.files[artifact.path])
    # The tool itself comes last: after a kill it still has its old name, so the same command finishes.
    rewrites.append((artifact, {artifact.path: content} if changes else {}))
    move = _folder_move(found, artifact, name)
    if move and (exposed := _no_longer_ignored(found, *move)):
        notes.append(f"its folder keeps its name, since git ignores {first_few(exposed)} only under that")
        move = None
    outcome = rewrite(found, rewrites, move=move)
    keep_stubs_current(project, found.location)
    return outcome._replace(notes=notes)


def _new_names(
    tool: Artifact, new: str | None, name: str | None, function: str | None
) -> tuple[str | None, str | None]:
    """The display name and the function name, with `new` put in the place of the one that it looks like."""
    if new is not None and function is None and is_function_name(new):
        function = new
        if name is None and _is_named_after_function(tool):
            name = title_of(new)
    elif new is not None and name is None:
        name = new
    elif new is not None or (name is None and function is None):
        raise KilnfmtError(
            "give one new display name, one new function name, or both", "see `kilnfmt rename -h`"
        )
    if name is not None:
        name = display_name(name)
    return name, function


def _is_named_after_function(tool: Artifact) -> bool:
    function = tool.function_name or ""
    return tool.name.casefold() in (function, title_of(function).casefold())


def _find(where: Where, tool: str, new_names: Sequence[str | None]) -> tuple[Project, Artifact]:
    """After a kill, the tool may have its new folder or its new names already."""
    other_names: list[str | None] = []
    if is_unfinished(where):
        folder = os.path.normpath(tool.removesuffix(layout.TOOL_CODE).removesuffix(layout.TOOL_FILE))
        id = os.path.basename(folder).partition(" - ")[0]
        other_names = [id, *new_names]
    try:
        return find_tool(where, tool, ("code_tool",))
    except KilnfmtError:
        for other in filter(None, other_names):
            with suppress(KilnfmtError):
                return find_tool(where, other, ("code_tool",))
        raise


def _folder_move(project: Project, tool: Artifact, name: str | None) -> tuple[str, str] | None:
    """The tool's folder and the one that Kiln would make for `name`, if they differ."""
    folder = tool.folder or ""
    if name is None or tool.id is None or parent(folder) != layout.TOOLS_FOLDER:
        return None
    others = {fold(entry) for entry in project.tree.entries(parent(folder)) if entry != basename(folder)}
    wanted = join(parent(folder), free_folder_name(tool.id, name, others))
    return None if wanted == folder else (folder, wanted)


def _no_longer_ignored(project: Project, old: str, new: str) -> list[str]:
    """The files that a rule outside the folder ignores by its present name."""
    names = [relative(path, old) for path, _ in files_under(project.tree, old, [])]
    if ".gitignore" in names:
        own = ignored_in_tree(FolderTree(os.path.join(project.location or "", old)), names)
        names = [name for name in names if name not in own]
    paths = [join(folder, name) for folder in (old, new) for name in names]
    ignored = ignored_in_folder(project.location or "", paths)
    return [name for name in names if join(old, name) in ignored and join(new, name) not in ignored]
