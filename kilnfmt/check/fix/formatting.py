"""Format a project: metadata as its host writes it, and Python as ruff does."""

from typing import NamedTuple

from kilnfmt.check.checkers.ruff import format_python
from kilnfmt.check.config import is_excluded
from kilnfmt.check.fix.writing import NOT_THE_SAME, altered
from kilnfmt.check.rule import CheckSupport
from kilnfmt.check.settings import Settings
from kilnfmt.core.lookup import Filter
from kilnfmt.core.model import REACHED_CODE
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.parsing import SyntaxFault, parse_python


class Formatted(NamedTuple):
    changes: dict[str, bytes]
    """The new bytes of each file that would change."""
    skipped: dict[str, str]
    """Why each file that was left alone could not be formatted."""
    examined: int


def formatted(project: Project, support: CheckSupport, settings: Settings, only: Filter) -> Formatted:
    every = (*project.artifacts, *project.related)
    artifacts = [
        a
        for a in every
        if a.kind not in REACHED_CODE and only(project, a) and not is_excluded(settings, project, a)
    ]
    skipped = {problem.path: problem.message for artifact in artifacts for problem in artifact.problems}
    results: dict[str, bytes] = {}
    for artifact in artifacts:
        try:
            if support.format_metadata and (metadata := support.format_metadata(artifact)) is not None:
                results[artifact.path] = metadata
        except KilnfmtError as error:
            skipped[artifact.path] = error.message
    # Code inside a JSON string stays as it is.
    sources = [(a, s) for a in artifacts for s in a.sources if s.language == "python" and not s.pointer]
    texts = format_python([source.text for _, source in sources], settings.python_version)
    for (artifact, source), text in zip(sources, texts, strict=True):
        if text is None:
            skipped[source.path] = _why_unparsed(source.text)
        elif support.is_too_large(artifact, text) and not support.is_too_large(artifact, source.text):
            skipped[source.path] = f"once formatted, the code would be too large for {project.format.title}"
        elif source.text.encode() == artifact.files.get(source.path):
            results[source.path] = text.encode()
    read = {path: data for artifact in artifacts for path, data in artifact.files.items()}
    changes = {path: data for path, data in results.items() if data != read[path]}
    for path in sorted(altered(project, changes)):
        skipped[path] = NOT_THE_SAME
        del changes[path], results[path]
    return Formatted(changes, skipped, len(results))


def _why_unparsed(text: str) -> str:
    fault = parse_python(text)
    return fault.message if isinstance(fault, SyntaxFault) and fault.needs else "the code has a syntax error"
