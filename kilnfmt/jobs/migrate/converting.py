"""Import tools into a Kiln project, and export them from any format to another. Nothing is approved."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError

from kilnfmt.convert.exporting import Exported, export
from kilnfmt.convert.tool import CannotKeep, PortableTool, converter_of, tools_in
from kilnfmt.core.graph import grouped
from kilnfmt.core.lookup import Selection, everything, find_one
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where, open_source, projects_for, select_in
from kilnfmt.formats.kiln.format import KILN
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.documents import explain, serialise
from kilnfmt.formats.kiln.model.names import NAME_LENGTH, RESERVED_PARAMETERS, folder_name, tidy_name
from kilnfmt.formats.kiln.providers.rewriting import for_all_providers
from kilnfmt.formats.kiln.write.project import (
    CodeTool,
    KilnProject,
    live_tools_called,
    open_project,
    tool_files,
)
from kilnfmt.formats.kiln.write.writing import recover
from kilnfmt.formats.providers.flaws import description_flaws, schema_flaws
from kilnfmt.formats.registry import export_targets
from kilnfmt.jobs.options import options_of
from kilnfmt.jobs.stubs import keep_stubs_current
from kilnfmt.jobs.write.finishing import FINISHING
from kilnfmt.trees.ignored import ignored_in_source


class _Choice(NamedTuple):
    project: Project
    artifact: Artifact
    name: str | None
    """The one tool that is wanted of it. With None, all are."""


class Imported(NamedTuple):
    tool: CodeTool
    origin: str
    """The file that it came from, as a path in the source."""
    replaced: bool
    notes: tuple[str, ...]


class Import(NamedTuple):
    """The tools that an import wrote, or why it wrote none."""

    imported: Sequence[Imported] = ()
    refusals: Sequence[KilnfmtError] = ()
    """With any, nothing was written."""
    left: Sequence[Artifact] = ()
    """What the source holds besides tools, such as workflows."""


def import_tools(
    source: str | os.PathLike[str],
    dest: str | os.PathLike[str],
    *,
    tools: Sequence[str] = (),
    force: bool = False,
) -> Import:
    """Convert `tools`, or all, from a file, a folder, a zip or a git URL. One refusal stops them all."""
    project = open_project(dest)
    if isinstance(tools, str):
        tools = [tools]
    with open_source(os.fspath(source)) as opened:
        result = _import_into(project, select_in(opened), tools, force=force)
    keep_stubs_current(project.root)
    return result


def export_tool(
    project: Where, tool: str, *, to: str, output: str | os.PathLike[str], force: bool = False
) -> Exported:
    """Write a tool in the format named `to`. `output` is the file, or the folder for it."""
    if to not in (targets := export_targets()):
        raise KilnfmtError(f"kilnfmt cannot export to `{to}`", f"choose one of {', '.join(targets)}")
    return export(projects_for(project, [tool]), tool, targets[to], os.fspath(output), FINISHING, force=force)


def _import_into(dest: KilnProject, source: Selection, names: Sequence[str], *, force: bool) -> Import:
    chosen, others = _choose(source, names)
    found, refusals, without_tools = _portable_tools(chosen)
    if not found and not refusals:
        raise KilnfmtError("the source holds no tool to import", "`kilnfmt list` there shows what it holds")
    planned, unfit = _plan_import(dest, found, force=force)
    refusals += unfit
    refusals += FINISHING.refusals(*_as_project(planned))
    if refusals:
        return Import(refusals=refusals)
    dest.save_all(item.tool for item in planned)
    return Import(planned, left=others + without_tools)


def _choose(source: Selection, names: Sequence[str]) -> tuple[list[_Choice], list[Artifact]]:
    """What to convert, and with no `names` what the source holds besides."""
    projects = [project for project in source.projects if project.format is not KILN]
    if not projects:
        raise KilnfmtError("the source is a Kiln project already", "copy its tools with `kilnfmt migrate`")
    tools = []
    others = []
    for project, artifact in everything(projects):
        if not source.holds(artifact):
            continue
        if artifact.kind in converter_of(project.format).kinds:
            tools.append(_Choice(project, artifact, None))
        else:
            others.append(_Choice(project, artifact, None))
    if names:
        return _choose_by_name(source, projects, tools, names), []
    # With no tool at all, each of the others gets a refusal that says what it is.
    return tools or others, [choice.artifact for choice in others]


def _choose_by_name(
    source: Selection, projects: Sequence[Project], tools: Sequence[_Choice], names: Sequence[str]
) -> list[_Choice]:
    narrowed = []
    for project in projects:
        own = [choice.artifact for choice in tools if choice.project is project]
        narrowed.append(Project(project.format, project.tree, project.root, own))
    chosen = []
    for name in names:
        try:
            part, artifact = find_one(narrowed, name)
            project = projects[narrowed.index(part)]
        except KilnfmtError:
            # It may name something that is no tool, which deserves a refusal that says so.
            project, artifact = find_one(projects, name)
            if not source.holds(artifact):
                raise
        chosen.append(_Choice(project, artifact, name))
    return chosen


def _portable_tools(
    chosen: Sequence[_Choice],
) -> tuple[list[tuple[Artifact, PortableTool]], list[KilnfmtError], list[Artifact]]:
    """The tools, each after its artifact; the refusals; and the artifacts that turn out to hold no tool."""
    ignored = _ignored_files(chosen)
    found: list[tuple[Artifact, PortableTool]] = []
    refusals = []
    without_tools = []
    for project, artifact, name in chosen:
        if private := ignored.intersection(artifact.files):
            message = f"git ignores {min(private)}, so it is not copied into a tool that would be committed"
            refusals.append(KilnfmtError(message, "commit it first, or choose the others with --tool"))
            continue
        try:
            tools = tools_in(project, artifact, name, options_of(project))
        except KilnfmtError as error:
            refusals.append(error)
            continue
        if not tools:
            without_tools.append(artifact)
        # Two names may lead to one tool.
        earlier = [tool for holder, tool in found if holder is artifact]
        found += [(artifact, tool) for tool in tools if tool not in earlier]
    return found, refusals, without_tools


def _ignored_files(chosen: Sequence[_Choice]) -> set[str]:
    paths = grouped((project, path) for project, artifact, _ in chosen for path in artifact.files)
    return {path for project, files in paths.items() for path in ignored_in_source(project.tree, files)}


def _plan_import(
    dest: KilnProject, found: Sequence[tuple[Artifact, PortableTool]], *, force: bool
) -> tuple[list[Imported], list[KilnfmtError]]:
    is_rerun = recover(dest.root)
    present = live_tools_called(dest, {tool.function_name for _, tool in found})
    codes = FINISHING.formatted([tool.code for _, tool in found])
    planned: dict[str, Imported] = {}
    refusals = []
    for (artifact, tool), code in zip(found, codes, strict=True):
        try:
            item = _plan_tool(
                tool._replace(code=code), artifact.path, present, force=force, is_rerun=is_rerun
            )
        except KilnfmtError as error:
            refusals.append(error)
            continue
        name = item.tool.tool_function_name
        if name in planned:
            message = f"tools in {planned[name].origin} and {item.origin} would both be called `{name}`"
            refusals.append(KilnfmtError(message, "rename one, or choose one with --tool"))
        else:
            planned[name] = item
    return list(planned.values()), refusals


def _plan_tool(
    tool: PortableTool, origin: str, present: dict[str, CodeTool], *, force: bool, is_rerun: bool
) -> Imported:
    tool = _for_providers(tool)
    fields = _kiln_fields(tool, origin)
    made = _validated(fields, origin)
    old = present.get(tool.function_name)
    if old is None:
        return Imported(made, origin, False, tool.notes)
    if is_rerun and all(getattr(old, key) == value for key, value in fields.items()):
        return Imported(old, origin, False, tool.notes)  # The killed run got this far.
    if not force:
        message = f"the project already has a tool called `{tool.function_name}` (id {old.id})"
        raise KilnfmtError(message, "pass --force to replace it")
    # The id stays, so that all that refers to the tool still does.
    for key, value in fields.items():
        if key != "description" or value is not None:
            setattr(old, key, value)
    return Imported(old, origin, True, tool.notes)


def _kiln_fields(tool: PortableTool, origin: str) -> dict[str, Any]:
    name = tool.function_name
    if reserved := [key for key in RESERVED_PARAMETERS if key in tool.schema.get("properties", ())]:
        losses = [f"its parameter `{key}`, a name that Kiln keeps for itself" for key in reserved]
        raise CannotKeep(tool.name or name, losses, f"rename it in {origin}, then import it again")
    title = tidy_name(tidy_name(tool.name)[:NAME_LENGTH]) or tidy_name(name.replace("_", " ").title())
    return {
        "name": title,
        "description": tool.team_notes,
        "is_archived": tool.archived,
        "tool_function_name": name,
        "tool_description": tool.description,
        "parameters_schema": dict(tool.schema),
        "timeout_seconds": tool.timeout_seconds,
        "tool_allowlist": [],
        "code": tool.code,
    }


def _validated(fields: dict[str, Any], origin: str) -> CodeTool:
    try:
        return CodeTool(**fields)
    except ValidationError as error:
        _, message, _ = next(explain(error))
        hint = f"mend it in {origin}, then import it again"
        raise KilnfmtError(f"Kiln would refuse {fields['tool_function_name']}: {message}", hint) from None


def _for_providers(tool: PortableTool) -> PortableTool:
    schema, notes = for_all_providers(tool.schema)
    left = [
        spot for spot in schema_flaws(schema) + description_flaws(tool.description) if not spot.flaw.is_slight
    ]
    notes += [
        f"This could not be rewritten: {spot.message()}. To mend it, {spot.flaw.hint}." for spot in left[:10]
    ]
    return tool._replace(schema=schema, notes=(*tool.notes, *notes))


def _as_project(items: Sequence[Imported]) -> tuple[dict[str, bytes], dict[str, str]]:
    """The files of a project that holds only these tools, and the tool that each file belongs to."""
    files = {layout.PROJECT_FILE: serialise({"v": 1, "id": "1", "name": "Import", "model_type": "project"})}
    owners = {}
    for tool, origin, _, _ in items:
        folder = f"{layout.TOOLS_FOLDER}/{folder_name(tool.id or '', tool.name)}"
        files |= {f"{folder}/{name}": data for name, data in tool_files(tool).items()}
        owners[f"{folder}/{layout.TOOL_FILE}"] = f"{tool.tool_function_name} (from {origin})"
    return files, owners
