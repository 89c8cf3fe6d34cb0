"""Which project a migration takes tools from, and which tools."""

from collections.abc import Mapping, Sequence

from kilnfmt.core.lookup import Selection, find_one
from kilnfmt.core.model import REACHED_CODE, Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.format import KILN, read_kiln
from kilnfmt.formats.kiln.model.documents import revised
from kilnfmt.jobs.migrate.gathering import TRAVELLING, Source
from kilnfmt.jobs.migrate.record import FUNCTION
from kilnfmt.jobs.migrate.results import Note
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trees.listed import OverlayTree
from kilnfmt.trees.sources import OpenSource


def source_project(selection: Selection, name: str, tools: Sequence[str]) -> Project:
    projects = [project for project in selection.projects if project.format is KILN]
    if not projects:
        raise KilnfmtError(f"{name} holds no Kiln project", "convert its tools with `kilnfmt import`")
    if len(projects) > 1:
        projects = [project for project in projects if project.root == ""] or projects
    if len(projects) > 1 and tools:
        projects = list(dict.fromkeys(find_one(projects, tool)[0] for tool in tools))
    if len(projects) > 1:
        roots = ", ".join(project.root for project in projects[:5])
        message = f"{name} holds {len(projects)} Kiln projects: {roots}"
        raise KilnfmtError(message, "give one of them as SOURCE, or name tools of one with --tool")
    project = projects[0]
    if project.root and project.location:
        # A link to the rest of SOURCE is still a link out of the project.
        return read_kiln(FolderTree(project.location, confined=True))
    return project


def as_source(name: str, project: Project, opened: OpenSource) -> Source:
    tree = FolderTree(project.location, confined=True) if project.location else opened.tree
    return Source(name, project, tree)


def chosen_tools(project: Project, tools: Sequence[str], selection: Selection) -> list[Artifact]:
    """The tools named, or else all that SOURCE points at."""
    if not tools:
        return [a for a in project.artifacts if a.kind == "code_tool" and selection.holds(a)]
    chosen = {}
    for tool in tools:
        artifact = find_one([project], tool)[1]
        if artifact.part_of:
            artifact = next(a for a in project.artifacts if a.folder == artifact.folder)
        if artifact.kind in REACHED_CODE:
            raise KilnfmtError(f"`{tool}` is code of the checkout, which does not travel", "copy it by hand")
        if artifact.kind not in TRAVELLING or (artifact.kind == "tool_server" and artifact.function_name):
            raise KilnfmtError(
                f"`{tool}` belongs to a task, and cannot travel without it", "name a code tool"
            )
        chosen[artifact.path] = artifact
    return list(chosen.values())


def with_renames(project: Project, renames: Mapping[str, str]) -> tuple[Project, list[Note]]:
    """The source as it would be with these function names, by key. The source itself is not changed."""
    notes = []
    for key, new in renames.items():
        from kilnfmt.formats.kiln.write.renaming import rename_calls

        tool = next(artifact for artifact in project.artifacts if artifact.key == key)
        if tool.kind != "code_tool" or tool.problems:
            raise KilnfmtError(
                f"{tool.name} is not a code tool that loads", "`kilnfmt check` shows what is wrong"
            )
        renaming = rename_calls(project, tool, new, only=lambda caller: caller.kind == "code_tool")
        files = {path: data for _, changed in renaming.callers for path, data in changed.items()}
        files[tool.path] = revised(tool.kind, tool.fields, {FUNCTION: new}, like=tool.files[tool.path])
        notes += [
            Note(
                f"{place} still says `{tool.function_name}`",
                f"if it means the tool, write `{new}` in the copy",
            )
            for place in renaming.mentions
        ]
        project = read_kiln(OverlayTree(project.tree, files), project.root)
    return project, notes
