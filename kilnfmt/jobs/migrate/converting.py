"""Import tools into a Kiln project, and export them from any format to another. Nothing is approved."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError

from kilnfmt.check.checkers.ruff import format_python
from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.engine import check
from kilnfmt.convert.exporting import Exported, Finishing, export
from kilnfmt.convert.tool import CannotKeep, PortableTool, converter_of, tools_in
from kilnfmt.core.graph import grouped
from kilnfmt.core.lookup import Selection, everything, find_one
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where, find_projects, open_source, projects_for, select_in
from kilnfmt.formats.kiln.format import KILN
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.documents import explain, serialise
from kilnfmt.formats.kiln.model.names import NAME_LENGTH, RESERVED_PARAMETERS, folder_name, tidy_name
from kilnfmt.formats.kiln.providers.flaws import description_flaws, schema_flaws
from kilnfmt.formats.kiln.providers.rewriting import for_all_providers
from kilnfmt.formats.kiln.write.project import CodeTool, KilnProject, open_project, tool_files
from kilnfmt.formats.kiln.write.writing import recover
from kilnfmt.formats.registry import FORMATS, export_targets
from kilnfmt.jobs.options import options_of
from kilnfmt.trees.ignored import ignored_in_source
from kilnfmt.trees.listed import MemoryTree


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
    with open_source(os.fspath(source)) as opened:
        return import_into(
            project, select_in(opened), [tools] if isinstance(tools, str) else tools, FINISHING, force=force
        )


def export_tool(
    project: Where, tool: str, *, to: str, output: str | os.PathLike[str], force: bool = False
) -> Exported:
    """Write a tool in the format named `to`. `output` is the file, or the folder for it."""
    if to not in (targets := export_targets()):
        raise KilnfmtError(f"kilnfmt cannot export to `{to}`", f"choose one of {', '.join(targets)}")
    return export(projects_for(project, [tool]), tool, targets[to], os.fspath(output), FINISHING, force=force)


def import_into(
    dest: KilnProject, source: Selection, names: Sequence[str], finishing: Finishing, *, force: bool
) -> Import:
    """Convert the tools with these names, or with none all in `source`. Nothing is approved."""
    chosen, left = _choose(source, names)
    found: list[tuple[Artifact, PortableTool]] = []
    refusals = []
    paths = grouped((project, path) for project, artifact, _ in chosen for path in artifact.files)
    ignored = {path for project, files in paths.items() for path in ignored_in_source(project.tree, files)}
    for project, artifact, name in chosen:
        if private := sorted(ignored.intersection(artifact.files)):
            message = f"git ignores {private[0]}, so it is not copied into a tool that would be committed"
            refusals.append(KilnfmtError(message, "commit it first, or choose the others with --tool"))
            continue
        try:
            tools = tools_in(project, artifact, name, finishing.options_of(project))
        except KilnfmtError as error:
            refusals.append(error)
            continue
        left += [] if tools else [artifact]
        found += [
            (artifact, tool) for tool in tools if not any(a is artifact and t == tool for a, t in found)
        ]
    if not found and not refusals:
        raise KilnfmtError("the source holds no tool to import", "`kilnfmt list` there shows what it holds")
    is_rerun = recover(dest.root)
    present = {tool.tool_function_name: tool for tool in dest.tools() if not tool.is_archived}
    planned: dict[str, Imported] = {}
    for (artifact, tool), code in zip(
        found, finishing.formatted([tool.code for _, tool in found]), strict=True
    ):
        try:
            item = _plan_tool(
                tool._replace(code=code), artifact.path, present, force=force, is_rerun=is_rerun
            )
        except KilnfmtError as error:
            refusals.append(error)
            continue
        name = item.tool.tool_function_name
        if (other := planned.setdefault(name, item)) is not item:
            message = f"tools in {other.origin} and {item.origin} would both be called `{name}`"
            refusals.append(KilnfmtError(message, "rename one, or choose one with --tool"))
    refusals += finishing.refusals(*_as_project(list(planned.values())))
    if refusals:
        return Import(refusals=refusals)
    dest.save_all(item.tool for item in planned.values())
    return Import(list(planned.values()), left=left)


def _choose(
    source: Selection, names: Sequence[str]
) -> tuple[list[tuple[Project, Artifact, str | None]], list[Artifact]]:
    projects = [project for project in source.projects if project.format is not KILN]
    if not projects:
        raise KilnfmtError("the source is a Kiln project already", "copy its tools with `kilnfmt migrate`")
    held = [(p, a) for p, a in everything(projects) if source.holds(a)]
    tools = [(p, a) for p, a in held if a.kind in converter_of(p.format).kinds]
    if not names:
        others = [a for p, a in held if a.kind not in converter_of(p.format).kinds]
        return [(p, a, None) for p, a in tools or held], others
    narrowed = [Project(p.format, p.tree, p.root, [a for q, a in tools if q is p]) for p in projects]
    chosen: list[tuple[Project, Artifact, str | None]] = []
    for name in names:
        try:
            part, artifact = find_one(narrowed, name)
            chosen.append((projects[narrowed.index(part)], artifact, name))
        except KilnfmtError:
            # It may name something that is no tool, which deserves a refusal that says so.
            project, artifact = find_one(projects, name)
            if not source.holds(artifact):
                raise
            chosen.append((project, artifact, name))
    return chosen, []


def _plan_tool(
    tool: PortableTool, origin: str, present: dict[str, CodeTool], *, force: bool, is_rerun: bool
) -> Imported:
    tool = _for_providers(tool)
    name, notes = tool.function_name, tool.notes
    if reserved := [key for key in RESERVED_PARAMETERS if key in tool.schema.get("properties", ())]:
        losses = [f"its parameter `{key}`, a name that Kiln keeps for itself" for key in reserved]
        raise CannotKeep(tool.name or name, losses, f"rename it in {origin}, then import it again")
    title = tidy_name(tidy_name(tool.name)[:NAME_LENGTH]) or tidy_name(name.replace("_", " ").title())
    fields: dict[str, Any] = {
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
    try:
        made = CodeTool(**fields)
    except ValidationError as error:
        _, message, _ = next(explain(error))
        hint = f"mend it in {origin}, then import it again"
        raise KilnfmtError(f"Kiln would refuse {tool.function_name}: {message}", hint) from None
    if name not in present:
        return Imported(made, origin, False, notes)
    if is_rerun and all(getattr(present[name], key) == value for key, value in fields.items()):
        return Imported(present[name], origin, False, notes)  # The killed run got this far.
    if not force:
        message = f"the project already has a tool called `{name}` (id {present[name].id})"
        raise KilnfmtError(message, "pass --force to replace it")
    # The id stays, so that all that refers to the tool still does.
    old = present[name]
    for key, value in fields.items():
        if key != "description" or value is not None:
            setattr(old, key, value)
    return Imported(old, origin, True, notes)


def _for_providers(tool: PortableTool) -> PortableTool:
    schema, notes = for_all_providers(tool.schema)
    left = [
        spot for spot in schema_flaws(schema) + description_flaws(tool.description) if not spot.flaw.is_slight
    ]
    notes += [
        f"This could not be rewritten: {spot.told()}. To mend it, {spot.flaw.hint}." for spot in left[:10]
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


def _formatted(texts: Sequence[str]) -> list[str]:
    """A text that does not parse is left for the check to report."""
    return [new or old for old, new in zip(texts, format_python(texts), strict=True)]


def _refusals(files: Mapping[str, bytes], owners: Mapping[str, str]) -> list[KilnfmtError]:
    refusals = []
    with CheckSession(FORMATS) as session:
        verdicts = check(find_projects(MemoryTree(files)), session)
    for _, artifact, findings in verdicts:
        if errors := [finding for finding in findings if finding.severity == "error"]:
            causes = "; ".join(dict.fromkeys(f"{error.message} [{error.rule}]" for error in errors[:10]))
            message = f"{owners.get(artifact.path, artifact.name)} would not work once converted: {causes}"
            refusals.append(
                KilnfmtError(message, ": ".join(filter(None, ["change the original first", errors[0].hint])))
            )
    return refusals


FINISHING = Finishing(options_of, _formatted, _refusals)
