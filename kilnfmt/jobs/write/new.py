"""Start a tool for any host, from a template or from a function."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from kilnfmt.convert.exporting import write_export
from kilnfmt.convert.tool import Export, PortableTool, converter_of
from kilnfmt.core.lookup import locate
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import AnyFormat, Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where, find_projects
from kilnfmt.formats.kiln.check.tool_calls import uses_in
from kilnfmt.formats.registry import NEW_FORMATS, export_targets
from kilnfmt.jobs.migrate.converting import FINISHING
from kilnfmt.jobs.stubs import keep_stubs_current
from kilnfmt.jobs.write.from_function import Derived, derive
from kilnfmt.jobs.write.naming import function_name_for, require_valid_name, title_of
from kilnfmt.jobs.write.new_in_kiln import _new_outcome, new_kiln_tool
from kilnfmt.jobs.write.outcome import Outcome
from kilnfmt.languages.python.rewriting import parsed
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trust.policy import confirm, grant_to_template
from kilnfmt.trust.store import Store


def new_tool(
    project: Where,
    name: str | None = None,
    *,
    function: str | None = None,
    description: str | None = None,
    from_file: str | os.PathLike[str] | None = None,
    approve: bool | None = None,
    format: str = "kiln",
) -> Outcome:
    """`name` is a display name or a function name; the other is made from it.

    With `from_file` (FILE or FILE:FUNCTION), the code, the schema and the descriptions come from a
    function, and the tool is checked. Unless `approve` says otherwise, a template is approved, and code
    from a file is not: it brings along whatever that imports.
    """
    if approve is None:
        approve = from_file is None
    if format not in NEW_FORMATS:
        raise KilnfmtError(f"there is no template for `{format}`", f"choose one of {', '.join(NEW_FORMATS)}")
    if not function:
        function = None if name is None else function_name_for(name)
    derived = None
    if from_file is not None:
        derived = derive(os.fspath(from_file), function, description)
        derived = derived._replace(code=FINISHING.formatted([derived.code])[0])
        function = function or function_name_for(derived.function)
        description = description or derived.description
    if function is None:
        raise KilnfmtError("the tool needs a name", "give NAME, or --from FILE.py")
    if host := export_targets().get(format):
        description = description or f"{title_of(function)}."
        outcome = _new_host_tool(host, project, function, description, derived, approve)
    else:
        outcome = new_kiln_tool(project, name or function, function, description, derived, approve=approve)
    keep_stubs_current(project)
    return outcome


def _new_host_tool(
    host: AnyFormat, where: Where, function: str, description: str, derived: Derived | None, approve: bool
) -> Outcome:
    """For any host but Kiln, the tool is written as `export` would write it."""
    require_valid_name(function)
    if derived:
        _require_no_kiln_calls(host, derived.code)
    root = locate(where or ".", [host.marker] if host.marker else []).root
    export = _export(host, root, function, description, derived)
    written = write_export(export, function, FINISHING, "choose another name")
    project, own = _read_back(host, root, written)
    if approve and derived is None:
        store = Store(project)
        grant_to_template(store, own)
        confirm(store, own)
    outcome = Outcome(
        id=None,
        name=title_of(function),
        function_name=_function_name_in(own) or function,
        folder=Path(root),
        changed=list(map(Path, written)),
        is_approved=False,
        notes=list(export.notes),
    )
    if not own:
        return outcome
    judged = _new_outcome(project, own, approve=approve and derived is not None)
    return outcome._replace(id=judged.id, is_approved=judged.is_approved, unapproved=judged.unapproved)


def _require_no_kiln_calls(host: AnyFormat, code: str) -> None:
    if uses := list(uses_in(parsed(code), ())):
        message = f"it calls `{uses[0].name}` through Kiln, which {host.title} cannot"
        raise KilnfmtError(message, "leave out --format")


def _export(host: AnyFormat, root: str, function: str, description: str, derived: Derived | None) -> Export:
    converter = converter_of(host)
    assert converter.from_portable and converter.template
    if derived is None:
        return converter.template(function, description, root)
    export = converter.from_portable(PortableTool(function, description, derived.schema, derived.code), root)
    return export._replace(notes=(*derived.notes, *export.notes))


def _read_back(host: AnyFormat, root: str, written: Mapping[str, bytes]) -> tuple[Project, list[Artifact]]:
    """The host's project at `root`, and in it what was just written."""
    (project,) = (each for each in find_projects(FolderTree(root), recursive=False) if each.format is host)
    return project, [artifact for artifact in project.artifacts if _is_among(project, artifact, written)]


def _function_name_in(artifacts: Sequence[Artifact]) -> str | None:
    for artifact in artifacts:
        if artifact.function_name:
            return artifact.function_name
    return None


def _is_among(project: Project, artifact: Artifact, written: Mapping[str, bytes]) -> bool:
    """Whether it was read from the very bytes that were written."""
    paths = {
        os.path.normpath(os.path.join(project.tree.root or "", p)): data for p, data in artifact.files.items()
    }
    return bool(paths) and paths.items() <= written.items() and not artifact.problems
