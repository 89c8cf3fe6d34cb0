"""Import tools into a Kiln project, and export them from any format to another. Nothing is approved."""

import os
from collections.abc import Mapping, Sequence

from kilnfmt.check.checkers.ruff import format_python
from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.engine import check
from kilnfmt.convert.exporting import Exported, Finishing, export
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where, find_projects, open_source, projects_for, select_in
from kilnfmt.formats.kiln.write.project import open_project
from kilnfmt.formats.registry import FORMATS, export_targets
from kilnfmt.jobs.migrate.importing import Import, import_into
from kilnfmt.jobs.options import options_of
from kilnfmt.trees.listed import MemoryTree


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
