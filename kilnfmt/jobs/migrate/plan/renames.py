"""Keep calls and evals working when a tool has one function name in the source and another here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.model.documents import revised
from kilnfmt.formats.kiln.read.prompts import old_name_notes
from kilnfmt.formats.kiln.write.renaming import Renaming, rename_calls
from kilnfmt.jobs.migrate.plan.copies import Copy, read_present, written_files
from kilnfmt.jobs.migrate.record import FUNCTION, Tie, short_hash
from kilnfmt.jobs.migrate.results import Note
from kilnfmt.trees.base import relative
from kilnfmt.trees.listed import OverlayTree


class Rewrite(NamedTuple):
    """A tool, a judge or an eval of the destination's own. Files are named as seen from its folder."""

    artifact: Artifact
    old: Mapping[str, bytes]
    files: Mapping[str, bytes]


class _Rename(NamedTuple):
    tool: Artifact
    old: str
    new: str
    is_local: bool
    """Whether the destination made it, so that only what now arrives has the old name."""


def with_renames(project: Project, renames: Mapping[str, str]) -> tuple[Project, list[Note]]:
    """The source as it would be with these function names, by key. The source itself is not changed."""
    notes = []
    for key, new in renames.items():
        tool = next(artifact for artifact in project.artifacts if artifact.key == key)
        if tool.kind != "code_tool" or tool.problems:
            raise KilnfmtError(
                f"{tool.name} is not a code tool that loads", "`kilnfmt check` shows what is wrong"
            )
        renaming = rename_calls(project, tool, new, only=lambda caller: caller.kind == "code_tool")
        files = {path: data for _, changed in renaming.callers for path, data in changed.items()}
        files[tool.path] = revised(tool.kind, tool.fields, {FUNCTION: new}, like=tool.files[tool.path])
        hint = f"if it means the tool, write `{new}` in the copy"
        notes += [Note(f"{place} still says `{tool.function_name}`", hint) for place in renaming.mentions]
        project = read_kiln(OverlayTree(project.tree, files), project.root)
    return project, notes


def follow_renames(
    copies: Sequence[Copy], ties: Mapping[str, Tie], dest: Project
) -> tuple[list[Copy], list[Rewrite], list[Note]]:
    """The copies with their calls mended, the rest that is rewritten, and what a person must judge."""
    written = written_files(copies)
    by_folder = {copy.step.folder: copy for copy in copies}
    rewrites: dict[str, Rewrite] = {}
    notes = []
    for rename in _renames(copies, ties):
        renaming = _renamed_calls(rename, copies, dest, written)
        for caller, changed in renaming.callers:
            written |= changed
            folder = caller.folder or ""
            files = {relative(path, folder): content for path, content in changed.items()}
            before = read_present(dest, folder, files)
            copy = by_folder.get(folder)
            if copy and copy.step.files:
                step = copy.step._replace(files={**copy.step.files, **files})
                by_folder[folder] = copy._replace(step=step, old={**before, **copy.old})
            else:
                earlier = rewrites.get(caller.path, Rewrite(caller, {}, {}))
                rewrites[caller.path] = Rewrite(caller, {**before, **earlier.old}, {**earlier.files, **files})
        if not rename.is_local:
            notes.append(Note(f"the function name `{rename.old}` becomes `{rename.new}`", ""))
            notes += [Note(message, "") for message in old_name_notes(dest, rename.old, renaming.mentions)]
    return list(by_folder.values()), list(rewrites.values()), notes


def _renamed_calls(
    rename: _Rename, copies: Sequence[Copy], dest: Project, written: dict[str, bytes]
) -> Renaming:
    """Calls are found by the tool's name, so this looks at the result with the old name put back."""
    tool = rename.tool
    metadata = revised(tool.kind, tool.fields, {FUNCTION: rename.old}, like=tool.files[tool.path])
    view = read_kiln(OverlayTree(dest.tree, written | {tool.path: metadata}))
    try:
        return rename_calls(
            view, view.with_key(tool.key)[0], rename.new, only=_callers_to_mend(rename, copies)
        )
    except KilnfmtError as error:
        message = f"`{rename.old}` is to be called `{rename.new}`, but {error.message}"
        raise KilnfmtError(message, "mend that, or rename one of the two here; then try again") from None


def _renames(copies: Sequence[Copy], ties: Mapping[str, Tie]) -> Iterator[_Rename]:
    if not any(copy.step.files for copy in copies):
        return
    for copy in copies:
        if copy.present is None:
            continue
        ours = copy.present.function_name
        theirs = copy.original.artifact.function_name
        if not ours or not theirs or ours == theirs:
            continue
        tie = ties.get(copy.original.artifact.key)
        recorded = tie.origin.metadata.get(FUNCTION) if tie else short_hash(ours)
        if recorded == short_hash(theirs):
            yield _Rename(copy.present, theirs, ours, is_local=True)
        elif recorded == short_hash(ours) and copy.metadata_file in copy.step.files:
            yield _Rename(copy.present, ours, theirs, is_local=False)


def _callers_to_mend(rename: _Rename, copies: Sequence[Copy]) -> Callable[[Artifact], bool]:
    """Code that holds a conflict cannot be parsed. `check` finds its calls once that is resolved."""
    in_conflict = {copy.step.folder for copy in copies if copy.conflicts}
    arriving = {copy.step.folder for copy in copies if copy.step.files}
    if rename.is_local:
        return lambda artifact: artifact.folder in arriving and artifact.folder not in in_conflict
    # If the source has given the old name to another tool, what arrives means that one by it.
    is_reused = any(copy.original.artifact.function_name == rename.old for copy in copies)
    spared = in_conflict | arriving if is_reused else in_conflict
    return lambda artifact: artifact.folder not in spared
