"""A rule's verdict at a place."""

from typing import Literal, NamedTuple

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project

Severity = Literal["error", "warning"]


class Excerpt(NamedTuple):
    """The line to show. For code inside a JSON string, this is the line of the code, not of the file."""

    text: str
    line: int
    column: int
    width: int
    embedded: bool = False


class Finding(NamedTuple):
    path: str
    line: int
    column: int
    """Counted in characters, from 1, as `line` is."""
    message: str
    """What is wrong. Any path in it is relative to the project's root."""
    hint: str = ""
    """What to do."""
    label: str = ""
    """What happens because of it; shown beside the marked code."""
    excerpt: Excerpt | None = None
    rule: str = ""
    severity: Severity = "error"


class Verdict(NamedTuple):
    """All the findings about one artifact."""

    project: Project
    artifact: Artifact
    findings: list[Finding]
