"""Format a project: metadata as Kiln writes it, and Python as ruff does."""

from typing import NamedTuple

from kilnfmt.check.config import is_excluded
from kilnfmt.check.engine import Filter
from kilnfmt.check.formatter import format_python
from kilnfmt.check.settings import Settings
from kilnfmt.core.model import Artifact
from kilnfmt.core.positions import repeated_keys
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.code import CODE_BYTES, ENTRY_POINTS, code_size
from kilnfmt.formats.kiln.documents import canonical, refusals, serialise
from kilnfmt.formats.kiln.models import MODELS


class Formatted(NamedTuple):
    changes: dict[str, bytes]
    """The new bytes of each file that would change."""
    skipped: dict[str, str]
    """Why each file that was left alone could not be formatted."""
    examined: int


def formatted(project: Project, settings: Settings, only: Filter) -> Formatted:
    every = (*project.artifacts, *project.context)
    artifacts = [a for a in every if only(project, a) and not is_excluded(settings, project, a)]
    skipped = {problem.path: problem.message for artifact in artifacts for problem in artifact.problems}
    results: dict[str, bytes] = {}
    for artifact in artifacts:
        if artifact.kind in MODELS and artifact.path.endswith(".kiln") and artifact.data is not None:
            try:
                results[artifact.path] = _metadata(artifact)
            except KilnfmtError as error:
                skipped[artifact.path] = error.message
    # Code inside a JSON string stays as it is.
    sources = [(a, s) for a in artifacts for s in a.sources if s.language == "python" and not s.pointer]
    for (artifact, source), text in zip(sources, format_python([s.text for _, s in sources]), strict=True):
        if text is None:
            skipped[source.path] = "the code has a syntax error"
        elif artifact.kind in ENTRY_POINTS and code_size(text) > CODE_BYTES >= code_size(source.text):
            skipped[source.path] = "once formatted, the code would be too large for Kiln"
        elif source.text.encode() == artifact.files.get(source.path):
            results[source.path] = text.encode()
    changes = {path: data for path, data in results.items() if data != project.tree.read(path)}
    return Formatted(changes, skipped, len(results))


def _metadata(artifact: Artifact) -> bytes:
    before = artifact.files[artifact.path]
    for refusal in refusals(artifact.kind, artifact.data):
        raise KilnfmtError(refusal.message)
    for first, _ in repeated_keys(before.decode()):
        raise KilnfmtError(f"the key {first.key!r} is given twice, and one value would be lost")
    return serialise(canonical(artifact.kind, artifact.data), like=before)
