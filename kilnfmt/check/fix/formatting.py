"""Format a project: metadata as its host writes it, and Python as ruff does."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from kilnfmt.check.config import is_excluded
from kilnfmt.check.fix.ruff_format import format_python
from kilnfmt.check.fix.ruff_style import ruff_styles
from kilnfmt.check.fix.writing import NOT_THE_SAME, altered
from kilnfmt.check.rule import CheckSupport
from kilnfmt.check.settings import Settings
from kilnfmt.core.fingerprint import Inputs
from kilnfmt.core.graph import grouped
from kilnfmt.core.lookup import Filter
from kilnfmt.core.model import REACHED_CODE, Artifact, Source
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.parsing import SyntaxFault, can_compile, parse_python
from kilnfmt.trees.base import parent

_Outcomes = Iterator[tuple[str, bytes | str]]
"""Each file's path, with its formatted bytes or the reason why it is left alone."""


class Formatted(NamedTuple):
    changes: dict[str, bytes]
    """The new bytes of each file that would change."""
    skipped: dict[str, str]
    """Why each file that was left alone could not be formatted."""
    examined: int


def formatted(
    project: Project, support: CheckSupport, settings: Settings, only: Filter, inputs: Inputs
) -> Formatted:
    artifacts = [
        artifact
        for artifact in (*project.artifacts, *project.related)
        if artifact.kind not in REACHED_CODE
        and only(project, artifact)
        and not is_excluded(settings, project, artifact)
    ]
    results: dict[str, bytes] = {}
    skipped = {problem.path: problem.message for artifact in artifacts for problem in artifact.problems}
    code = _code(project, artifacts, support, settings, inputs)
    for path, outcome in chain(_metadata(artifacts, support), code):
        if isinstance(outcome, bytes):
            results[path] = outcome
        else:
            skipped[path] = outcome
    changes = _differing(results, artifacts)
    for path in sorted(altered(project, changes)):
        skipped[path] = NOT_THE_SAME
        del changes[path], results[path]
    return Formatted(changes, skipped, len(results))


def _metadata(artifacts: Sequence[Artifact], support: CheckSupport) -> _Outcomes:
    if support.format_metadata is None:
        return
    for artifact in artifacts:
        try:
            content = support.format_metadata(artifact)
        except KilnfmtError as error:
            yield artifact.path, error.message
        else:
            if content is not None:
                yield artifact.path, content


def _code(
    project: Project, artifacts: Sequence[Artifact], support: CheckSupport, settings: Settings, inputs: Inputs
) -> _Outcomes:
    for (artifact, source), text in _in_their_styles(project, artifacts, settings, inputs):
        if text is None:
            if can_compile(source.text):
                inputs.is_cacheable = False  # Ruff has failed, which may be the machine's fault.
            yield source.path, _why_unparsed(source.text)
        elif support.is_too_large(artifact, text) and not support.is_too_large(artifact, source.text):
            yield source.path, f"once formatted, the code would be too large for {project.format.title}"
        elif source.text.encode() == artifact.files.get(source.path):
            yield source.path, text.encode()


def _in_their_styles(
    project: Project, artifacts: Sequence[Artifact], settings: Settings, inputs: Inputs
) -> Iterator[tuple[tuple[Artifact, Source], str | None]]:
    style_in = ruff_styles(project.tree, inputs)
    styles = grouped((style_in(parent(each[1].path)), each) for each in _python_files(artifacts))
    for style, sources in styles.items():
        texts = format_python([source.text for _, source in sources], settings.python_version, style)
        yield from zip(sources, texts, strict=True)


def _python_files(artifacts: Sequence[Artifact]) -> Iterator[tuple[Artifact, Source]]:
    for artifact in artifacts:
        for source in artifact.sources:
            # Code inside a JSON string stays as it is.
            if source.language == "python" and not source.pointer:
                yield artifact, source


def _differing(files: dict[str, bytes], artifacts: Sequence[Artifact]) -> dict[str, bytes]:
    read = {path: data for artifact in artifacts for path, data in artifact.files.items()}
    return {path: data for path, data in files.items() if data != read[path]}


def _why_unparsed(text: str) -> str:
    fault = parse_python(text)
    return fault.message if isinstance(fault, SyntaxFault) and fault.needs else "the code has a syntax error"
