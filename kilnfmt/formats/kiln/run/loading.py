"""Whether Kiln would load a tool, a judge or a server entry, and with which settings."""

from __future__ import annotations

from typing import Any

from kilnfmt.core.decoding import Reading
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.model.layout import PROJECT_FILE
from kilnfmt.formats.kiln.model.loadable import ENTRY_POINTS, code_fault, is_plainly_valid
from kilnfmt.languages.python.parsing import SyntaxFault, parse_python
from kilnfmt.run.job import CallRefused
from kilnfmt.run.support import require_readable
from kilnfmt.trees.base import join


def load(artifact: Artifact) -> dict[str, Any]:
    """The artifact's fields as Kiln would hold them. Raises `CallRefused` if Kiln would refuse it."""
    require_readable(artifact)
    for source in artifact.sources:
        if fault := code_fault(source.text, ENTRY_POINTS[artifact.kind]):
            if isinstance(parsed := parse_python(source.text), SyntaxFault) and parsed.needs:
                raise KilnfmtError(f"cannot run {source.path}: {parsed.message}", parsed.hint)
            raise CallRefused(f"Kiln would not load {source.path}: it {fault}", "`kilnfmt check` shows more")
    return _fields(artifact.kind, artifact.path, artifact.fields)


def load_project(project: Project) -> None:
    """Kiln reaches no tool of a project that it cannot load. A tool with no project may still be tried."""
    if PROJECT_FILE in project.tree.entries(project.root):
        reading = Reading(project.tree)
        path = join(project.root, PROJECT_FILE)
        data = reading.json_object(path)
        if reading.problems:
            problem = reading.problems[0]
            raise CallRefused(f"Kiln would not load {path}: {problem.message}", problem.hint)
        _fields("project_file", path, data or {})


def _fields(kind: str, path: str, data: dict[str, Any]) -> dict[str, Any]:
    if is_plainly_valid(kind, data):
        return data
    from kilnfmt.formats.kiln.model.documents import canonical, refusals

    if refused := list(refusals(kind, data)):
        _, message, hint = refused[0]
        raise CallRefused(f"Kiln would not load {path}: {message}", hint)
    return canonical(kind, data)
