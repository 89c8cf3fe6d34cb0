"""From a TOOL argument to something that a host can run."""

from __future__ import annotations

from collections.abc import Sequence

from kilnfmt.core.lookup import find_all, find_one
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.run.support import run_support


def find_runnable(projects: Sequence[Project], tool: str) -> tuple[Project, Artifact]:
    try:
        find_all(projects, tool)
    except KilnfmtError as error:
        found = [
            (project, artifact)
            for project in projects
            if (host := run_support(project)).find
            for artifact in host.find(project, tool)
        ]
        if len(found) > 1:
            places = ", ".join(artifact.path for _, artifact in found[:5])
            hint = "run it from inside the project that you mean"
            raise KilnfmtError(f"`{tool}` names {len(found)} things: {places}", hint) from None
        if not found:
            raise _with_likely_cause(error, projects) from None
        return found[0]
    return find_one(projects, tool)


def executed_with(project: Project, artifact: Artifact) -> list[Artifact]:
    """`artifact`, and what its host executes along with it."""
    host = run_support(project)
    others = host.needs(project, artifact) if host.needs else ()
    return [artifact, *(other for other in others if other is not artifact)]


def _with_likely_cause(error: KilnfmtError, projects: Sequence[Project]) -> KilnfmtError:
    """A file that cannot be read has no id or function name to be found by."""
    for problem in (artifact.problems[0] for project in projects for artifact in project.unidentified):
        cause = f"{problem.path}:{problem.line}: {problem.message}"
        return KilnfmtError(f"{error.message}, unless it is this one: {cause}", problem.hint)
    return error
