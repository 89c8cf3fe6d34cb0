"""Start a tool for any host, from a template or from a function."""

import os
from collections.abc import Mapping
from pathlib import Path

from kilnfmt.convert.exporting import write_export
from kilnfmt.convert.tool import PortableTool, converter_of
from kilnfmt.core.lookup import locate
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import AnyFormat, Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where, find_projects
from kilnfmt.formats.kiln.check.tool_calls import uses_in
from kilnfmt.formats.kiln.model.names import function_name_fault
from kilnfmt.formats.registry import NEW_FORMATS, export_targets
from kilnfmt.jobs.migrate.converting import FINISHING
from kilnfmt.jobs.stubs import keep_stubs_current
from kilnfmt.jobs.write.from_function import Derived, derive
from kilnfmt.jobs.write.naming import function_name_for, title_of
from kilnfmt.jobs.write.new_in_kiln import new_kiln_tool
from kilnfmt.jobs.write.outcome import Outcome, written_outcome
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
    function, derived = function or (function_name_for(name) if name is not None else None), None
    if from_file is not None:
        derived = derive(os.fspath(from_file), function, description)
        derived = derived._replace(code=FINISHING.formatted([derived.code])[0])
        function, description = (
            function or function_name_for(derived.function),
            description or derived.description,
        )
    if function is None:
        raise KilnfmtError("the tool needs a name", "give NAME, or --from FILE.py")
    if host := export_targets().get(format):
        description = description or f"{title_of(function)}."
        outcome = _for_host(host, project, function, description, derived, approve)
    else:
        outcome = new_kiln_tool(project, name or function, function, description, derived, approve=approve)
    keep_stubs_current(project)
    return outcome


def _for_host(
    host: AnyFormat, where: Where, function: str, description: str, derived: Derived | None, approve: bool
) -> Outcome:
    if fault := function_name_fault(function):
        raise KilnfmtError(f"the function name `{function}` {fault}", "give another with --function")
    for use in uses_in(parsed(derived.code), ()) if derived else ():
        raise KilnfmtError(
            f"it calls `{use.name}` through Kiln, which {host.title} cannot", "leave out --format"
        )
    root, converter = locate(where or ".", [host.marker] if host.marker else []).root, converter_of(host)
    assert converter.from_portable and converter.template
    if derived:
        made = converter.from_portable(
            PortableTool(function, description, derived.schema, derived.code), root
        )
    else:
        made = converter.template(function, description, root)
    written = write_export(made, function, FINISHING, "choose another name")
    (project,) = (p for p in find_projects(FolderTree(root), recursive=False) if p.format is host)
    own = [artifact for artifact in project.artifacts if _is_among(project, artifact, written)]
    if approve and derived is None:
        grant_to_template(store := Store(project), own)
        confirm(store, own)
    called = next(filter(None, (artifact.function_name for artifact in own)), function)
    notes = [*(derived.notes if derived else ()), *made.notes]
    outcome = Outcome(None, title_of(function), called, Path(root), list(map(Path, written)), False, notes)
    if not own:
        return outcome
    paths = [path for artifact in own for path in artifact.files]
    judged = written_outcome(project, own, paths, approve=approve and derived is not None)
    return outcome._replace(id=judged.id, is_approved=judged.is_approved, unapproved=judged.unapproved)


def _is_among(project: Project, artifact: Artifact, written: Mapping[str, bytes]) -> bool:
    """Whether it was read from the very bytes that were written."""
    paths = {
        os.path.normpath(os.path.join(project.tree.root or "", p)): data for p, data in artifact.files.items()
    }
    return bool(paths) and paths.items() <= written.items() and not artifact.problems
