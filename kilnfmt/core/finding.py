"""A rule's verdict at a place."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from kilnfmt.core.graph import grouped
from kilnfmt.core.lookup import Filter
from kilnfmt.core.model import Artifact
from kilnfmt.core.paths import Paths
from kilnfmt.core.project import Project
from kilnfmt.core.wording import counted
from kilnfmt.errors import KilnfmtError

Severity = Literal["error", "warning"]


class Excerpt(NamedTuple):
    """The line to show. For code inside a JSON string, this is the line of the code, not of the file."""

    text: str
    line: int
    column: int
    width: int
    embedded: bool = False


class Finding(NamedTuple):
    """What a rule, ruff or mypy says of one place in a file."""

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
    artifact: str = ""
    """The name of what it is about. `Findings` fills this in."""
    subject: str = ""
    """For kilnfmt's own use: a digest of the secret that was found, or the rule that hit a limit."""
    is_general: bool = False
    """Whether it holds for the whole project, so that it is reported only at the first of its places."""

    @property
    def help(self) -> str:
        return self.hint

    @property
    def code_line(self) -> int | None:
        """For code inside a JSON string, the line within that code."""
        return self.excerpt.line if self.excerpt and self.excerpt.embedded else None

    def as_warning(self, only_if: object = True) -> "Finding":
        return self._replace(severity="warning") if only_if else self


class Verdict(NamedTuple):
    """All the findings about one artifact."""

    project: Project
    artifact: Artifact
    findings: list[Finding]


class Meanwhile(NamedTuple):
    """Other work, for the times when a check waits for mypy. Each is called once, in this order."""

    loading: Callable[[], None] = lambda: None
    checking: Callable[[], None] = lambda: None


def caused_since(
    verdicts: Sequence[Verdict],
    earlier: Sequence[Project],
    check: Callable[[Sequence[Project], Filter], list[Verdict]],
) -> list[Verdict]:
    """`verdicts`, less the findings that `check` also makes in `earlier`. A failure to check always stays."""

    def identity(verdict: Verdict, finding: Finding) -> tuple[str, ...]:
        return verdict.project.root, verdict.artifact.key, finding.rule, finding.message

    keys = {verdict.artifact.key for verdict in verdicts if verdict.findings}
    before = check(earlier, lambda _, artifact: artifact.key in keys) if keys else []
    known = {identity(v, f) for v in before for f in v.findings if f.rule != "check-failed"}
    return [v._replace(findings=[f for f in v.findings if identity(v, f) not in known]) for v in verdicts]


class Findings(list[Finding]):
    """Findings as they are reported: each once, with its path as seen from the current folder."""

    def __init__(self, verdicts: Sequence[Verdict] = (), paths: Paths | None = None) -> None:
        super().__init__(_as_reported(verdicts, paths))
        projects = {verdict.project for verdict in verdicts}
        runnable = {id(artifact) for project in projects for artifact in project.artifacts}
        holders = {(project, artifact.within.key) for project, artifact, _ in verdicts if artifact.within}
        self.checked = sum(
            id(artifact) in runnable and (project, artifact.key) not in holders
            for project, artifact, _ in verdicts
        )
        """How many things that can run were checked. A file's tools are counted in its place."""
        self.found_nothing = not (runnable or self)
        """Whether the projects hold nothing that can run, and nothing that is wrong."""
        self.passed = all(finding.severity != "error" for finding in self)
        self.older = 0
        """In the check of a commit, how many errors were left out because they were there before it."""
        self.fixed: list[str] = []
        """The files that were rewritten before the check."""
        self.troubles: list[KilnfmtError] = []
        """Why others were not."""
        self.unchecked_packages: list[str] = []
        """The imported packages that could not be read, so that their use was not checked."""


def _as_reported(verdicts: Sequence[Verdict], paths: Paths | None) -> list[Finding]:
    roots = {verdict.project.tree.root for verdict in verdicts}
    paths_by_root = {root: paths or Paths(root) for root in roots}
    places = grouped(((v.project, f.message), f) for v in verdicts for f in v.findings if f.is_general)
    distinct: dict[Finding, Finding] = {}
    for project, artifact, findings in verdicts:
        for finding in findings:
            first, *others = places[project, finding.message] if finding.is_general else [finding]
            if finding is not first:
                continue
            placed = finding._replace(path=paths_by_root[project.tree.root](finding.path))
            message = placed.message
            if placed.code_line:
                message += f" (in {artifact.name}, line {placed.code_line} of its code)"
            if others:
                message += f" (here and in {counted(len(others), 'other place')})"
            distinct.setdefault(placed, placed._replace(message=message, artifact=artifact.name))
    return list(distinct.values())
